"""The network that the engine runs: modules of its own around a model's weights, which are never changed.

In the network, activations are float32 and only the matrix products run in a narrower type. That is what lets
a perturbation far below bfloat16's resolution be measured on a bfloat16 model.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from demur.backends.local import experts
from demur.backends.local.hardware import Setup
from demur.backends.local.kernels import Kernel
from demur.backends.local.memory import page_out
from demur.core import noise

_PACKED_AT_A_TIME = 2**27  # weights, for each thread


class _Product(torch.autograd.Function):
    """A kernel's product, with a gradient for the input and none for the weight."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Kernel) -> Tensor:
        ctx.kernel = kernel
        return kernel(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.kernel.transposed(grad), None


class Projection(nn.Module):
    """Stands in for a linear layer."""

    def __init__(self, kernel: Kernel, bias: Tensor | None, *, flipped: bool) -> None:
        super().__init__()
        self.kernel, self.bias, self.flipped = kernel, bias, flipped
        self.out_features, self.in_features = kernel.weight.shape
        self.relative = False
        self.reference: tuple[Tensor, Tensor] | None = None

    @cached_property
    def weight(self) -> Tensor:
        """For the few architectures that reach past the layer."""
        return self.kernel.weight.float().T if self.flipped else self.kernel.weight.float()

    def forward(self, x: Tensor) -> Tensor:
        if self.reference is not None:
            x0, y0 = self.reference
            if x.shape == x0.shape or (len(x0) == 1 and x.shape[1:] == x0.shape[1:]):
                return y0 + self._product(x - x0)  # rounds relative to the change, not to x
        y = self._product(x) if self.bias is None else self._product(x) + self.bias
        if self.relative:
            self.reference = x.detach(), y.detach()
        return y

    def _product(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, self.in_features)
        y = _Product.apply(rows, self.kernel) if rows.requires_grad else self.kernel(rows)
        return y.view(*x.shape[:-1], self.out_features)


class Network:
    def __init__(self, original: Any, setup: Setup, *, own: bool = False) -> None:
        """`own`: nothing else uses the original, so its weights need not stay in memory."""
        self.setup = setup
        self._drops_originals = own and setup.precision == "int8"
        self.shared = runs_as_it_is(original)
        self.narrow_experts = not self.shared and not experts.fit_widened(original, setup.device)
        self.model = original if self.shared else _rebuild(original, setup, self.narrow_experts)
        words, head = original.get_input_embeddings(), original.get_output_embeddings()
        self.tied = words.weight is getattr(head, "weight", None)
        self.config = self.model.config.get_text_config(decoder=True)
        layers = {name: layer for name, layer in self.model.named_modules() if isinstance(layer, Projection)}
        self.projections = list(layers.values())
        self.kernels = {name: layer.kernel for name, layer in layers.items()}
        to_pack = (kernel for kernel in self.kernels.values() if kernel.packed_bytes)
        self.unpacked = sorted(to_pack, key=lambda kernel: -kernel.weight.numel())

    def pack(self) -> None:
        while self.unpacked:
            self.pack_some()

    def pack_some(self) -> None:
        """Pack a second or two's worth of the weights, so that the caller can do other things between."""
        threads = min(8, torch.get_num_threads())
        sizes = accumulate(kernel.weight.numel() for kernel in self.unpacked)
        kernels = self.unpacked[: 1 + sum(size < threads * _PACKED_AT_A_TIME for size in sizes)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._pack_one, kernels))
        del self.unpacked[: len(kernels)]

    def _pack_one(self, kernel: Kernel) -> None:
        kernel.pack()
        if self._drops_originals:
            page_out(kernel.weight)

    def embed(self, ids: Any) -> Tensor:
        """What the first layer reads, any scaling inside the embedding included."""
        return self.model.get_input_embeddings()(torch.as_tensor(ids, device=self.setup.device))

    def embed_with_noise(self, ids: Tensor) -> Tensor:
        """For ids of which some are `noised`."""
        clean = self.embed(ids & noise.TOKEN_MASK)
        marks = ids >> noise.TOKEN_BITS
        sizes = (marks >> noise.DIRECTION_BITS) / noise.UNIT * clean.square().mean(-1).sqrt()
        generator = torch.Generator().manual_seed(0)
        directions = torch.randn(noise.DIRECTIONS, clean.shape[-1], generator=generator).to(clean)
        return clean + sizes[..., None] * directions[marks % noise.DIRECTIONS]

    @cached_property
    def embedding_scale(self) -> float:
        rows = torch.arange(self.model.get_input_embeddings().weight.shape[0])
        with torch.no_grad():
            squares = [self.embed(part).float().square().mean(1) for part in rows.split(1024)]
        return float(torch.cat(squares).mean().sqrt())

    @contextmanager
    def relative(self) -> Iterator[None]:
        """In low precision, compute every pass after the first as the first plus a difference."""
        layers = [] if self.setup.precision == "float32" else self.projections
        for layer in layers:
            layer.relative = True
        try:
            yield
        finally:
            for layer in layers:
                layer.relative, layer.reference = False, None

    @contextmanager
    def hooked(self, hooks: Sequence[tuple[nn.Module, Callable[[Any, Any], Any]]]) -> Iterator[None]:
        """Call each hook with its module's first input and its output, which what it returns replaces."""
        with ExitStack() as stack:
            for module, hook in hooks:
                stack.enter_context(
                    module.register_forward_hook(lambda _, x, y, hook=hook: hook(x[0] if x else None, y))
                )
            yield


def runs_as_it_is(model: Any) -> bool:
    """Quantised by another library, or spread over devices: such a model runs as it is."""
    spread = len({parameter.device for parameter in model.parameters()}) > 1
    return spread or getattr(model, "hf_quantizer", None) is not None


def _rebuild(original: Any, setup: Setup, narrow_experts: bool) -> Any:
    """Copy the module tree. What `swaps` lists is put in place of its original, and is not copied."""
    swaps: dict[int, Any] = {}
    moved: dict[int, Tensor] = {}

    def on_device(tensor: Tensor) -> Tensor:  # a tied weight moves once
        if id(tensor) not in moved:
            moved[id(tensor)] = tensor.detach().to(setup.device)
        return moved[id(tensor)]

    def widened(tensor: Tensor) -> Tensor:
        return on_device(tensor).float() if tensor.is_floating_point() else on_device(tensor)

    for module in original.modules():
        if type(module) in (nn.Linear, Conv1D):
            flipped = type(module) is Conv1D
            weight = on_device(module.weight).T if flipped else on_device(module.weight)
            bias = None if module.bias is None else widened(module.bias)
            swaps[id(module)] = Projection(setup.kernel(weight, setup.dtype), bias, flipped=flipped)
            continue
        narrow = experts.stacks(module) if narrow_experts else {}
        for name, parameter in module.named_parameters(recurse=False):
            convert = on_device if type(module) is nn.Embedding or name in narrow else widened
            swaps[id(parameter)] = nn.Parameter(convert(parameter), requires_grad=False)
        for buffer in module.buffers(recurse=False):
            swaps[id(buffer)] = widened(buffer).clone()
    network = copy.deepcopy(original, swaps).eval()
    for module in network.modules():
        if type(module) is nn.Embedding:
            module.register_forward_hook(lambda _module, _ids, rows: rows.float())
    experts.widen_in_use(network)
    return network
