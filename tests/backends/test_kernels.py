import copy
import os
import subprocess
import sys

import pytest
import tiny
import torch

from demur import Agent, InputError
from demur.backends.local import hardware, kernels
from demur.backends.local.kernels import Blocked, BlockedInt8, HalfWeights, Int8, Kernel, WeightOnlyInt8
from demur.backends.local.quantisation import rotate

pytestmark = pytest.mark.model

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("kernel", "dtype", "tolerance"),
    [
        (Kernel, torch.float32, 1e-5),
        (Kernel, torch.bfloat16, 1e-2),
        (HalfWeights, torch.float32, 1e-5),
        (Blocked, torch.float32, 1e-5),
        (Blocked, torch.bfloat16, 1e-2),
        (Int8, torch.float32, 2e-2),
        (WeightOnlyInt8, torch.float32, 2e-2),
        (BlockedInt8, torch.float32, 3e-2),
    ],
)
@pytest.mark.parametrize("shape", [(70, 48), (33, 50), (2100, 512)])
@pytest.mark.parametrize("packs", ["0", "1"])
def test_each_kernel_agrees_with_float64_both_ways(kernel, dtype, tolerance, shape, packs, monkeypatch):
    monkeypatch.setenv("DEMUR_PACK_GRADIENTS", packs)
    if not kernels.works(kernel, dtype):
        pytest.skip(f"{kernel.name} cannot run {dtype} on this CPU")
    torch.manual_seed(0)
    weight, x, grad = torch.randn(shape).bfloat16(), torch.randn(5, shape[1]), torch.randn(5, shape[0])
    x[0, 3] = 500  # an outlier, as real activations have
    product = kernel(weight, dtype)
    product.pack()
    for got, exact in (
        (product(x), x.double() @ weight.double().T),
        (product.transposed(grad), grad.double() @ weight.double()),
    ):
        assert got.dtype == torch.float32
        assert ((got - exact).norm(dim=1) / exact.norm(dim=1)).max() < tolerance


@pytest.mark.parametrize(
    ("features", "stored", "precision"),
    [
        (set(), torch.bfloat16, "float32"),
        ({"avx512"}, torch.bfloat16, "float32"),
        ({"avx512_bf16"}, torch.bfloat16, "bfloat16"),
        ({"avx512_bf16"}, torch.float32, "float32"),
    ],
)
def test_the_precision_is_one_that_is_fast_on_the_cpu(monkeypatch, features, stored, precision):
    monkeypatch.setattr(hardware, "cpu_has", lambda *names: bool(features.intersection(names)))
    assert hardware.pick_setup(CPU, "auto", stored, 1000).precision == precision
    assert hardware.pick_setup(CPU, "unquantised", stored, 1000).precision == precision


def test_the_stock_kernel_runs_where_no_other_does_or_a_second_copy_would_not_fit(monkeypatch):
    assert hardware.pick_setup(CPU, "float32", torch.bfloat16, 10**14).kernel is Kernel
    monkeypatch.setattr(hardware, "works", lambda *_: False)
    assert hardware.pick_setup(CPU, "float32", torch.bfloat16, 1000).kernel is Kernel
    assert hardware.pick_setup(CPU, "int8", torch.bfloat16, 1000).kernel is Int8


def test_int8_is_refused_off_the_cpu():
    with pytest.raises(InputError, match="only on a CPU"):
        hardware.pick_setup(torch.device("cuda"), "int8", torch.bfloat16, 1000)


def packed(kernel, weight):
    if not kernels.works(kernel, torch.float32):
        pytest.skip(f"{kernel.name} cannot run on this CPU")
    product = kernel(weight, torch.float32)
    product.pack()
    return product


@pytest.mark.parametrize("kernel", [WeightOnlyInt8, BlockedInt8])
def test_int8_kernels_agree_with_the_stock_one_at_the_largest_values(kernel):
    torch.manual_seed(0)
    signs = torch.randn(64, 256).sign()
    weight = rotate(signs)  # so that every weight, and every input, is stored as ±127
    stock, own = packed(Int8, weight), packed(kernel, weight)
    assert torch.allclose(own(weight[:4]), stock(weight[:4]), atol=1.5)
    assert torch.allclose(own.transposed(signs[:4, :64]), stock.transposed(signs[:4, :64]), atol=0.01)


def test_packed_int8_gradients_unpack_the_weight_only_once(monkeypatch):
    monkeypatch.setenv("DEMUR_PACK_GRADIENTS", "1")
    product, grad = packed(BlockedInt8, torch.randn(96, 256)), torch.randn(3, 96)
    first = product.transposed(grad)
    del product.packed
    assert torch.equal(product.transposed(grad), first)


@pytest.mark.parametrize("kernel", [Int8, WeightOnlyInt8, BlockedInt8])
def test_an_int8_row_does_not_depend_on_its_batch(kernel):
    torch.manual_seed(0)
    product, x = packed(kernel, torch.randn(96, 256)), torch.randn(40, 256)
    x[1:] *= 1000
    x[2] = torch.nan
    alone = product(x[:1])
    assert (product(x)[:1] - alone).norm() < 0.004 * alone.norm()


def test_outlying_channels_do_not_drown_the_others():
    torch.manual_seed(0)
    weight, x = torch.randn(96, 2048), torch.randn(8, 2048)
    weight[:, 7] = 0
    x[:, 7] = 100
    exact = x @ weight.T
    error = (packed(BlockedInt8, weight)(x) - exact).norm() / exact.norm()
    assert error < 0.07 * tiny.int8_noise()  # unrotated, over 0.2


def test_the_kernels_hold_on_avx2_without_vnni():
    if not kernels.cpu_has("avx512") or "ONEDNN_MAX_CPU_ISA" in os.environ:
        pytest.skip("the other tests ran without AVX-512 already")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "BlockedInt8"]
    ran = subprocess.run(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, capture_output=True)
    assert ran.returncode == 0, ran.stdout.decode()


@pytest.mark.parametrize("name", ["stock-int8", "weight-only-int8", "onednn-int8"])
def test_smollm3_takes_the_fast_path_in_int8_whichever_operators_are_missing(monkeypatch, name):
    monkeypatch.setattr(hardware, "works", lambda kernel, dtype: kernel.name == name)
    if name == "onednn-int8" and not kernels.works(BlockedInt8, torch.float32):
        pytest.skip("oneDNN cannot run int8 on this CPU")
    model = tiny.make_model("smollm3").cpu()
    with Agent.from_transformers(
        model, tiny.tokenizer(), dtype="int8", max_tokens=30, scorers=["nll", "adversarial"]
    ) as agent:
        assert agent.info.engine.startswith(f"fast path, {name} kernel")
        t = agent.solve("What is 2 + 2?").trajectory
    step = t.steps[0]
    exact = tiny.fresh_log_probs(tiny.model("smollm3"), [*t.prompt_ids, *step.token_ids])
    chosen = exact[len(t.prompt_ids) - 1 : -1].gather(1, torch.tensor(step.token_ids)[:, None])
    assert step.signals["nll"] == pytest.approx(-float(chosen.mean()), abs=0.05 * tiny.int8_noise())
    assert step.signals["adversarial"] > 0


def test_a_kernel_whose_operator_is_gone_is_passed_over():
    class Retired(Kernel):
        def pack(self):
            torch.ops.quantized.no_such_operator(self.weight)

    assert not kernels.works(Retired, torch.float32)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "qwen3_next"])
def test_a_lent_model_and_tokenizer_are_left_as_they_were(kind):
    model, tokenizer = tiny.make_model(kind).bfloat16().train(), tiny.make_tokenizer()
    tokenizer.backend_tokenizer.enable_truncation(7)
    weights, modules, config = (
        copy.deepcopy(model.state_dict()),
        list(model.modules()),
        model.config.to_dict(),
    )
    with Agent.from_transformers(model, tokenizer, max_tokens=30, scorers=["adversarial"]) as agent:
        assert agent.solve("What is 2 + 2?").usage.scoring_tokens > 0
    assert list(model.modules()) == modules
    assert all(module.training and not module._forward_hooks for module in modules)
    assert all(p.requires_grad and p.grad is None and p.dtype == torch.bfloat16 for p in model.parameters())
    assert all(torch.equal(weights[name], value) for name, value in model.state_dict().items())
    assert (model.config.to_dict(), model.config._attn_implementation) == (config, "eager")
    assert tokenizer.backend_tokenizer.truncation["max_length"] == 7
