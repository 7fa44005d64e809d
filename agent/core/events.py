"""What a solve reports: events while it runs, and the result at its end."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from demur.core.trajectory import Decision, Step, Trajectory, Usage


@dataclass(frozen=True)
class Draft:
    """The text so far of a step that is being written. It replaces the branch's earlier draft.

    Attributes:
        branch: The number of the branch that it grows on.
        text: All that the step says so far.
        value: With `output`, the branch's plain data so far. It is not validated, and may be taken back.
    """

    branch: int
    text: str
    value: Any = None


@dataclass(frozen=True)
class Result:
    """An answer or an abstention. Failures are raised, never returned.

    Attributes:
        status: Whether the agent stands behind a reply.
        answer: The short final answer; None when abstained, or when the reply has none.
        best_guess: The leading answer, given or not.
        text: What is said to the user: the kept reasoning, or the abstention in words.
        reason: A code for why it answered or abstained, such as `agreement` or `disagreement`.
        confidence: The probability that the best guess is right. None without a calibration.
        certificate: The calibration's bound on the error among answers, if it has one.
        usage: The tokens and seconds that it took.
        trajectory: The whole search.
        value: With `output`, the validated value, of which `answer` is the JSON. None unless answered.

    Example:
        >>> result = agent.solve("What is 17 * 3?")
        >>> result.answer if result.status == "answered" else f"unsure: {result.reason}"
        '51'
    """

    status: Literal["answered", "abstained"]
    answer: str | None
    best_guess: str | None
    text: str
    reason: str | None
    confidence: float | None
    certificate: dict[str, Any] | None
    usage: Usage
    trajectory: Trajectory = field(repr=False)
    value: Any = None

    @property
    def notes(self) -> list[str]:
        """What the user should know about how this result was reached."""
        return self.trajectory.notes

    @property
    def doubtful(self) -> list[str]:
        """What it is unsure of: paths such as `lines.2.price` with `output`, or sentences that give facts."""
        return self.trajectory.doubtful

    @property
    def failed_checks(self) -> list[str]:
        """After an abstention with the reason `check`, the checks' messages about the best guess."""
        return self.trajectory.failed_checks

    @property
    def risk(self) -> float | None:
        """Of the reply, from 0 to 1. It ranks replies, and is not a probability. None if not measured."""
        return self.trajectory.risk

    @property
    def probabilities(self) -> dict[str, float] | None:
        """With `choices`, the model's probability of each, the likeliest first. None if not weighed."""
        return self.trajectory.probabilities

    @classmethod
    def of(cls, t: Trajectory, value: Any = None) -> Result:
        assert t.status in ("answered", "abstained")
        stated = (t.answer, t.best_guess, t.text, t.reason, t.confidence, t.certificate)
        return cls(t.status, *stated, t.usage, t, value)


@dataclass(frozen=True)
class Scores:
    """Signals for reasoning that already exists.

    Attributes:
        prompt_ids: The prompt as the model read it.
        steps: The reasoning, with each step's signals and risk.
        most_doubtful: The place in `steps` of the step that the signals doubt most.
        usage: The tokens that the model read.
        notes: What the user should know about the values.
    """

    prompt_ids: list[int]
    steps: list[Step]
    most_doubtful: int
    usage: Usage
    notes: list[str]


Progress = Draft | Step | Decision


def in_words(move: Decision, t: Trajectory) -> str:
    """A backtrack, reflection or drop, as the user is told of it. A step is named by its first words."""
    if move.action == "drop" or move.step is None:
        what = "gave it up"
    elif move.step == move.tip:
        what = "took that back" if move.action == "backtrack" else "looked again at that"
    else:
        verb = "went back to" if move.action == "backtrack" else "looked again at"
        what = f"{verb} “{excerpt(t.steps[move.step].own_text)}”"
    return f"{what}: {move.reason}" if move.reason else what


def excerpt(text: str, longest: int = 40) -> str:
    """The start of a text, on one line, and cut between words where it has any."""
    line = " ".join(text.split())
    if len(line) <= longest:
        return line
    return (line[:longest].rpartition(" ")[0] or line[: longest - 1]) + "…"
