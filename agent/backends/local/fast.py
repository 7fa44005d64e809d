"""The fast path: ragged batches over one shared cache, for architectures whose attention we can replace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from demur.backends.local import attention, llama
from demur.backends.local.attention import Batch, Pool, Row, current_batch, make_groups, tree_group
from demur.backends.local.graphs import Graphs
from demur.backends.local.network import Network
from demur.backends.local.passes import Continuation, Pass
from demur.backends.local.runner import StepWindow
from demur.backends.local.slots import Path, Slots, new_path
from demur.core.jobs import Probe
from demur.core.noise import TOKEN_MASK
from demur.core.trajectory import Ids

ARCHITECTURES = frozenset(
    {"gemma2", "gemma3_text", "gpt2", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"}
)
"""Each is tested against transformers. In each, the logits are the output head's, soft-capped or not."""

_MOST_SLOTS = 2**18


def knows(network: Network) -> bool:
    config = network.model.config
    rope = str(getattr(config, "rope_parameters", ""))
    return (
        config.model_type in ARCHITECTURES
        and type(network.model).__module__.startswith("transformers.models.")
        and not network.shared
        and not getattr(config, "use_bidirectional_attention", False)
        and "dynamic" not in rope  # these two change with the longest row of a batch
        and "longrope" not in rope
    )


@dataclass(eq=False)
class Place:
    problem: str
    path: Path = field(default_factory=new_path)


class FastRunner:
    name = "fast"
    verifies_drafts = True

    def __init__(self, network: Network, cache_bytes: int, context: int) -> None:
        self.network = network
        self.device = network.setup.device
        config = network.config
        config._attn_implementation = attention.NAME
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        layers, dtype = config.num_hidden_layers, network.setup.cache_dtype
        per_token = (2 * layers * heads * width + config.hidden_size) * dtype.itemsize
        self.max_rows = 64 if network.setup.on_cpu else 256
        self.window_tokens = 96 if network.setup.on_cpu else 512
        self.capacity: int = max(0, min(cache_bytes // per_token - 1, self.max_rows * context, _MOST_SLOTS))
        # Left unwritten, the pool takes up memory only as it fills. Slots are handed out lowest first, so a
        # stretch between two slots in use holds old values but never garbage.
        empty, slots = partial(torch.empty, dtype=dtype, device=self.device), self.capacity + 1
        shape = (layers, heads, slots, width)
        self.pool = Pool(empty(shape), empty(shape), empty(slots, config.hidden_size))
        if network.setup.on_cpu:
            self.pool.scratch = empty(heads * slots, width), empty(heads * slots, width)
        self.slots = Slots(self.capacity)
        self.graphs = Graphs(self.pool) if self.device.type == "cuda" else None
        self._written_out = network.setup.on_cpu and llama.is_plain(network)
        self._planned: list[tuple[Row, Sequence[int]]] = []
        self._logits: dict[int, Tensor] = {}
        """By slot, for the tokens of the last pass if it was narrow."""

    def open(self, problem: str, at: Place | None = None) -> Place:
        return Place(problem) if at is None else Place(problem, self.slots.fork(at.path))

    def fits(self, ids: Sequence[int], margin: int) -> bool:
        return self.slots.missing(ids) + margin <= self.slots.idle

    def uncached(self, ids: Sequence[int]) -> int:
        return len(ids) - len(self.slots.find([], ids))

    def crowded(self, coming: int) -> bool:
        return self.slots.live + coming > self.capacity

    def extend(self, cursor: Place, ids: Sequence[int], budget: int) -> range:
        self.slots.follow(cursor.path, ids)
        start = len(cursor.path)
        tokens = ids[start : start + budget]
        self.slots.grow(cursor.path, tokens)
        positions = range(start, len(cursor.path))
        if positions:
            self._planned.append(((cursor.path, positions), tokens))
        return positions

    def forward(self, wanted: Sequence[Place]) -> Tensor | None:
        planned, self._planned = self._planned, []
        if planned:
            self._logits = {}
            self._read([row for row, _ in planned], [token for _, tokens in planned for token in tokens])
        if not wanted:
            return None
        slots = [cursor.path[-1] for cursor in wanted]
        read = [path[position] for (path, positions), _ in planned for position in positions]
        if len(slots) < len(read) <= self.network.setup.free_width:  # drafts come free with the others
            self._logits = dict(zip(read, self._logits_at(read), strict=True))
        if all(slot in self._logits for slot in slots):
            return torch.stack([self._logits[slot] for slot in slots])
        return self._logits_at(slots)

    def discard(self, cursor: Place) -> None:
        self.slots.discard(cursor.path)

    def close(self, cursor: Place) -> None:
        self.slots.close(cursor.path, cursor.problem)

    def release(self, problem: str) -> None:
        self.slots.release(problem)

    def reset(self) -> None:
        self.slots = Slots(self.capacity)
        self._planned = []
        self._logits = {}

    def context(self, prefix: Ids) -> Ids:
        return prefix

    def passes(self, cursor: Place | None, trunk: Ids, continuations: Sequence[Continuation]) -> list[Pass]:
        if cursor is None:
            return [self._pass([], trunk, continuations)]
        count = max(
            1, self.network.setup.batch_tokens // max(len(continuation.ids) for continuation in continuations)
        )
        return [
            self._pass(cursor.path, trunk, continuations[i : i + count])
            for i in range(0, len(continuations), count)
        ]

    def stored_logits(self, cursor: Place, positions: list[int], rows: int) -> Iterator[Tensor]:
        slots = [cursor.path[position] for position in positions]
        return (self._logits_at(slots[first : first + rows]) for first in range(0, len(slots), rows))

    def window(self, probes: Sequence[tuple[Place, Probe]]) -> StepWindow:
        rows = [(cursor.path, range(probe.start - 1, len(probe.ids) - 1)) for cursor, probe in probes]
        batch = Batch(self.pool, make_groups(rows, self.slots.depth, self.device, cached=False), None)
        positions = self._tensor([position for _, at in rows for position in at])

        def read(embeddings: Tensor) -> Tensor:
            return self._head(self._body(batch, embeddings, positions))

        keys = sum(group.visible.shape[1] for group in batch.groups)
        copies = max(1, min(self.network.setup.batch_tokens // len(positions), 4 * self.capacity // keys))
        return StepWindow(self.network, [p for _, p in probes], read, [len(at) for _, at in rows], copies)

    def _pass(self, cached: Sequence[int], trunk: Ids, continuations: Sequence[Continuation]) -> Pass:
        """The uncached part of the trunk, and then each continuation, which sees only the trunk before it."""
        reach = max(continuation.at for continuation in continuations)
        ids = list(trunk[len(cached) : reach])
        positions = list(range(len(cached), reach))
        forks = list(positions)
        owners = [-1] * len(ids)
        kept = []
        for owner, continuation in enumerate(continuations):
            kept += [len(ids) + place for place in continuation.kept]
            ids += continuation.ids
            positions += range(continuation.at, continuation.at + len(continuation.ids))
            forks += [continuation.at] * len(continuation.ids)
            owners += [owner] * len(continuation.ids)
        at = self._tensor(positions)
        group = tree_group(self._tensor(cached[:reach]), at, self._tensor(forks), self._tensor(owners))
        batch = Batch(self.pool, [group], None)
        return Pass(ids, positions, kept, lambda rows: self._head(self._body(batch, rows, at)[:, kept]))

    def _read(self, rows: list[Row], tokens: list[int]) -> None:
        writes = self._tensor([path[position] for path, at in rows for position in at])
        positions = self._tensor([position for _, at in rows for position in at])
        batch = Batch(self.pool, make_groups(rows, self.slots.depth, self.device, cached=True), writes)
        ids = self._tensor(tokens)
        if max(tokens) > TOKEN_MASK:
            self._store_embeddings(batch, self.network.embed_with_noise(ids), positions)
        elif not (self.graphs and self.graphs.run(self._store, batch, ids, positions)):
            self._store(batch, ids, positions)

    def _store(self, batch: Batch, tokens: Tensor, positions: Tensor) -> None:
        """Read tokens into the cache."""
        self._store_embeddings(batch, self.network.embed(tokens), positions)

    def _store_embeddings(self, batch: Batch, embeddings: Tensor, positions: Tensor) -> None:
        assert batch.writes is not None
        if self._written_out:
            hidden = llama.read(self.network.model.base_model, batch, embeddings, positions)
        else:
            hidden = self._body(batch, embeddings[None], positions)[0]
        self.pool.hidden.index_copy_(0, batch.writes, hidden.to(self.pool.hidden.dtype))

    def _body(self, batch: Batch, embeddings: Tensor, positions: Tensor) -> Tensor:
        """[copies, tokens, width] → the same shape: every layer and the final norm."""
        token = current_batch.set(batch)
        try:
            base: Any = self.network.model.base_model
            return base(inputs_embeds=embeddings, position_ids=positions[None], use_cache=False)[0]
        finally:
            current_batch.reset(token)

    def _logits_at(self, slots: list[int]) -> Tensor:
        return self._head(self.pool.hidden[self._tensor(slots)].float())

    def _head(self, hidden: Tensor) -> Tensor:
        logits = self.network.model.get_output_embeddings()(hidden)
        cap = getattr(self.network.config, "final_logit_softcapping", None)
        return torch.tanh(logits / cap) * cap if cap else logits

    def _tensor(self, numbers: Sequence[int]) -> Tensor:
        return torch.from_numpy(np.array(numbers, dtype=np.int64)).to(self.device)
