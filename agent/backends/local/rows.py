"""The state of one job while the engine works on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from demur.backends.local.sampling import choose_again
from demur.backends.local.text import Text
from demur.protocols import Decode, Decoded, Probe
from demur.seeds import uniform
from demur.step_rule import UNFINISHED_CHARACTER, Span

_REDRAWS = 32


class Row:
    """A sequence that the model must have read before the job can go on."""

    job: Decode | Probe

    def __init__(self, ids: Sequence[int], seen: int) -> None:
        self.ids = list(ids)
        self.seen = seen
        self.reprefilled = 0
        self.cursor: Any = None
        self.reached = 0
        self.planned = 0
        self.seconds = 0.0

    def note(self, planned: range) -> None:
        self.reprefilled += max(0, min(planned.stop, self.seen) - planned.start)
        self.reached, self.planned = planned.stop, len(planned)
        self.seen = max(self.seen, min(planned.stop, len(self.ids)))


class ProbeRow(Row):
    job: Probe

    def __init__(self, job: Probe, context: Sequence[int]) -> None:
        super().__init__(context, len(context))
        self.job = job
        self.waited = 0


class StepRow(Row):
    """A step being written, a token at a time."""

    job: Decode

    def __init__(self, job: Decode, text: Text) -> None:
        super().__init__(job.prefix, job.seen)
        self.job, self.text = job, text
        self.out = Decoded(signals={scorer.name: [] for scorer in job.scorers})
        self.draft: list[int] = []
        self.done = False
        self.written = ""
        self._held: tuple[int, ...] = ()  # the tokens of an unfinished character

    def uniforms(self) -> list[float]:
        """For the next token and each after a draft token. Fixed by the seed and the place in the step."""
        first = len(self.out.token_ids)
        return [uniform(self.job.seed, first + offset) for offset in range(len(self.draft) + 1)]

    def take(self, log_probs: Tensor, chosen: list[int | None]) -> list[int]:
        """Write the chosen tokens for as long as they follow the draft. None marks logits that are NaN."""
        taken: list[int] = []
        for offset, token in enumerate(chosen):
            if token is None:
                self.out.end, self.done = "nan", True
                break
            token = self._permitted(token, log_probs, offset)
            if not self._write(token):
                break
            taken.append(token)
            if self.done or self.draft[offset : offset + 1] != [token]:
                break
        return taken

    def _write(self, token: int) -> bool:
        """Add the token, unless the step ends before it."""
        out, stops = self.out, token in self.text.stop_ids
        if not stops and not self.job.options and self._span().ends_before(self.text.piece((token,))):
            self.done = True
            return False
        piece = "" if stops else self.text.piece((*self._held, token))
        unfinished = piece.endswith(UNFINISHED_CHARACTER)
        self._held = (*self._held, token) if unfinished else ()
        self.ids.append(token)
        out.token_ids.append(token)
        out.tokens.append("" if unfinished else piece)
        self.written += out.tokens[-1]
        if stops or (self.text.plain and self.written.endswith("\n\n") and self.written.strip()):
            out.end = "stop"
        elif len(out.token_ids) >= self.job.limit:
            out.end = "budget"
        self.done = out.end is not None
        return True

    def _span(self) -> Span:
        text = self.written + UNFINISHED_CHARACTER if self._held else self.written
        return Span(text, len(self.out.token_ids), self.job.thinking)

    def _permitted(self, token: int, log_probs: Tensor, offset: int) -> int:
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
            token = choose_again(log_probs[offset], job.temperature, job.top_p, u, among=among, but=refused)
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
