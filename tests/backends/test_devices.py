"""What must hold on devices and systems that the tests do not run on, as far as a CPU can show it."""

import ntpath
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import second_models
import tiny
import torch
from sweeps import run, write_problems
from transformers import AutoConfig, AutoModelForCausalLM

from demur import Agent, InputError, ModelError
from demur.backends import ModelOptions, open_backend
from demur.backends.local import experts, loading, memory, placement, prequantised
from demur.backends.local.hardware import Setup
from demur.backends.local.kernels import Kernel
from demur.backends.local.memory import GB
from demur.experiments import cluster
from demur.experiments.folder import RunFolder
from demur.runtime.log import log_files
from demur.scorers.entailment import NLI

CUDA = Setup(torch.device("cuda"), "bfloat16", Kernel)
SMALL = {"hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
SMALL |= {"num_key_value_heads": 2, "head_dim": 8, "num_experts_per_tok": 2, "vocab_size": tiny.VOCABULARY}
SMALL |= {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1, "initializer_range": 0.2}
MIXTURES = {
    "qwen3_moe": {"num_experts": 4, "moe_intermediate_size": 16},
    "gpt_oss": {"num_local_experts": 4},
    "llama4_text": {"num_local_experts": 4, "intermediate_size_mlp": 16},
}


def outline(kind, **shape):
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, dtype=torch.bfloat16, **shape))


def test_a_mixture_is_counted_as_it_is_stored(monkeypatch):
    mixture = outline("qwen3_moe", num_hidden_layers=48, head_dim=128)  # Qwen3-30B-A3B
    monkeypatch.setattr(loading, "free_memory", lambda device: 79 * GB)
    loading._check_memory("it", mixture, CUDA, None)
    monkeypatch.setattr(loading, "free_memory", lambda device: 40 * GB)
    with pytest.raises(ModelError, match=r"at least 56\.9 GB"):
        loading._check_memory("it", mixture, CUDA, None)


@pytest.mark.model
@pytest.mark.parametrize("kind", MIXTURES)
def test_experts_left_narrow_give_the_same_tokens_and_signals(kind, monkeypatch):
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **SMALL | MIXTURES[kind])
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    steps = []
    held = []
    for free in (GB, 0):
        monkeypatch.setattr(experts, "free_memory", lambda device, free=free: free)
        engine = tiny.engine(model, dtype="float32")
        held.append(sum(p.numel() for p in engine.network.model.parameters() if p.ndim == 3))
        with Agent(backend=engine, policy="greedy", scorers="entropy,adversarial", max_tokens=4) as agent:
            steps.append(agent.solve("Hi").trajectory.steps[0])
    wide, narrow = steps
    assert held == [sum(stack.numel() for stack in experts.all_stacks(model)), 0]
    assert narrow.token_ids == wide.token_ids
    for name in ("entropy", "adversarial"):
        assert narrow.token_signals[name] == pytest.approx(wide.token_signals[name], rel=1e-2, abs=1e-5)
    with pytest.raises(InputError, match="experts too large"):
        Agent(backend=tiny.engine(model), scorers="answer-epistemic")


@pytest.mark.parametrize(
    ("settings", "gigabytes"), [({"quant_method": "gptq", "bits": 4}, 3.3), ({"quant_method": "fp8"}, 6.4)]
)
def test_a_quantised_checkpoint_is_counted_by_its_bits_and_loaded_onto_the_gpu(
    settings, gigabytes, monkeypatch
):
    model = outline("llama", quantization_config=settings)  # Llama 2 7B
    needed = loading._least_bytes(model, CUDA, prequantised.weight_bytes(model.config))
    assert needed / GB == pytest.approx(gigabytes, abs=0.05)
    monkeypatch.setattr(prequantised, "find_spec", lambda name: None)
    assert prequantised.load_options("it", model.config, torch.device("cpu")) == {}
    with pytest.raises(InputError, match="pip install accelerate"):
        prequantised.load_options("it", model.config, CUDA.device)
    monkeypatch.setattr(prequantised, "find_spec", lambda name: True)
    assert prequantised.load_options("it", model.config, CUDA.device) == {"device_map": {"": "cuda"}}


@pytest.mark.model
def test_a_second_model_follows_the_precision_asked_for_and_must_fit(tmp_path, monkeypatch):
    second_models.save_nli(tmp_path)
    monkeypatch.setenv("DEMUR_NLI", str(tmp_path))
    monkeypatch.setattr(placement, "latest", placement.Placement())
    for asked, given in (("bfloat16", torch.bfloat16), ("int8", torch.float32)):
        tiny.engine(dtype=asked, device="cpu").close()
        assert (NLI.load().model.dtype, NLI.load().model.device.type) == (given, "cpu")
    tiny.engine(dtype="float16").close()
    monkeypatch.setattr(memory, "free_memory", lambda device: 100)
    with pytest.raises(ModelError, match=r"NLI model .* of memory on .* set DEMUR_NLI"):
        NLI.load()


def test_a_log_is_not_open_when_it_is_replaced(tmp_path, monkeypatch):
    """Windows would refuse."""
    run(write_problems(tmp_path, 2), tmp_path / "run", policy="greedy")
    (log,) = log_files(tmp_path / "run")
    whole = log.read_bytes()
    log.write_bytes(whole + whole[:40])
    replace = Path.replace

    def strictly(draft, target):
        assert str(target) not in [file.path for file in psutil.Process().open_files()]
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", strictly)
    RunFolder(tmp_path / "run").forget_failures(set())
    assert log.read_bytes() == whole


def workers_on(machines, workers, monkeypatch, **options):
    """The GPUs that each worker asks for, of a stand-in for Ray with so many on each machine."""
    asked = []

    def remote(**needs):
        actor = SimpleNamespace(remote=lambda *given: asked.append(needs["num_gpus"]))
        return lambda kind: SimpleNamespace(options=lambda **place: actor)

    nodes = [{"NodeID": n, "Alive": True, "Resources": {"CPU": 8, "GPU": g}} for n, g in enumerate(machines)]
    ray = SimpleNamespace(
        cluster_resources=lambda: {"CPU": 8, "GPU": sum(machines)},
        nodes=lambda: nodes,
        remote=remote,
        util=SimpleNamespace(scheduling_strategies=SimpleNamespace(NodeAffinitySchedulingStrategy=None)),
    )
    monkeypatch.setattr(cluster, "_connect", lambda address: ray)
    monkeypatch.setattr(cluster.Cluster, "_common_info", lambda self: None)
    monkeypatch.setattr(cluster.Cluster, "close", lambda self: None)
    source = partial(open_backend, "any/model", ModelOptions(backend="vllm", backend_options=options))
    cluster.Cluster([], source, workers=workers, address=None)
    return asked


def test_a_worker_gets_the_gpus_that_its_model_is_spread_over(monkeypatch):
    assert workers_on([4], None, monkeypatch) == [1] * 4
    assert workers_on([4], None, monkeypatch, tensor_parallel_size=2) == [2, 2]
    with pytest.raises(InputError, match="4 GPUs for 3 workers, of 2 each"):
        workers_on([4], 3, monkeypatch, tensor_parallel_size=2)
    with pytest.raises(InputError, match="on one machine"):
        workers_on([3, 1], 2, monkeypatch, tensor_parallel_size=2)


def test_on_windows_the_home_folder_is_the_users_profile(monkeypatch):
    monkeypatch.setattr(cluster, "_HOME", "USERPROFILE")
    monkeypatch.setenv("USERPROFILE", str(Path.home()))
    monkeypatch.setenv("PYTHONUSERBASE", "unused")
    with cluster.without_cloud_probes():
        assert Path(ntpath.expanduser("~/ray_bootstrap_config.yaml")).exists()
    assert os.environ["USERPROFILE"] == str(Path.home())
