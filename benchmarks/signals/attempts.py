"""The attempts of a run, each as series with a number for every token."""

from collections.abc import Sequence
from dataclasses import dataclass

import jobs
import numpy as np
from labelled import texts_of

from demur import Step, Trajectory
from demur.core.steadiness import steady_answer
from demur.policies.deliberation import THINKING

FROM_TOKENS = (
    "entropy",
    "committal",
    "nll",
    "self-certainty",
    "top-entropy",
    "top-confidence",
    "logit-margin",
)
FROM_TEXT = ("arithmetic", "grounding")
ON_ANSWER = ("answer-entropy", "answer-committal")

Series = dict[str, np.ndarray]


@dataclass
class Attempt:
    series: Series
    wrong: bool
    """One with no answer is wrong too."""

    @property
    def length(self) -> int:
        return len(self.series["entropy"])


def first_attempt(t: Trajectory) -> Attempt | None:
    """None if the policy gave it up before its end."""
    tip = next(tip for tip in t.tips if t.path(tip.id)[0].id == 0)
    if tip.end is None:
        return None
    return Attempt(_series(t.path(tip.id)), tip.id not in t.trial.right_tips)


def thought(t: Trajectory) -> Attempt | None:
    """The tokens of the thought alone. One that was left with no reply has the answer that it bore out."""
    tip = next((tip for tip in t.tips if tip.way == THINKING), None)
    if tip is None:
        return None
    path = t.path(tip.id)
    answer = tip.answer or steady_answer(path)
    right = any(t.steps[number].answer == answer for number in t.trial.right_tips)
    return Attempt(_series([step for step in path if step.thinking]), not right)


def answer_channel(scored: jobs.Scored, t: Trajectory) -> Series:
    """Of a greedy trace, which the model reads again."""
    both = f"{jobs.HERE}/both_answer_signals.py:Both"
    steps = scored.steps(t.trial.problem, t.question, [both], steps=texts_of(t), answer=t.best_guess)
    return {name: np.array(jobs.series(steps, name)) for name in ON_ANSWER}


def _series(path: Sequence[Step]) -> Series:
    """Those that the run has. A signal of the text is known at its step's last token."""
    found = {name: np.array(jobs.series(path, name)) for name in FROM_TOKENS if name in path[0].token_signals}
    for name in FROM_TEXT:
        if name in path[0].signals:
            padded = [np.append(np.zeros(len(step.token_ids) - 1), step.signals[name]) for step in path]
            found[name] = np.concatenate(padded)
    return found | {"entropy on digits": found["entropy"] * jobs.has_digit(path)}
