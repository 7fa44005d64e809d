"""Jobs as the engine works on them: what each has read, and how a step gets its next token."""

from __future__ import annotations

import re
from array import array
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from demur.backends.local.sampling import choose, choose_again
from demur.backends.local.text import Text
from demur.core.jobs import Decode, Decoded, Probe, Study
from demur.core.plain_turns import ends_turn
from demur.core.scorer import Head, measure
from demur.core.seeds import uniform
from demur.core.step_rule import UNFINISHED_CHARACTER
from demur.core.trajectory import Ending

_REDRAWS = 32


class Row:
    """A sequence that the model must have read before the job can go on."""

    job: Decode | Probe | Study

    def __init__(self, ids: Sequence[int], seen: int) -> None:
        self.ids = array("q", ids)  # numpy reads it with no loop
        self.seen = seen
        self.reprefilled = 0
        self.cursor: Any = None
        self.reached = 0
        self.planned = 0
        self.seconds = 0.0

    @property
    def ready(self) -> bool:
        return self.reached == len(self.ids)

    def note(self, planned: range) -> None:
        self.reprefilled += max(0, min(planned.stop, self.seen) - planned.start)
        self.reached, self.planned = planned.stop, len(planned)
        self.seen = max(self.seen, planned.stop)


class ProbeRow(Row):
    job: Probe

    def __init__(self, job: Probe, context: Sequence[int]) -> None:
        super().__init__(context, len(context))
        self.job = job
        self.waited = 0


class StudyRow(Row):
    job: Study

    def __init__(self, job: Study, context: Sequence[int]) -> None:
        super().__init__(context, len(context))
        self.job = job


class StepRow(Row):
    """A step being written, a token at a time."""

    job: Decode

    def __init__(self, job: Decode, text: Text) -> None:
        super().__init__(job.prefix, job.seen)
        self.job, self.text = job, text
        self.out = Decoded(signals={scorer.name: [] for scorer in job.scorers})
        self.done = False
        self.written = ""
        self._held: tuple[int, ...] = ()  # the tokens of an unfinished character

    def take(self, token: int, log_probs: Tensor) -> bool:
        """Add the chosen token, or another if it may not come here. False if the step ends before it."""
        token = self._permitted(token, log_probs)
        stops = token in self.text.stop_ids
        if not stops and not self.job.options and self._ends_before(token):
            self.done = True
            return False
        self._add(token)
        return True

    def fail(self, end: Ending) -> None:
        self.out.end = end
        self.done = True

    def restrict(self, log_probs: Tensor) -> Tensor:
        """The distribution that the next token is chosen from."""
        return log_probs

    def record(self, values: dict[str, float]) -> None:
        """Take the signals of the token just chosen."""
        for scorer in self.job.scorers:
            self.out.signals[scorer.name].append(values[scorer.name])

    def _add(self, token: int) -> None:
        out, stops = self.out, token in self.text.stop_ids
        piece = "" if stops else self.text.piece((*self._held, token))
        unfinished = piece.endswith(UNFINISHED_CHARACTER)
        self._held = (*self._held, token) if unfinished else ()
        self.ids.append(token)
        out.token_ids.append(token)
        out.tokens.append("" if unfinished else piece)
        self.written += out.tokens[-1]
        if stops or self._ends_reply():
            out.end = "stop"
        elif len(out.token_ids) >= self.job.limit:
            out.end = "budget"
        self.done = out.end is not None
        if self.job.on_text:
            self.job.on_text(self.written)

    def _ends_reply(self) -> bool:
        if self.job.stop and re.search(self.job.stop, self.written):
            return True
        return self.text.plain and ends_turn(self.written, self.job.previous)

    def _ends_before(self, token: int) -> bool:
        text = self.written + UNFINISHED_CHARACTER if self._held else self.written
        return self.job.ends_before(text, len(self.out.token_ids), self.text.piece((token,)))

    def _permitted(self, token: int, log_probs: Tensor) -> int:
        """The token, or if it may not come here, a draw from the same distribution among those that may."""
        job = self.job
        if not (job.options or job.banned or (job.previous and not self.out.token_ids)):
            return token
        so_far = tuple(self.out.token_ids)
        among = self._continuations(so_far) if job.options else None
        refused = {ids[-1] for ids in job.banned if ids[:-1] == so_far}
        if among is not None and among <= refused:
            refused = set()
        for redraw in range(_REDRAWS):
            if token not in refused and (token in among if among is not None else self._may_open(token)):
                break
            refused.add(token)
            u = uniform(job.seed, len(so_far), redraw)
            token = choose_again(log_probs, job.temperature, job.top_p, u, among=among, but=refused)
        return token

    def _continuations(self, so_far: tuple[int, ...]) -> set[int]:
        """The tokens that follow `so_far` in any of the options; after a whole one, the stop tokens."""
        rests = [ids[len(so_far) :] for ids in self.job.options if ids[: len(so_far)] == so_far]
        return {token for rest in rests for token in rest[:1] or self.text.stop_ids}

    def _may_open(self, token: int) -> bool:
        previous = self.job.previous
        if self.out.token_ids or previous is None:
            return True
        return token not in self.text.stop_ids and previous.ends_before(self.text.piece((token,)))


def write_next(rows: list[StepRow], logits: Tensor, head: Head) -> None:
    """Give each row a token. Sampling and each scorer run once for the whole batch, on the device."""
    log_probs = logits.log_softmax(-1)
    broken = log_probs[:, 0].isnan().tolist()  # one NaN or +inf logit makes a whole row NaN
    if any(broken):
        log_probs = log_probs.nan_to_num(0.0)
    allowed = log_probs
    if any(row.job.grammar for row in rows):
        allowed = torch.stack([row.restrict(own) for row, own in zip(rows, log_probs, strict=True)])
    uniforms = [uniform(row.job.seed, len(row.out.token_ids)) for row in rows]
    picks = choose(allowed, [row.job.temperature for row in rows], [row.job.top_p for row in rows], uniforms)
    wrote = []
    for index, (row, pick) in enumerate(zip(rows, picks.tolist(), strict=True)):
        if broken[index]:
            row.fail("nan")
        elif row.take(pick, allowed[index]):
            wrote.append(index)
    scorers = list(dict.fromkeys(scorer for index in wrote for scorer in rows[index].job.scorers))
    values = {}
    if scorers:
        tokens = torch.tensor([row.ids[-1] for row in rows], device=logits.device)
        values = measure(scorers, logits, tokens, head)
    for index in wrote:
        rows[index].record({name: column[index] for name, column in values.items()})
