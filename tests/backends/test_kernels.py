import copy

import pytest
import tiny
import torch

from demur import Agent, InputError, ModelError
from demur.backends.local import hardware, kernels
from demur.backends.local.kernels import Blocked, HalfWeights, Int8, Kernel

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
    ],
)
@pytest.mark.parametrize("shape", [(70, 48), (2100, 512)])
def test_each_kernel_agrees_with_float64_both_ways(kernel, dtype, tolerance, shape):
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


def test_the_stock_kernel_runs_where_no_other_does_or_a_second_copy_would_not_fit(monkeypatch):
    assert hardware.pick_setup(CPU, "float32", torch.bfloat16, 10**14).kernel is Kernel
    monkeypatch.setattr(hardware, "works", lambda *_: False)
    assert hardware.pick_setup(CPU, "float32", torch.bfloat16, 1000).kernel is Kernel
    with pytest.raises(InputError, match="int8 needs"):
        hardware.pick_setup(CPU, "int8", torch.bfloat16, 1000)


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
    with Agent.from_transformers(model, tokenizer, max_tokens=30) as agent:
        assert agent.solve("What is 2 + 2?").usage.scoring_tokens > 0
    assert list(model.modules()) == modules
    assert all(module.training and not module._forward_hooks for module in modules)
    assert all(p.requires_grad and p.grad is None and p.dtype == torch.bfloat16 for p in model.parameters())
    assert all(torch.equal(weights[name], value) for name, value in model.state_dict().items())
    assert (model.config.to_dict(), model.config._attn_implementation) == (config, "eager")
    assert tokenizer.backend_tokenizer.truncation["max_length"] == 7


def test_a_model_too_large_is_refused_before_its_weights_are_read(tmp_path):
    config = copy.deepcopy(tiny.model().config)
    config.intermediate_size = 2**33
    config.save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"needs at least 6144\.0 GB"):
        Agent(tmp_path)
