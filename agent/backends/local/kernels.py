"""Matrix products with a weight: float32 in and out, the best available arithmetic between.

Every private or retiring torch operator that Demur uses is in this file. A kernel whose operators are
missing, or that fails a trial product, is passed over for the next, and finally for the stock one.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from demur.backends.local.quantisation import (
    BLOCK,
    join_halves,
    normalise_,
    rotate,
    split_halves,
    to_unsigned_,
)

_FEATURES = ("avx2", "avx512", "vnni", "avx512_bf16", "amx_tile")
_WEIGHT_ZERO = torch.zeros(1, dtype=torch.long)
_WEIGHT_ONLY_ROWS = 16  # beyond this, widening the weights once is quicker
_SOFT_PAUSE = 1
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
        _scratch.buffer = np.empty(size, dtype=np.float32)
    wide = torch.from_numpy(_scratch.buffer[:size]).view(rows, -1)
    wide[:, :width] = weight
    wide[:, width:] = 0
    return wide


def _tiles(weight: Tensor) -> tuple[Tensor, ...]:
    return weight.split(max(1, _TILE // weight.shape[1]))


def _widening_product(x: Tensor, weight: Tensor) -> Tensor:
    """x @ weight.T in float32, for a weight of a narrower type."""
    return torch.cat([linear(x, _widened(tile)[:, : x.shape[1]]) for tile in _tiles(weight)], dim=1)


def _widening_transposed(grad: Tensor, weight: Tensor) -> Tensor:
    """grad @ weight, likewise."""
    tiles = _tiles(weight)
    total = grad.new_zeros(len(grad), weight.shape[1])
    for part, tile in zip(grad.split(len(tiles[0]), dim=1), tiles, strict=True):
        total.addmm_(part, _widened(tile)[:, : tile.shape[1]])
    return total


class Kernel:
    """torch's own product. 16-bit weights under float32 arithmetic are widened a tile at a time."""

    name = "stock"
    packed_bytes = 0
    """Bytes per weight of the copy that packing makes."""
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
        return self.multiply(self.prepare(x))

    def prepare(self, x: Tensor) -> Any:
        """The input as `multiply` takes it. Kernels of one kind can share the result."""
        return x.to(self.dtype)

    def multiply(self, x: Any) -> Tensor:
        if self.narrow:
            return _widening_product(x, self.weight)
        return linear(x, self.weight).float()

    def transposed(self, grad: Tensor) -> Tensor:
        """[n, out] → [n, in], from the original weight, so gradients need no second packing."""
        if self.packed_bytes and _packs_gradients():
            return self._flipped(grad)
        if self.narrow:
            return _widening_transposed(grad, self.weight)
        return (grad.to(self.weight.dtype) @ self.weight).float()

    @cached_property
    def _flipped(self) -> Kernel:
        """A packed copy of the transposed weight: faster gradients, for as much memory again."""
        flipped = type(self)(self._columns(), self.dtype)
        flipped.pack()
        return flipped

    def _columns(self) -> Tensor:
        """[in, out]"""
        return self.weight.T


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

    def multiply(self, x: Tensor) -> Tensor:
        if self.packed is None:
            return super().multiply(x)
        return torch.ops.quantized.linear_dynamic_fp16(pad(x, (0, self.padding)), self.packed)


class Blocked(Kernel):
    """oneDNN, with the weight laid out in blocks ahead of time: bfloat16 or float32."""

    name = "onednn"
    packed_bytes = 2

    def pack(self) -> None:
        self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(self.dtype).contiguous(), 16)

    def multiply(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x.contiguous(), self.packed, None, "none", [], "").float()


class Int8(Kernel):
    """8-bit weights, rotated and scaled per output, under torch's own float32 product."""

    name = "stock-int8"
    packed_bytes = 1
    parts: tuple[str, ...] = ("whole", "scales")
    """The names of the tensors that `export` gives and `restore` takes."""

    def pack(self) -> None:
        whole = torch.empty(self.weight.shape, dtype=torch.int8)
        scales = []
        for tile, rounded in zip(_tiles(self.weight), _tiles(whole), strict=True):
            rotated = rotate(tile.float())
            scales.append(normalise_(rotated, 127))
            rounded.copy_(rotated.round_())
        self.scales = torch.cat(scales).flatten()
        self._keep(whole)

    def layout(self) -> str | None:
        """Exported tensors can be restored wherever this is the same. None if they cannot be at all."""
        return f"rows of int8, rotated in blocks of {BLOCK}"

    def export(self) -> dict[str, Tensor]:
        return {"whole": self.whole, "scales": self.scales}

    def restore(self, parts: dict[str, Tensor]) -> None:
        """In place of packing. The tensors are not copied."""
        self.whole = parts["whole"]
        self.scales = parts["scales"]

    def prepare(self, x: Tensor) -> Any:
        return rotate(x)

    def multiply(self, x: Any) -> Tensor:
        return _widening_product(x, self.whole).mul_(self.scales)

    def transposed(self, grad: Tensor) -> Tensor:
        return rotate(_widening_transposed(grad * self.scales, self.whole))

    def _keep(self, whole: Tensor) -> None:
        self.whole = whole


class WeightOnlyInt8(Int8):
    """For a narrow batch, torch's vectorised product of bfloat16 inputs with int8 weights. It runs on ARM."""

    name = "weight-only-int8"

    def multiply(self, x: Tensor) -> Tensor:
        if len(x) > _WEIGHT_ONLY_ROWS or x.shape[1] % 16:  # the operator reads past a ragged row's end
            return super().multiply(x)
        ones = torch.ones(len(self.whole), dtype=torch.bfloat16)
        return torch._weight_int8pack_mm(x.bfloat16(), self.whole, ones) * self.scales


class BlockedInt8(Int8):
    """oneDNN's integer product on x86, with the weight laid out in blocks and the inputs in 8 bits too.

    Without VNNI, sums of 8-bit products overflow, so there the inputs have 7 bits.
    """

    name = "onednn-int8"
    parts = ("blocks", "description", "scales", "offsets")

    def layout(self) -> str | None:
        """oneDNN lays blocks out by its version and the instructions it may use, as a sample shows."""
        weight = torch.linspace(-1, 1, 128 * 256).sin().view(128, 256)
        original, copy = BlockedInt8(weight, self.dtype), BlockedInt8(weight, self.dtype)
        original.pack()
        try:
            parts = original.export()
            copy.restore(parts)
            if not torch.equal(original(weight), copy(weight)):
                return None
        except (AttributeError, OSError, RuntimeError, TypeError):
            return None
        sample = zlib.crc32(parts["blocks"].numpy().data)
        features = sorted(name for name in _FEATURES if cpu_has(name))
        return f"{super().layout()}, for torch {torch.__version__} on {features}: {sample}, {_input_zero()}"

    def export(self) -> dict[str, Tensor]:
        """The blocks are a view, valid while this kernel lives."""
        address, size = torch.ops.mkldnn.data_ptr(self.packed), torch.ops.mkldnn._nbytes(self.packed)
        blocks = torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=torch.uint8)
        description = torch.ops.mkldnn._get_mkldnn_serialized_md(self.packed)
        return {"blocks": blocks, "description": description, "scales": self.scales, "offsets": self.offsets}

    def restore(self, parts: dict[str, Tensor]) -> None:
        self._blocks = parts["blocks"]  # the packed tensor does not own its memory
        self.packed = _onednn_view(self._blocks, parts["description"], self.weight.T.shape)
        self.scales = parts["scales"]
        self.offsets = parts["offsets"]

    def prepare(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Unsigned bytes, and each row's scale."""
        x = rotate(x.bfloat16()).float() if _has_bfloat16() else rotate(x)
        scales = normalise_(x, _input_zero() - 1)
        return to_unsigned_(x, _input_zero()), scales

    def multiply(self, x: tuple[Tensor, Tensor]) -> Tensor:
        unsigned, scales = x
        return _integer_product(unsigned, self.packed, self.scales, self.offsets).mul_(scales)

    def transposed(self, grad: Tensor) -> Tensor:
        """From the same bytes, unpacked a layer at a time. Unrotated, gradients need 14 bits."""
        grad = grad * self.scales
        if _packs_gradients():
            return rotate(self._flipped(grad))
        columns = self._columns()
        if not (_has_vnni() and cpu_has("vnni")):  # elsewhere torch's integer product is a plain loop
            return rotate(_widening_product(grad, columns))
        scales = normalise_(grad, 63)
        halves = split_halves(grad).round_().to(torch.int8)
        products = torch._int_mm(columns, halves.T).T.float()
        return rotate(join_halves(products).mul_(scales))

    def _columns(self) -> Tensor:
        return self.packed.to_dense()

    def _keep(self, whole: Tensor) -> None:
        self.packed = torch.ops.onednn.qlinear_prepack(whole, [16, whole.shape[1]])
        # These take the inputs' zero back out. Without VNNI, oneDNN would add them up at every product.
        sums = torch.cat([tile.sum(1, dtype=torch.int32) for tile in _tiles(whole)])
        self.offsets = -_input_zero() * sums * self.scales


def _integer_product(x: Tensor, packed: Tensor, scales: Tensor, offsets: Tensor | None) -> Tensor:
    return torch.ops.onednn.qlinear_pointwise.default(
        x, 1.0, 0, packed, scales, _WEIGHT_ZERO, offsets, 1.0, 0, torch.float32, "none", [], ""
    )


def _packs_gradients() -> bool:
    return os.environ.get("DEMUR_PACK_GRADIENTS") == "1"


def _input_zero() -> int:
    return 128 if _has_vnni() else 64


@cache
def _has_vnni() -> bool:
    """Whether oneDNN sums the largest 8-bit products exactly. It may be held to less than the CPU has."""
    packed = torch.ops.onednn.qlinear_prepack(torch.full((64, 64), 127, dtype=torch.int8), [16, 64])
    x = torch.full((16, 64), 255, dtype=torch.uint8)
    return bool((_integer_product(x, packed, torch.ones(64), None) == 64 * 255 * 127).all())


@cache
def _has_bfloat16() -> bool:
    return cpu_has("avx512_bf16", "amx_tile")


def _onednn_view(blocks: Tensor, description: Tensor, shape: Sequence[int]) -> Tensor:
    """A packed int8 tensor over `blocks`, by the C call with which torch's compiled models load theirs."""
    library, handle, pair = _torch_library(), ctypes.c_void_p(), ctypes.c_int64 * 2
    failed = library.aoti_torch_create_tensor_from_blob_v2(
        ctypes.c_void_p(blocks.data_ptr()),
        ctypes.c_int64(len(shape)),
        pair(*shape),
        pair(1, 0),  # strides, which a packed tensor ignores
        ctypes.c_int64(0),
        library.aoti_torch_dtype_int8(),
        library.aoti_torch_device_type_cpu(),
        0,
        ctypes.byref(handle),
        library.aoti_torch_layout__mkldnn(),
        ctypes.c_void_p(description.data_ptr()),
        ctypes.c_int64(len(description)),
    )
    if failed:
        raise RuntimeError("torch refused the packed weights")
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    capsule = signature(("PyCapsule_New", ctypes.pythonapi))(handle, None, None)
    return torch._C._aoti.alloc_tensor_by_stealing_from_void_ptr(capsule)


@cache
def _torch_library() -> ctypes.CDLL:
    name = {"win32": "torch_cpu.dll", "darwin": "libtorch_cpu.dylib"}.get(sys.platform, "libtorch_cpu.so")
    return ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / name))


def release_threads() -> None:
    """End the OpenMP threads that this thread started. They come back if it needs them.

    Each thread that runs torch gets a team. With more threads than cores, GNU OpenMP has every team sleep
    between operations, so an idle team left by loading makes the worker's passes a quarter slower.
    """
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            _torch_library().omp_pause_resource_all(_SOFT_PAUSE)


def works(kernel: type[Kernel], dtype: torch.dtype) -> bool:
    """Whether this build of torch, on this CPU, runs the kernel and gets the right products."""
    weight = torch.linspace(-1, 1, 32 * 48).view(32, 48).bfloat16()
    x = torch.linspace(0, 2, 96).view(2, 48)
    grad = x[:, :32].contiguous()
    try:
        with warnings.catch_warnings(action="ignore"):
            trial = kernel(weight, dtype)
            trial.pack()
            pairs = ((trial(x), x @ weight.float().T), (trial.transposed(grad), grad @ weight.float()))
    except (AttributeError, RuntimeError):
        return False
    return all(bool((got - exact).norm() < 0.05 * exact.norm()) for got, exact in pairs)


def cpu_has(*features: str) -> bool:
    """Whether the CPU has any of these, which are among `_FEATURES`."""
    return any(getattr(torch.cpu, f"_is_{feature}_supported", lambda: False)() for feature in features)
