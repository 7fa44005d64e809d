"""Comparing typed replies field by field."""

from __future__ import annotations

import json
import math
from collections.abc import Hashable
from typing import Any

from demur.core.trajectory import Field, Step, Trajectory, last_attempt, standing_fault

SURE = 0.8
"""A field that the model gave a lower probability is doubtful."""
PROSE_WORDS = 7
"""Text of this many words can be right in many wordings, so it is not compared."""


def is_prose(field: Field) -> bool:
    return field.value.startswith('"') and len(json.loads(field.value).split()) >= PROSE_WORDS


def fields_of(t: Trajectory, tip: Step) -> dict[str, Field]:
    return {field.path: field for step in last_attempt(t.path(tip.id)) for field in step.fields}


def passed(t: Trajectory) -> list[Step]:
    """The tips of the whole replies that have no fault."""
    return [tip for tip in t.finished if tip.end == "stop" and not standing_fault(t.path(tip.id))]


class FieldVotes:
    """What some replies say of each field."""

    def __init__(self, t: Trajectory, tips: list[Step]) -> None:
        self._replies = {tip.id: fields_of(t, tip) for tip in tips}
        self._prose = {path for each in self._replies.values() for path in each if is_prose(each[path])}

    def compared(self, tip: Step) -> list[Field]:
        return [field for field in self._replies[tip.id].values() if field.path not in self._prose]

    def share(self, field: Field) -> float:
        """Of the replies, those that give the field this value."""
        others = [reply.get(field.path) for reply in self._replies.values()]
        return sum(other is not None and _vote(other) == _vote(field) for other in others) / len(others)

    def agreement(self, tip: Step) -> tuple[bool, int]:
        """How a reply ranks: first if most replies share each required field, then by fewest differences."""
        shares = [self.share(field) for field in self.compared(tip) if field.required]
        own = self._votes(self._replies[tip.id])
        differences = sum(len(own ^ self._votes(other)) for other in self._replies.values())
        return min(shares, default=1.0) > 0.5, -differences

    def doubtful(self, tip: Step) -> list[str]:
        return [field.path for field in self.compared(tip) if _unsure(field) or self.share(field) < 1]

    def risk(self, tip: Step) -> float | None:
        """One less the chance of drawing the same fields again. None if nothing was measured."""
        fields = self.compared(tip)
        if len(self._replies) == 1 and all(field.probability is None for field in fields):
            return None
        return 1 - math.prod(self._chance(field) for field in fields)

    def _chance(self, field: Field) -> float:
        if field.absent:
            return 0.0
        return self.share(field) if field.probability is None else field.probability

    def _votes(self, reply: dict[str, Field]) -> set[tuple[str, Hashable]]:
        return {(path, _vote(field)) for path, field in reply.items() if path not in self._prose}


def _unsure(field: Field) -> bool:
    return field.absent or (field.probability is not None and field.probability < SURE)


def _vote(field: Field) -> Hashable:
    """Case and spacing do not count, and 5 is 5.0."""
    value: Any = json.loads(field.value)
    if isinstance(value, str):
        return "text", " ".join(value.casefold().split())
    return value if type(value) in (int, float) else "".join(field.value.split())
