"""The local model as a whole-trace scorer sees it: passes that it can lay out, watch and change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from demur.backends.local import mlp_writes, weight_gradients
from demur.backends.local.head import OutputHead
from demur.backends.local.runner import Runner
from demur.backends.local.text import Text
from demur.backends.local.twin import Twin
from demur.protocols import Studied, Study, Trace
from demur.traces import Pass, Twig

_ROWS = 128  # of logits in memory at a time


class Reader:
    """Only the worker's thread may run passes, inside a scorer's `compute`. Every token read is counted."""

    def __init__(self, twin: Twin, runner: Runner[Any], text: Text, name: str) -> None:
        self.twin, self.runner, self.text, self.name = twin, runner, text, name
        self.head = OutputHead(twin)
        self.memo: dict[str, Any] = {}
        """What scorers have worked out about this model, by a name of their choosing."""
        self.cost = 0
        self._cursor: Any = None

    def study(self, job: Study, cursor: Any) -> Studied:
        """`cursor` has read what the runner wanted of the trace."""
        self._cursor, self.cost = cursor, 0
        with torch.no_grad():
            found = job.scorer.compute(job.trace, self)
        found.cost += self.cost
        return found

    def passes(self, trace: Trace, twigs: Sequence[Twig], *, fresh: bool = False) -> list[Pass]:
        """Passes whose kept logits, joined, are the twigs'. With `fresh`, nothing comes from the cache."""
        return self.runner.passes(None if fresh else self._cursor, trace.ids, twigs)

    def whole(self, trace: Trace) -> Pass:
        """All of the trace, read afresh, keeping the logits that predict the scored tokens."""
        (only,) = self.passes(trace, [Twig(0, trace.ids[:-1], _predicting(trace))], fresh=True)
        return only

    def logits(self, reading: Pass, embeddings: Tensor | None = None) -> Tensor:
        """[kept, vocabulary], from the pass's tokens, or from embeddings [tokens, width] in their place."""
        logits = reading.run((self.twin.embed(reading.ids) if embeddings is None else embeddings)[None])[0]

        def charge(_: object = None) -> None:
            self.cost += len(reading.ids)

        charge()
        if logits.requires_grad:
            logits.register_hook(charge)
        return logits.float()

    def predictions(self, trace: Trace) -> Iterator[tuple[Tensor, Tensor]]:
        """The scored tokens' logits and ids, a stretch at a time."""
        stored = self.runner.stored_logits(self._cursor, _predicting(trace), _ROWS)
        parts = self.logits(self.whole(trace)).split(_ROWS) if stored is None else stored
        return zip(parts, self.targets(trace).split(_ROWS), strict=True)

    def targets(self, trace: Trace) -> Tensor:
        ids = [trace.ids[place] for span in trace.spans for place in span]
        return torch.tensor(ids, device=self.twin.setup.device)

    def alternatives(self, trace: Trace, count: int) -> list[list[list[tuple[str, float]]]]:
        """For each token of each scored step, `count` of (text, probability): its own, then its rivals'."""
        found = []
        for logits, chosen in self.predictions(trace):
            rivals = logits.scatter(1, chosen[:, None], -torch.inf).topk(count - 1).indices
            ids = torch.cat([chosen[:, None], rivals], dim=1)
            for row, chances in zip(ids.tolist(), logits.softmax(-1).gather(1, ids).tolist(), strict=True):
                found.append([(self.text.piece((i,)), p) for i, p in zip(row, chances, strict=True)])
        return trace.by_step(found)

    check_writes = mlp_writes.find_writers
    writes = mlp_writes.read_writes
    check_weights = weight_gradients.check_weights
    gradient_norms = weight_gradients.gradient_norms


def _predicting(trace: Trace) -> list[int]:
    return [place - 1 for span in trace.spans for place in span]
