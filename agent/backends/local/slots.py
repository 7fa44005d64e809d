"""Which cache slot holds which token: a tree of prefixes, so whatever is shared is stored once."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from demur.backends.local.runner import CacheFull

_TOP = -1


class Slots:
    """A path is the list of slots of a sequence's tokens.

    Slots on an open path are busy and never evicted. Of the rest, those of ended problems go first, and
    then the least recently used. Each order puts a token before its prefix, so the tree never has a gap.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.depth = np.zeros(capacity, dtype=np.int64)
        self._child: dict[tuple[int, int], int] = {}
        self._key: dict[int, tuple[int, int]] = {}
        self._children = np.zeros(capacity, dtype=np.int32)
        self._busy = np.zeros(capacity, dtype=np.int32)
        self._used = np.zeros(capacity, dtype=np.int64)
        self._held: dict[str, np.ndarray] = {}
        self._free = list(range(capacity))  # a heap: low slots first keeps sequences close together
        self._clock = 0

    @property
    def idle(self) -> int:
        """Slots that are free or could be evicted."""
        return self.capacity - int(np.count_nonzero(self._busy))

    @property
    def live(self) -> int:
        """Slots that a problem in hand may come back to."""
        return int(np.count_nonzero(self._wanted() | (self._busy > 0)))

    def find(self, path: Sequence[int], ids: Sequence[int]) -> list[int]:
        """The slots after `path` that already hold the next tokens of `ids`."""
        found, slot = [], path[-1] if path else _TOP
        for position in range(len(path), len(ids)):
            if (child := self._child.get((slot, ids[position]))) is None:
                break
            found.append(slot := child)
        return found

    def missing(self, ids: Sequence[int]) -> int:
        """How many slots would become busy if `ids` were opened."""
        return len(ids) - int(np.count_nonzero(self._busy[self.find([], ids)]))

    def follow(self, path: list[int], ids: Sequence[int]) -> None:
        """Lengthen `path` over what is cached."""
        if found := self.find(path, ids):
            self._busy[found] += 1
            path += found

    def grow(self, path: list[int], tokens: Sequence[int]) -> None:
        """Lengthen `path` with new slots, or raise `CacheFull` and change nothing."""
        if len(tokens) > len(self._free):
            self._evict(len(tokens) - len(self._free))
        for token in tokens:
            slot, parent = heapq.heappop(self._free), path[-1] if path else _TOP
            self._child[parent, token], self._key[slot] = slot, (parent, token)
            self.depth[slot], self._busy[slot] = len(path), 1
            if path:
                self._children[parent] += 1
            path.append(slot)

    def discard(self, path: list[int]) -> None:
        """Let go of `path`, freeing the slots at its end that nothing else has used."""
        self._busy[path] -= 1
        while path and not (self._busy[path[-1]] or self._children[path[-1]] or self._used[path[-1]]):
            self._remove(path.pop())
        path.clear()

    def close(self, path: list[int], problem: str) -> None:
        self._clock += 1
        slots = np.array(path, dtype=np.int64)
        self._busy[slots] -= 1
        self._used[slots] = self._clock
        if problem not in self._held:
            self._held[problem] = np.zeros(self.capacity, dtype=bool)
        self._held[problem][slots] = True
        path.clear()

    def release(self, problem: str) -> None:
        self._held.pop(problem, None)

    def _wanted(self) -> np.ndarray:
        wanted = np.zeros(self.capacity, dtype=bool)
        for held in self._held.values():
            wanted |= held
        return wanted

    def _evict(self, count: int) -> None:
        slots = np.flatnonzero((self._used > 0) & (self._busy == 0))
        if len(slots) < count:
            raise CacheFull
        wanted = self._wanted()[slots]
        order = np.lexsort((-self.depth[slots], self._used[slots], wanted))
        spare = min(self.capacity // 16, int(np.count_nonzero(~wanted)))  # so that sorting is rare
        evicted = slots[order[: max(count, spare)]]
        for held in self._held.values():
            held[evicted] = False
        for slot in evicted.tolist():
            self._remove(slot)

    def _remove(self, slot: int) -> None:
        parent, token = self._key.pop(slot)
        del self._child[parent, token]
        if parent != _TOP:
            self._children[parent] -= 1
        self._used[slot] = 0
        heapq.heappush(self._free, slot)
