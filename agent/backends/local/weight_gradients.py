"""‖∇_θ p‖² for tokens' probabilities p, over all of a model's parameters, without ever holding ∇_θ p."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from demur.backends.local.network import Projection
from demur.backends.local.passes import Pass
from demur.backends.local.reader import Reader
from demur.errors import InputError

_EPSILON = 3e-5  # small enough for logits to move in a line, large enough for float32 to see it


def check_weights(reader: Reader) -> None:
    network = reader.network
    if network.shared or network.narrow_experts or network.config.model_type.endswith(("mamba", "mamba2")):
        raise InputError(
            f"Epistemic uncertainty cannot reach all the weights of {reader.name}: it is quantised by "
            "another library, spread over devices, has experts too large for float32, or uses its weights "
            "directly. Use another signal."
        )


def gradient_norms(reader: Reader, reading: Pass, targets: Tensor, directions: int, exact: bool) -> Tensor:
    """For the target at each of a pass's kept positions."""
    return _exact(reader, reading, targets) if exact else _estimate(reader, reading, targets, directions)


def _exact(reader: Reader, reading: Pass, targets: Tensor) -> Tensor:
    """A backward pass for each token.

    A matrix's gradient is Σ_t g_t x_tᵀ, so its squared norm is the sum of (G Gᵀ) ∘ (X Xᵀ).
    """
    uses: list[tuple[nn.Module, Tensor, Tensor]] = []

    def watch(layer: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        uses.append((layer, x.detach(), y.requires_grad_()))
        return y.clone()  # the model may change it in place

    matrices, loose = _parameters(reader)
    with (
        torch.enable_grad(),
        _differentiable(loose),
        reader.network.hooked([(m, partial(watch, m)) for m in matrices]),
    ):
        logits = reader.logits(reading)
        norms = []
        for row, slope in enumerate(_slopes(logits.detach(), targets)):
            wanted = [*(y for _, _, y in uses), *loose]
            grads = torch.autograd.grad(
                logits[row] @ slope, wanted, retain_graph=True, allow_unused=True, materialize_grads=True
            )
            total = sum(_double(grad).square().sum() for grad in grads[len(uses) :])
            norms.append(total + _matrix_norms(matrices, uses, grads[: len(uses)]))
    return torch.stack(norms)


def _estimate(reader: Reader, reading: Pass, targets: Tensor, directions: int) -> Tensor:
    """E[(∇p · v)²] = ‖∇p‖² for v of random signs, and one pass with θ + εv gives ∇p · v for every token."""
    with reader.network.relative():
        clean = reader.logits(reading)
        slopes, total = _slopes(clean, targets), torch.zeros(len(targets), dtype=torch.double)
        for direction in range(directions):
            with _moved(reader, direction):
                change = (reader.logits(reading) - clean) / _EPSILON
            total += (slopes * change).sum(1).cpu().double().square()
    return total / directions


def _double(tensor: Tensor) -> Tensor:
    """MPS has no float64."""
    return (tensor.cpu() if tensor.device.type == "mps" else tensor).double()


def _slopes(logits: Tensor, targets: Tensor) -> Tensor:
    """∂p/∂logits. The chosen token's entry is minus the sum of the others, since 1 − p would round to 0."""
    probs, chosen = logits.softmax(-1), targets[:, None]
    slopes = (-probs.gather(1, chosen) * probs).scatter(1, chosen, 0.0)
    return slopes.scatter(1, chosen, -slopes.sum(1, keepdim=True))


def _parameters(reader: Reader) -> tuple[dict[nn.Module, nn.Module], list[nn.Parameter]]:
    """Each layer that is one matrix, with the layer that owns that matrix; and every other parameter."""
    model = reader.network.model
    words = model.get_input_embeddings()
    layers = [
        m for m in model.modules() if isinstance(m, Projection) or type(m) is nn.Embedding or m is words
    ]
    matrices = {layer: layer for layer in layers}
    if reader.network.tied:
        matrices[words] = model.get_output_embeddings()
    held = {id(parameter) for layer in layers for parameter in layer.parameters()}
    return matrices, [parameter for parameter in model.parameters() if id(parameter) not in held]


def _scale(table: nn.Embedding, ids: Tensor, rows: Tensor) -> Tensor:
    """How each output moves with its row: by a constant, or as in training not at all for padding."""
    learnt = ids != (-1 if table.padding_idx is None else table.padding_idx)
    return learnt[..., None] * rows.detach().norm() / table.weight[ids].float().norm()


def _matrix_norms(
    matrices: dict[nn.Module, nn.Module],
    uses: list[tuple[nn.Module, Tensor, Tensor]],
    grads: tuple[Tensor, ...],
) -> Tensor:
    factors = defaultdict(list)
    total = _double(grads[0].new_zeros(()))
    for (layer, x, y), grad in zip(uses, grads, strict=True):
        g = grad.reshape(-1, grad.shape[-1])
        if isinstance(layer, nn.Embedding):
            rows = one_hot(x.flatten(), layer.num_embeddings).float()
            factors[matrices[layer]].append((rows, (grad * _scale(layer, x, y)).view_as(g)))
            continue
        factors[matrices[layer]].append((g, x.reshape(-1, x.shape[-1])))
        if layer.bias is not None:
            total += _double(g.sum(0)).square().sum()
    for pairs in factors.values():
        left, right = (torch.cat(side) for side in zip(*pairs, strict=True))
        total += (_double(left @ left.T) * _double(right @ right.T)).sum()
    return total


@contextmanager
def _differentiable(parameters: list[nn.Parameter]) -> Iterator[None]:
    try:
        for parameter in parameters:
            parameter.requires_grad_(True)
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(False)


@contextmanager
def _moved(reader: Reader, direction: int) -> Iterator[None]:
    """The model at θ + εv. Each matrix moves by a bᵀ, which is applied to its output, not to its weights."""
    generator = torch.Generator().manual_seed(direction)

    def signs(*shape: int) -> Tensor:
        return (torch.randint(2, shape, generator=generator) * 2.0 - 1).to(reader.network.setup.device)

    matrices, loose = _parameters(reader)
    drawn = {}
    for owner in dict.fromkeys(matrices.values()):
        rows, columns = (owner.kernel if isinstance(owner, Projection) else owner).weight.shape  # type: ignore[misc]
        drawn[owner] = _EPSILON * signs(rows), signs(columns), _EPSILON * signs(rows)

    def shift(layer: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
        a, b, of_bias = drawn[matrices[layer]]
        if isinstance(layer, nn.Embedding):
            return lambda ids, y: y + _scale(layer, ids, y) * a[ids][..., None] * b
        return lambda x, y: y + (x @ b)[..., None] * a + (0 if layer.bias is None else of_bias)

    originals = [parameter.data for parameter in loose]
    try:
        for parameter in loose:  # rebound, since its memory may be the application's own model's
            parameter.data = parameter.data + _EPSILON * signs(*parameter.shape)
        with reader.network.hooked([(layer, shift(layer)) for layer in matrices]):
            yield
    finally:
        for parameter, original in zip(loose, originals, strict=True):
            parameter.data = original
