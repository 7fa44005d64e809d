"""CUDA graphs for decoding, where launching a pass's many small kernels takes longer than running them.

A graph has fixed shapes, so a batch is padded to a power of two of tokens and of keys. The cache is already
static. Padding tokens write to the cache's spare slot, and padding keys are masked.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from demur.backends.local.attention import Batch, Group, Pool

_MOST_TOKENS = 128  # a larger batch keeps the device busy as it is

Store = Callable[[Batch, Tensor, Tensor], None]
Capture = Callable[[Callable[[], None]], Callable[[], None]]


@dataclass
class _Graph:
    inputs: Tensor  # [3, tokens]: token ids, positions, slots to write
    slots: Tensor  # [keys]
    visible: Tensor  # [tokens, keys]
    distance: Tensor
    replay: Callable[[], None] | None = None


class Graphs:
    def __init__(self, pool: Pool, capture: Capture | None = None) -> None:
        self.pool, self.spare_slot = pool, len(pool.hidden) - 1
        self.capture = capture or self._capture
        self.enabled = True
        self._graphs: dict[tuple[int, int], _Graph] = {}
        self._memory: Any = None

    def run(self, store: Store, batch: Batch, tokens: Tensor, positions: Tensor) -> bool:
        """Do what `store` would, from a graph. False if this batch has to run the ordinary way."""
        if not self.enabled or len(batch.groups) > 1 or len(tokens) > _MOST_TOKENS:
            return False
        graph = self._filled(batch, tokens, positions)

        def padded() -> None:
            group = Group(slice(None), graph.slots, graph.visible, graph.distance)
            store(Batch(self.pool, [group], graph.inputs[2]), graph.inputs[0], graph.inputs[1])

        try:
            graph.replay = graph.replay or self.capture(padded)
        except RuntimeError as error:
            warnings.warn(f"CUDA graphs are off, since capturing one failed: {error}", stacklevel=2)
            self.enabled = False
            return False
        graph.replay()
        return True

    def _filled(self, batch: Batch, tokens: Tensor, positions: Tensor) -> _Graph:
        (group,), writes = batch.groups, batch.writes
        assert writes is not None
        count, keys = group.visible.shape
        shape = (max(4, 1 << (count - 1).bit_length()), max(256, 1 << (keys - 1).bit_length()))
        if shape not in self._graphs:
            zeros = tokens.new_zeros
            self._graphs[shape] = _Graph(
                zeros(3, shape[0]), zeros(shape[1]), zeros(shape).bool(), zeros(shape)
            )
        graph = self._graphs[shape]
        graph.inputs[:2], graph.inputs[2] = 0, self.spare_slot
        graph.inputs[:, :count] = torch.stack([tokens, positions, writes])
        reach = group.slots
        graph.slots[:keys] = torch.arange(reach.start, reach.stop) if isinstance(reach, slice) else reach
        graph.visible.zero_()[:count, :keys] = group.visible
        graph.visible[count:, 0] = True  # a row that sees nothing would be NaN
        graph.distance.zero_()[:count, :keys] = group.distance
        return graph

    def _capture(self, run: Callable[[], None]) -> Callable[[], None]:
        """A pass writes the same values however often it runs, so warming up on the real inputs is safe."""
        with torch.cuda.device(self.pool.hidden.device):
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                run()
            torch.cuda.current_stream().wait_stream(side)
            self._memory = self._memory or torch.cuda.graph_pool_handle()
            graph = torch.cuda.CUDAGraph()
            # cuBLAS must take its workspace from the graph's own memory. One made outside it is freed when
            # the application uses torch.compile, and a replay would then write to unmapped memory.
            torch._C._cuda_clearCublasWorkspaces()
            with torch.cuda.graph(graph, pool=self._memory, stream=side, capture_error_mode="thread_local"):
                run()
        return graph.replay
