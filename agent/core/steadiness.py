"""When a thought has found its answer."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from demur.core.trajectory import Step

READOUTS = 2
SURE = 0.9


def steady_answer(path: Sequence[Step]) -> str | None:
    """The provisional answer, if the newest step and the readout before it were sure of the same one."""
    if not path or path[-1].provisional is None:
        return None
    read = (step for step in reversed(path) if step.provisional_probability is not None)
    sure = [
        step.provisional for step in islice(read, READOUTS) if (step.provisional_probability or 0) >= SURE
    ]
    return path[-1].provisional if sure == [path[-1].provisional] * READOUTS else None


def has_concluded(path: Sequence[Step]) -> bool:
    """Its answer is steady, or the model has no more to think."""
    return steady_answer(path) is not None or any(step.unclosed for step in path[-1:])
