"""A step written under a grammar: one field of a JSON value."""

from __future__ import annotations

import re
from statistics import fmean

from torch import Tensor

from demur.backends.local.grammars import Grammars
from demur.backends.local.rows import StepRow
from demur.backends.local.text import Text
from demur.core.jobs import GRAMMAR_NLL, GRAMMAR_NULL, Decode
from demur.core.json_fields import ends_field
from demur.core.step_rule import LONG
from demur.core.trajectory import Ending

_IN_FRACTION = re.compile(r"\d\.\d*\Z")


class FieldRow(StepRow):
    """Tokens that the grammar forces are added at once, so the next pass reads them all together.

    They have no logits of their own. Their signals are the mean of the step's chosen tokens, so that a field
    is scored by what the model chose.
    """

    def __init__(self, job: Decode, text: Text, grammars: Grammars) -> None:
        super().__init__(job, text)
        assert job.grammar
        self._before = job.grammar.written
        self._matcher = grammars.matcher(job.grammar)
        self._refused_null = 0.0
        self._chosen: dict[int, dict[str, float]] = {}
        """The signals of the tokens that the model chose, by their place in the step."""
        for token in self._matcher.forced()[: max(0, job.limit - 1)]:
            if token not in text.stop_ids:
                self._add(token)

    def fail(self, end: Ending) -> None:
        self.out.end = end
        self._finish()

    def restrict(self, log_probs: Tensor) -> Tensor:
        allowed, self._refused_null = self._matcher.restrict(log_probs)
        return log_probs if self._matcher.broken else allowed

    def take(self, token: int, log_probs: Tensor) -> bool:
        if self._matcher.broken:
            self.fail("empty")
            return False
        other = self._permitted(token, log_probs)
        token = other if log_probs[other].isfinite() else token  # the grammar outranks a ban
        surprise = max(0.0, -float(log_probs[self._meaning_the_same(token)].logsumexp(0)))
        own = {GRAMMAR_NLL: surprise, GRAMMAR_NULL: self._refused_null}
        self._chosen[len(self.out.token_ids)] = own
        self._add(token)
        return True

    def record(self, values: dict[str, float]) -> None:
        self._chosen[len(self.out.token_ids) - 1] |= values
        forced = [] if self.done else self._matcher.forced()
        while forced and not self._at_end():
            self._add(forced.pop(0))
        if not self.done and self._matcher.complete:
            self._add(min(self.text.stop_ids))
        if self._at_end():
            self._finish()

    def _meaning_the_same(self, token: int) -> list[int]:
        """Zeros at the end of a fraction make no other value: 8.5 and 8.50 share their probability."""
        text = self._before + self.written
        if not (_IN_FRACTION.search(text[-32:]) and ends_field(f"{text},")):
            return [token]
        piece = self.text.piece((token,))
        digits = piece.rstrip("0") if piece.isdigit() else ""
        spellings = [digits + "0" * count for count in range(4)]
        if piece.isdigit() and not digits:
            spellings += [",", "}", "]", "},"]
        encoded = (self.text.encode(spelling) for spelling in spellings)
        return list({token, *(ids[0] for ids in encoded if len(ids) == 1)})

    def _add(self, token: int) -> None:
        if token not in self.text.stop_ids:
            self._matcher.consume(token)
        super()._add(token)

    def _ends_reply(self) -> bool:
        return False

    def _at_end(self) -> bool:
        if self.done or self._held:
            return self.done
        return len(self.out.token_ids) >= LONG or ends_field(self._before + self.written)

    def _finish(self) -> None:
        self.done = True
        chosen = self._chosen.values()
        names = [scorer.name for scorer in self.job.scorers]
        forced = {name: fmean([each[name] for each in chosen] or [0.0]) for name in names}
        forced |= {GRAMMAR_NLL: 0.0, GRAMMAR_NULL: 0.0}
        tokens = [self._chosen.get(place, forced) for place in range(len(self.out.token_ids))]
        self.out.signals = {name: [each[name] for each in tokens] for name in forced}
