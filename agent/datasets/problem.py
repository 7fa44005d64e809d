"""One problem of a set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Problem:
    """A question to solve, and the answers to grade it by.

    Args:
        id: Unique in its set: the value of the id column, or else the row's number from 1.
        question: All that the model should see: any context, the question, and any options.
        answer: The short reference answer (a letter, for multiple choice), or None where there is none.
            A typed value is given as JSON.
        alternatives: Other answers that are right too.
        row: All of its columns as plain data, which is what a check or a grader is shown.
        answerable: False if the right outcome is an abstention. It then has no answer.

    Returns:
        A problem that cannot be changed. `demur.calibrate` takes a list of them in place of a file.

    Example:
        >>> Problem("1", "Which gas do leaves take in?", "carbon dioxide", ("CO2",)).references
        ('carbon dioxide', 'CO2')
    """

    id: str
    question: str
    answer: str | None
    alternatives: tuple[str, ...] = ()
    row: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    answerable: bool = True

    @property
    def is_labelled(self) -> bool:
        """Whether its right outcome is known."""
        return self.answer is not None or not self.answerable

    @property
    def references(self) -> tuple[str, ...]:
        """Every accepted answer, the main one first. Empty if the problem cannot be graded."""
        return () if self.answer is None else (self.answer, *self.alternatives)
