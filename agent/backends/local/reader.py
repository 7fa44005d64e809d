"""The local model as a whole-trace scorer sees it: passes that it can lay out, watch and change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from demur.backends.local.head import OutputHead
from demur.backends.local.network import Network
from demur.backends.local.passes import Continuation, Pass
from demur.backends.local.runner import Runner
from demur.backends.local.text import Text
from demur.core.jobs import Study
from demur.core.scorer import Studied, Trace
from demur.core.trajectory import Ids, Step
from demur.errors import InputError, PromptTooLongError

_ROWS = 128  # of logits in memory at a time


class Reader:
    """Only the worker's thread may run passes, inside a scorer's `compute`. Every token read is counted.

    Its first methods are those of `demur.scorers.Reader`, which users rely on. The rest are for our scorers.
    """

    def __init__(self, network: Network, runner: Runner[Any], text: Text, name: str) -> None:
        self.network, self.runner, self.text, self.name = network, runner, text, name
        self.head = OutputHead(network)
        self.memo: dict[str, Any] = {}
        """What scorers have worked out about this model, by a name of their choosing."""
        self.cost = 0
        self._cursor: Any = None

    def hidden_states(self, trace: Trace, layer: int = -1) -> list[Tensor]:
        layers = self._layers()
        if not -len(layers) <= layer < len(layers):
            raise InputError(f"{self.name} has layers 0 to {len(layers) - 1}, and no layer {layer}")
        start = trace.spans[0].start
        ids = trace.ids[start:]
        (reading,) = self.passes(trace, [Continuation(start, ids, [len(ids) - 1])])
        outputs: list[Tensor] = []

        def keep(_: Any, y: Any) -> None:
            outputs.append(y[0] if isinstance(y, tuple) else y)

        with self.network.hooked([(layers[layer], keep)]):
            self.logits(reading)
        states = outputs[0].reshape(len(reading.ids), -1)[-len(ids) :].float()
        return [states[span.start - start : span.stop - start] for span in trace.spans]

    def next_token(self, trace: Trace, step: Step, cue: str = "") -> Tensor:
        return self._read_on(trace, step, self.text.encode(cue), 1)[0]

    def log_prob(self, trace: Trace, step: Step, text: str, cue: str = "") -> float:
        ids = self.text.encode(text)
        if not ids:
            return 0.0
        log_probs = self._read_on(trace, step, self.text.encode(cue) + ids[:-1], len(ids))
        return float(log_probs[range(len(ids)), list(ids)].sum())

    def study(self, job: Study, cursor: Any) -> Studied:
        """`cursor` has read what the runner wanted of the trace."""
        self._cursor, self.cost = cursor, 0
        with torch.no_grad():
            found = job.scorer.compute(job.trace, self)
        found.cost += self.cost
        return found

    def passes(
        self, trace: Trace, continuations: Sequence[Continuation], *, fresh: bool = False
    ) -> list[Pass]:
        """Passes whose kept logits, joined, are the continuations'. With `fresh`, no cache is read."""
        return self.runner.passes(None if fresh else self._cursor, trace.ids, continuations)

    def whole(self, trace: Trace) -> Pass:
        """All of the trace, read afresh, keeping the logits that predict the scored tokens."""
        (only,) = self.passes(trace, [Continuation(0, trace.ids[:-1], _predicting(trace))], fresh=True)
        return only

    def logits(self, reading: Pass, embeddings: Tensor | None = None) -> Tensor:
        """[kept, vocabulary], from the pass's tokens, or from embeddings [tokens, width] in their place."""
        logits = reading.run((self.network.embed(reading.ids) if embeddings is None else embeddings)[None])[0]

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
        return torch.tensor(ids, device=self.network.setup.device)

    def alternatives(self, trace: Trace, count: int) -> list[list[list[tuple[str, float]]]]:
        """For each token of each scored step, `count` of (text, probability): its own, then its rivals'."""
        found = []
        for logits, chosen in self.predictions(trace):
            rivals = logits.scatter(1, chosen[:, None], -torch.inf).topk(count - 1).indices
            ids = torch.cat([chosen[:, None], rivals], dim=1)
            for row, chances in zip(ids.tolist(), logits.softmax(-1).gather(1, ids).tolist(), strict=True):
                found.append([(self.text.piece((i,)), p) for i, p in zip(row, chances, strict=True)])
        return trace.by_step(found)

    def _layers(self) -> nn.ModuleList:
        depth = self.network.config.num_hidden_layers
        for layers in self.network.model.modules():
            if isinstance(layers, nn.ModuleList) and len(layers) == depth:
                return layers
        raise InputError(f"Demur cannot find the layers of {self.name}")

    def _read_on(self, trace: Trace, step: Step, more: Ids, count: int) -> Tensor:
        """[count, vocabulary]: log-probs at the last positions, with `more` written after a scored step."""
        spans = [span for other, span in zip(trace.scored, trace.spans, strict=True) if other is step]
        if not spans:
            raise InputError("The reader goes on only from a step of trace.scored")
        last = spans[0].start + len(step.said_ids) - 1
        ids = (trace.ids[last], *more)
        context = getattr(self.network.config, "max_position_embeddings", None)
        if context and last + len(ids) > context:
            raise PromptTooLongError(
                f"The branch and the text after it pass the context of {context:,} tokens"
            )
        (reading,) = self.passes(trace, [Continuation(last, ids, list(range(len(ids) - count, len(ids))))])
        return self.logits(reading).log_softmax(-1)


def _predicting(trace: Trace) -> list[int]:
    return [place - 1 for span in trace.spans for place in span]
