"""The probability of each of several replies, for a model that may write nothing else.

The replies' tokens form a tree. At each fork the model's distribution is renormalised over the tokens that go
on to a reply, and over stopping if one ends there. A token that has no rival is certain, so it is not read.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from demur.backends.local.passes import Continuation
from demur.backends.local.reader import Reader
from demur.core.scorer import Trace
from demur.core.trajectory import Ids

NEGLIGIBLE = 1e-3
"""A fork that is reached with less than this is not read: its replies share its probability equally."""

_SMALL_BATCH = 48  # tokens; reading ahead by this many costs less than a further pass
_END = -1
_PROMPT: Ids = ()


class LabelTree:
    """A node is the tokens that lead to it. A leaf ends in `_END`."""

    def __init__(self, replies: Sequence[Ids]) -> None:
        self.leaves = [(*ids, _END) for ids in replies]
        self.children: dict[Ids, dict[int, None]] = defaultdict(dict)
        self.below: dict[Ids, list[Ids]] = defaultdict(list)
        for leaf in dict.fromkeys(self.leaves):
            self.below[leaf].append(leaf)
            for depth, token in enumerate(leaf):
                self.children[leaf[:depth]][token] = None
                self.below[leaf[:depth]].append(leaf)

    def probabilities(self, trace: Trace, reader: Reader) -> list[float]:
        """For each reply, after the trace's prompt."""
        found: dict[Ids, float] = {}
        shares: dict[Ids, list[float]] = {}
        reached = {self._next_fork(_PROMPT): 1.0}
        while reached:
            unread = [fork for fork in reached if fork not in shares]
            if unread:
                shares |= self._read(self._batch(unread), trace, reader)
            forks, reached = reached, {}
            for node, probability in self._split(forks, shares):
                leaves = self.below[node]
                if len(leaves) > 1 and (probability >= NEGLIGIBLE or node in shares):
                    reached[node] = probability
                else:
                    found |= dict.fromkeys(leaves, probability / len(leaves))
        return [found[leaf] for leaf in self.leaves]

    def _split(self, forks: dict[Ids, float], shares: dict[Ids, list[float]]) -> Iterator[tuple[Ids, float]]:
        for fork, probability in forks.items():
            for token, share in zip(self.children[fork], shares[fork], strict=True):
                yield self._next_fork((*fork, token)), probability * share

    def _next_fork(self, node: Ids) -> Ids:
        """Or the leaf, if there is no fork on the way to it."""
        while len(self.children.get(node, ())) == 1:
            node = (*node, *self.children[node])
        return node

    def _batch(self, forks: list[Ids]) -> list[Ids]:
        """With all the forks below them, if those are few. The prompt's own is free, and rules out most."""
        if forks == [_PROMPT]:
            return forks
        deeper = {
            leaf[:depth]
            for fork in forks
            for leaf in self.below[fork]
            for depth in range(len(fork), len(leaf))
            if len(self.children[leaf[:depth]]) > 1
        }
        extra = sum(map(len, _paths(deeper))) - sum(map(len, forks))
        return sorted(deeper) if extra <= _SMALL_BATCH else forks

    def _read(self, forks: list[Ids], trace: Trace, reader: Reader) -> dict[Ids, list[float]]:
        """Each fork's shares, in the order of its children."""
        if forks == [_PROMPT]:
            logits, _ = next(reader.predictions(trace))
            return {_PROMPT: self._shares(_PROMPT, logits[0], reader)}
        order: list[Ids] = []
        continuations = []
        waiting = set(forks)
        for path in _paths(waiting):
            kept = [place for place in range(len(path)) if path[: place + 1] in waiting]
            on_path = [path[: place + 1] for place in kept]
            waiting -= set(on_path)
            order += on_path
            continuations.append(Continuation(len(trace.prompt), path, kept))
        rows = (row for reading in reader.passes(trace, continuations) for row in reader.logits(reading))
        return {fork: self._shares(fork, row, reader) for fork, row in zip(order, rows, strict=True)}

    def _shares(self, fork: Ids, logits: Tensor, reader: Reader) -> list[float]:
        tokens = list(self.children[fork])
        scores = logits[tokens].float()
        if _END in tokens:
            ends = reader.text.stop_ids | set(reader.text.encode("\n")[-1:] if reader.text.plain else ())
            scores[tokens.index(_END)] = torch.logsumexp(logits[sorted(ends)], 0)
        return scores.cpu().double().softmax(0).tolist()


def _paths(nodes: set[Ids]) -> list[Ids]:
    """Those that lead to no other. Reading them passes all the rest."""
    inner = {node[:depth] for node in nodes for depth in range(len(node))}
    return sorted(nodes - inner)
