"""What a policy can ask for: moves that grow or prune the tree, and the two ways to end."""

from __future__ import annotations

import os
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Final

from demur.errors import InputError

if TYPE_CHECKING:
    from demur.tasks.task import Task

ROOT: Final = None
"""The tip of an empty trace, and the parent of every first step."""

_LOUDEST = 10


@dataclass(frozen=True)
class Way:
    """Another way to attempt the problem: under another prompt, with thinking, or by another model.

    Its branches vote with all the others, and are held to the same output, choices and checks.

    Args:
        name: What its steps are marked with, as `step.way`.
        task: Gives the prompt, and reads the answer: a `Task`, a TOML file or a built-in name. Default: the
            agent's.
        thinking: Whether the model thinks first. Default: as the agent does.
        model: Another model, by name or URL, such as `t.stronger_model`. If it fails, the attempt ends empty
            and the result has a note.
        instructions: Added to the task's. A built-in task's examples are left out, as they would outweigh it.
        noise: Noise on the embeddings of the question, against their own size. It needs `t.takes_noise`.
        early_exit: Whether a thought is left once its answer is steady. Default: as the agent does.

    Example:
        >>> Continue(ROOT, way=Way("algebra", Task("Name the unknown, and solve for it.", extract="number")))
    """

    name: str
    task: Task | str | os.PathLike[str] | None = None
    thinking: bool | None = None
    model: str | None = None
    _: KW_ONLY
    instructions: str = ""
    noise: float = 0.0
    early_exit: bool | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise InputError("A way's first argument is its name, as in Way('slow', thinking=True).")
        if not isinstance(self.thinking, bool | None):
            raise InputError(f"The way {self.name!r}: thinking is True, False or None.")
        if not (isinstance(self.model, str | None) and isinstance(self.instructions, str)):
            raise InputError(f"The way {self.name!r}: model and instructions are text.")
        if not (isinstance(self.noise, int | float) and 0 <= self.noise <= _LOUDEST):
            raise InputError(f"The way {self.name!r}: noise is from 0 to {_LOUDEST}, as in noise=0.5.")


@dataclass(frozen=True)
class Continue:
    """Draw next steps. From `ROOT` that starts a fresh trace, and from an inner step it makes a fork.

    Args:
        tip: The id of the step to go on from, or `ROOT`.
        n: How many independent steps to draw.
        temperature: 0 is greedy. Default: the agent's, and for an aside 0.
        reason: Why, for the log and the screen.
        preface: Text written into the reply just before each step.
        hint: Only the model sees the preface: it is left out of the result's text.
        retry: With `ROOT`, the tip of a failed reply. The model is shown it and what was wrong with it, as
            earlier turns.
        way: With `ROOT`, the `Way` of the new attempt, which its later steps keep. With `aside`, the way
            whose task the question is asked under.
        conclude: If the branch is in a thought, close it and go on to the answer.
        aside: A side question about the branch, finished or not. The branch stays as it is, and the whole
            reply is in `t.asides(tip)` in the next round.

    Example:
        >>> [Continue(tip.id) for tip in t.open] or [Continue(ROOT, n=4)]
    """

    tip: int | None
    n: int = 1
    temperature: float | None = None
    _: KW_ONLY
    reason: str = ""
    preface: str = ""
    hint: bool = False
    retry: int | None = None
    way: Way | None = None
    conclude: bool = False
    aside: str | None = None


@dataclass(frozen=True)
class Backtrack:
    """Take steps back, and draw alternatives unlike those rejected. A finished branch stays a candidate.

    Args:
        tip: The id of the branch's last step.
        step: The id of the first step to take back.
        n: How many alternatives to draw.
        reason: Why, for the log and the screen.
        preface: Text written into the reply just before each alternative.
        temperature: 0 is greedy. Default: the agent's.
        hint: Only the model sees the preface: it is left out of the result's text.
        mend: Start each alternative with the step's `rewrite` or a check's fix, in place of a preface.
        token: Keep the step's tokens before this place, and here rule out each that a branch has tried.

    Example:
        >>> Backtrack(tip.id, max(t.path(tip.id), key=lambda step: step.risk).id)
    """

    tip: int
    step: int
    n: int = 1
    _: KW_ONLY
    reason: str = ""
    preface: str = ""
    temperature: float | None = None
    hint: bool = False
    mend: bool = False
    token: int | None = None


@dataclass(frozen=True)
class Reflect:
    """Have the model check its work and redo it. The result's text starts where it does so.

    Args:
        tip: The id of the branch's last step.
        step: The id of a step to show it. Default: the whole answer.
        reason: Why, for the log and the screen.

    Example:
        >>> Reflect(t.finished[0].id)
    """

    tip: int
    step: int | None = None
    _: KW_ONLY
    reason: str = ""


@dataclass(frozen=True)
class Drop:
    """Give a branch up: it neither grows nor votes.

    Args:
        tip: The id of the branch's last step.
        reason: Why, for the log and the screen.

    Example:
        >>> [Drop(tip.id, reason="too risky") for tip in t.open if tip.risk > 0.8]
    """

    tip: int
    _: KW_ONLY
    reason: str = ""


@dataclass(frozen=True)
class Answer:
    """End with a finished branch. One that was cut off, or that has a fault, becomes an abstention.

    Args:
        tip: The id of the branch's last step.
        reason: The result's code.

    Example:
        >>> Answer(t.finished[0].id, reason="first-try")
    """

    tip: int
    _: KW_ONLY
    reason: str = ""


@dataclass(frozen=True)
class Abstain:
    """End with no answer.

    Args:
        best_guess: The likeliest answer, if there is one.
        reason: The result's code.

    Example:
        >>> Abstain(t.finished[0].answer, reason="disagreement")
    """

    best_guess: str | None = None
    _: KW_ONLY
    reason: str = "low-confidence"


Move = Continue | Backtrack | Reflect | Drop
Verdict = Answer | Abstain
