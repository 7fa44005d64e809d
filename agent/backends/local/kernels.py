"""Matrix products with a weight: float32 in and out, the best available arithmetic between.

Every private or retiring torch operator that Demur uses is in this file. A kernel whose operators are
missing, or that fails a trial product, is passed over for the next, and finally for the stock one.
"""

from __future__ import annotations

import os
import threading
import warnings
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

_TILE = 2**20  # weights widened at a time: 4 MB, which stays in the CPU's cache
_scratch = threading.local()


def _widened(weight: Tensor) -> Tensor:
    """The weight in float32, perhaps with zeros after each row. It is valid until this thread's next call.

    Products and packing read down the columns. Rows a power of two apart would all fall in one set of the
    CPU's cache, hence the padding; the buffer is numpy's, which asks for huge pages, and is reused.
    """
    rows, width = weight.shape
    size = rows * (width + 16 * (width % 512 == 0))
    if len(getattr(_scratch, "buffer", ())) < size:
        _scratch.buffer = torch.from_numpy(np.empty(size, dtype=np.float32))
    wide = _scratch.buffer[:size].view(rows, -1)
    wide[:, :width], wide[:, width:] = weight, 0
    return wide


class Kernel:
    """torch's own product. 16-bit weights under float32 arithmetic are widened a tile at a time."""

    name = "stock"
    packed_bytes = 0
    """Bytes per weight of the second copy that packing makes."""
    runs_unpacked = False
    """The stock product gives the same numbers meanwhile, so slow packing need not delay the first token."""

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.narrow = weight.is_cpu and weight.dtype.itemsize < dtype.itemsize
        self.weight = weight if self.narrow or self.packed_bytes else weight.to(dtype)  # [out, in]

    def pack(self) -> None:
        """Lay the weight out for this kernel. Slow, and safe to run for several kernels at once."""

    def __call__(self, x: Tensor) -> Tensor:
        """[n, in] → [n, out]"""
        if self.narrow:
            return torch.cat([linear(x, _widened(tile)[:, : x.shape[1]]) for tile in self._tiles()], dim=1)
        return linear(x.to(self.dtype), self.weight).float()

    def transposed(self, grad: Tensor) -> Tensor:
        """[n, out] → [n, in], from the original weight, so gradients need no second packing."""
        if self.packed_bytes and os.environ.get("DEMUR_PACK_GRADIENTS") == "1":
            return self._flipped(grad)
        if not self.narrow:
            return (grad.to(self.weight.dtype) @ self.weight).float()
        total, tiles = grad.new_zeros(len(grad), self.weight.shape[1]), self._tiles()
        for part, tile in zip(grad.split(len(tiles[0]), dim=1), tiles, strict=True):
            total.addmm_(part, _widened(tile)[:, : tile.shape[1]])
        return total

    @cached_property
    def _flipped(self) -> Kernel:
        """A packed copy of the transposed weight: faster gradients, for as much memory again."""
        flipped = type(self)(self.weight.T, self.dtype)
        flipped.pack()
        return flipped

    def _tiles(self) -> tuple[Tensor, ...]:
        return self.weight.split(max(1, _TILE // self.weight.shape[1]))


class HalfWeights(Kernel):
    """FBGEMM: float16 weights, float32 arithmetic. It holds a 16-bit checkpoint's values to within 3e-8."""

    name = "fbgemm-fp16"
    packed_bytes = 2
    runs_unpacked = True
    packed = None

    def pack(self) -> None:
        source = _widened(self.weight)
        self.padding = source.shape[1] - self.weight.shape[1]
        self.packed = torch.ops.quantized.linear_prepack_fp16(source, None)

    def __call__(self, x: Tensor) -> Tensor:
        if self.packed is None:
            return super().__call__(x)
        return torch.ops.quantized.linear_dynamic_fp16(pad(x, (0, self.padding)), self.packed)


class Blocked(Kernel):
    """oneDNN, with the weight laid out in blocks ahead of time: bfloat16 or float32."""

    name = "onednn"
    packed_bytes = 2

    def pack(self) -> None:
        self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(self.dtype).contiguous(), 16)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.dtype).contiguous()
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, None, "none", [], "").float()


class Int8(Kernel):
    """oneDNN with 8-bit weights, scaled per output.

    Each input row goes in as two 7-bit halves with a scale of its own. One 8-bit number would lose all but
    a row's outliers, would overflow on CPUs without VNNI, and would make a row depend on its batch.
    """

    name = "onednn-int8"
    packed_bytes = 1

    def pack(self) -> None:
        weight = self.weight.to(torch.float32, copy=True)
        self.scales = weight.abs().amax(1).clamp(min=1e-20) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        whole = weight.div_(self.scales[:, None]).round_().to(torch.int8).contiguous()
        self.packed = torch.ops.onednn.qlinear_prepack(whole, [16, weight.shape[1]])

    def __call__(self, x: Tensor) -> Tensor:
        scale = x.abs().amax(1, keepdim=True).clamp_(min=1e-20) / 63
        scaled = x / scale
        high = scaled.round()
        halves = torch.cat([high, scaled.sub_(high).mul_(126)]).add_(64.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            halves, 1.0, 64, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.add(products[: len(x)], products[len(x) :], alpha=1 / 126).mul_(scale)


def works(kernel: type[Kernel], dtype: torch.dtype) -> bool:
    """Whether this build of torch, on this CPU, runs the kernel and gets the right product."""
    weight, x = torch.linspace(-1, 1, 32 * 48).view(32, 48).bfloat16(), torch.linspace(0, 2, 96).view(2, 48)
    try:
        with warnings.catch_warnings(action="ignore"):
            trial = kernel(weight, dtype)
            trial.pack()
            return torch.allclose(trial(x), x @ weight.float().T, atol=0.2, rtol=0.02)
    except (AttributeError, RuntimeError):
        return False


def cpu_has(*features: str) -> bool:
    """Whether the CPU has any of: avx512, avx512_bf16, amx_tile."""
    return any(getattr(torch.cpu, f"_is_{feature}_supported", lambda: False)() for feature in features)
