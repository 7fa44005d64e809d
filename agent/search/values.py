"""Where a typed reply's free reasoning ends, and its JSON begins."""

from __future__ import annotations

import re
from bisect import bisect
from dataclasses import replace
from itertools import accumulate

from demur import prompts
from demur.core.actions import ROOT
from demur.core.backend import ModelInfo
from demur.core.jobs import Decoded, Grammar
from demur.core.thinking import still_thinking
from demur.core.trajectory import Step, Trajectory, value_text
from demur.tasks.task import Task


class ValueWriter:
    """The model reasons or thinks freely, until it starts a line with the value or ends its reply.

    The value is then written under the grammar. With no grammar the whole reply is free.
    """

    def __init__(self, t: Trajectory, task: Task, info: ModelInfo, opens_thinking: bool) -> None:
        self.t = t
        output = task.typed
        self._reasons = task.reasoning or opens_thinking
        usable = info.constrains and (info.continues or not self._reasons)
        self._grammar = output.grammar if output and usable else None
        openers = "|".join(map(re.escape, ["```json", *(output.openers if output else "")]))
        self.opening = f"(?m)^(?:{openers})" if self._grammar else None
        """The pattern that ends free reasoning."""
        self._continues = info.continues
        self._leads: set[int] = set()

    def is_due(self, step: Step) -> bool:
        """Whether a step that is about to be drawn is part of the value."""
        if self._grammar is None:
            return False
        if step.origin == "reflect":
            return not self._continues
        if step.replaces is not None and self.t.steps[step.replaces].in_value:
            return True
        if step.parent is ROOT:
            return not self._reasons
        return step.parent in self._leads or self.t.steps[step.parent].in_value

    def cue(self, step: Step) -> str:
        """What must stand between the reasoning and the value."""
        if step.parent is ROOT or self.t.steps[step.parent].in_value:
            return ""
        return "" if self.t.steps[step.parent].text.endswith("\n") else prompts.render("value_cue")

    def grammar(self, step: Step) -> Grammar:
        assert self._grammar
        return replace(self._grammar, written=value_text([*self.t.path(step.parent), step]))

    def reasoning_in(self, decoded: Decoded, thinking: bool) -> Decoded | None:
        """If a free step ends the reasoning, what it wrote until then."""
        if self.opening is None:
            return None
        text = "".join(decoded.tokens)
        starts = (match.start() for match in re.finditer(self.opening, text))
        start = next((at for at in starts if not still_thinking(text[:at], thinking)), None)
        if start is not None:
            length = bisect(list(accumulate(map(len, decoded.tokens))), start)
        elif decoded.end == "stop" and not still_thinking(text, thinking):
            length = len(decoded.tokens) - (decoded.tokens[-1:] == [""])
        else:
            return None
        signals = {name: values[:length] for name, values in decoded.signals.items()}
        return Decoded(decoded.token_ids[:length], decoded.tokens[:length], signals)

    def lead_with(self, step: Step) -> None:
        """The value comes after this step."""
        self._leads.add(step.id)
