"""The few numbers that a report keeps of each trajectory."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, get_args

from demur.core.trajectory import Step, Trajectory

Kind = Literal["right", "wrong", "ungraded", "abstained", "unanswered", "failed"]
"""The first three gave an answer. `abstained` withheld a best guess, and `unanswered` had none."""
KINDS: tuple[Kind, ...] = get_args(Kind)
GRADES = ("right", "wrong", "ungraded")
Flip = Literal["wrong_to_right", "right_to_wrong"]
FLIPS: tuple[Flip, ...] = get_args(Flip)


@dataclass(frozen=True, slots=True)
class Outcome:
    id: str
    kind: Kind
    correct: bool | None
    """Whether the best guess is right; None without a reference."""
    abstention: str | None
    """The reason, if it abstained."""
    any_right: bool | None
    samples: tuple[int, int] | None
    """How many branches there are and how many are right, if they are independent samples."""
    flip: Flip | None
    winning_action: str
    """The action that made the winning branch."""
    confidence: float | None
    vote_share: float | None
    generated_tokens: int
    total_tokens: int
    other_models: dict[str, int]
    """By name, how many of those tokens were another model's."""
    seconds: float
    tcb: float | None
    """The log δ of the reply behind the best guess."""
    prompt: int | None
    """A hash of the prompt's tokens, if the log has them."""
    size: int
    """The room that it takes in a page, counted in scored tokens."""

    @classmethod
    def of(cls, t: Trajectory) -> Outcome:
        finished = t.finished
        right = {step.id for step in right_tips(t)}
        correct = _correct(t)
        kind = _kind(t, correct)
        guessed = kind not in ("unanswered", "failed")
        first_right = finished[0].id in right if finished and kind != "failed" else None
        known = t.confidence is not None and math.isfinite(t.confidence)
        return cls(
            id=t.id,
            kind=kind,
            correct=correct,
            abstention=(t.reason or "no reason given") if t.status == "abstained" else None,
            any_right=None if correct is None else correct or (bool(right) and kind != "failed"),
            samples=(len(finished), len(right)) if _independent(t, finished) else None,
            flip=flip_between(first_right, correct),
            winning_action=_winning_action(t, finished),
            confidence=t.confidence if guessed and known else None,
            vote_share=_vote_share(t, finished) if guessed else None,
            generated_tokens=t.usage.generated_tokens,
            total_tokens=t.usage.total_tokens,
            other_models=t.usage.other_models,
            seconds=t.usage.seconds,
            tcb=_tcb(t) if guessed else None,
            prompt=hash(tuple(t.prompt_ids)) if t.prompt_ids else None,
            size=_size(t),
        )

    @property
    def answered(self) -> bool:
        return self.kind in GRADES

    @property
    def grade(self) -> str:
        """Of the best guess, whether it was given or withheld."""
        if self.correct is None:
            return "ungraded"
        return "right" if self.correct else "wrong"


def right_tips(t: Trajectory) -> list[Step]:
    """The reply to an aside can equal the reference, but is no answer to the problem."""
    right = set(t.trial.right_tips if t.trial else ())
    return [step for step in t.steps if step.id in right and not step.aside]


def flip_between(before: bool | None, after: bool | None) -> Flip | None:
    if before is None or after is None or before == after:
        return None
    return "wrong_to_right" if after else "right_to_wrong"


def _correct(t: Trajectory) -> bool | None:
    """A failure on a row with a reference is not right: crashing on hard rows must not raise accuracy."""
    if t.trial is None or (t.trial.reference is None and t.trial.correct is None):
        return None
    return bool(t.trial.correct) and t.status in ("answered", "abstained")


def _kind(t: Trajectory, correct: bool | None) -> Kind:
    if t.status not in ("answered", "abstained"):
        return "failed"
    if not _has_guess(t):
        return "unanswered"
    if t.status == "abstained":
        return "abstained"
    if correct is None:
        return "ungraded"
    return "right" if correct else "wrong"


def _has_guess(t: Trajectory) -> bool:
    """A whole reply stands for an answer where checks have passed it."""
    if t.best_guess is not None or t.tip is None:
        return t.best_guess is not None
    without_text = not t.messages  # such a log still says which branch was behind the guess
    return without_text or t.reason == "checked"


def _independent(t: Trajectory, finished: list[Step]) -> bool:
    """Sampled alike, all at the start, and left to finish without competing for the budget."""
    steps = [step for step in t.steps if not step.aside]
    roots = [step for step in steps if step.parent is None]
    parents = [step.parent for step in steps if step.parent is not None]
    return (
        t.status in ("answered", "abstained")
        and t.tokens_left > 0
        and len(finished) == len(roots) > 0
        and len(parents) == len(set(parents))
        and all(step.round == 0 and step.way == roots[0].way for step in roots)
        and all(s.origin == "continue" and s.temperature == roots[0].temperature > 0 for s in steps)
    )


def _winning_action(t: Trajectory, finished: list[Step]) -> str:
    """The last backtrack or reflection since the winner left the first finished branch, if any."""
    if t.tip is None or not 0 <= t.tip < len(t.steps):
        return "abstain" if t.status == "abstained" else "none"
    shared = {step.id for step in t.path(finished[0].id)} if finished else set()
    own = [step for step in t.path(t.tip) if step.id not in shared] or t.path(t.tip)
    return next((step.origin for step in reversed(own) if step.origin != "continue"), "continue")


def _tcb(t: Trajectory) -> float | None:
    """The mean over the reply's tokens. A reply that is only a label is decided at its first."""
    if t.tip is None or not 0 <= t.tip < len(t.steps):
        return None
    path = t.path(t.tip)
    values = [value for step in path for value in step.token_signals.get("tcb", ())]
    said = (path[0].text.strip().casefold(), t.text.casefold())
    if len(path) == 1 and (len(values) <= 2 or (t.best_guess or "").casefold() in filter(None, said)):
        values = values[:1]
    return fmean(values) if values and all(map(math.isfinite, values)) else None


def _vote_share(t: Trajectory, finished: list[Step]) -> float | None:
    if t.best_guess is None or not finished:
        return None
    return sum(tip.answer == t.best_guess for tip in finished) / len(finished)


def _size(t: Trajectory) -> int:
    lengths = [max([len(step.tokens), *map(len, step.token_signals.values())]) for step in t.steps]
    return len(t.prompt_ids) // 4 + sum(10 + length for length in lengths)
