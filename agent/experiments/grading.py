"""Grading a trajectory: against its problem's references, or by the user's grader."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from demur.answers.choices import listed_options
from demur.answers.claims import agree
from demur.core.checks import CannotCheck
from demur.core.events import Result
from demur.core.trajectory import Step, Trajectory, reply_of, value_text
from demur.datasets import Problem
from demur.datasets.choices import joint_letters
from demur.errors import DemurError, InputError
from demur.policies.recall import Recall
from demur.tasks.named_parts import find_function, loaded
from demur.tasks.task import Task
from demur.tasks.user_code import Locate, UserCode, code_of
from demur.utils.plugins import describe

FAULT = "Cannot grade"
"""How the error of a trajectory starts that was finished, and then met a fault in the user's code."""
UNGRADABLE = "The grader could not check some replies, which count as wrong."

_ACCIDENTS = ("budget", "loop", "refusal")
"""Abstentions that say nothing of the question."""


class GradingError(DemurError):
    """A fault in the user's grader, or in the task's `equivalent`."""


@dataclass(frozen=True)
class Grader:
    fn: Callable[[Mapping[str, Any], Result], bool]
    name: str
    code: str
    in_file: bool
    """Otherwise it was given as an object, and may have changed in ways that `code` does not show."""

    @classmethod
    def load(cls, given: Any, locate: Locate = str) -> Grader:
        found = find_function(given, "grader", locate)
        fn = loaded(found)
        if not callable(fn):
            raise InputError(f"Cannot read the grader {given!r:.60}. Give a function, as file.py:name.")
        in_file = isinstance(found, UserCode)
        name = found.name if in_file else getattr(fn, "__name__", type(fn).__name__)
        if inspect.iscoroutinefunction(fn) or not _takes_two(fn):
            raise InputError(f"The grader {name} must be a plain function of two arguments: row and result.")
        return cls(fn, name, code_of(found), in_file)

    def accepts(self, row: Mapping[str, Any], result: Result) -> bool:
        try:
            verdict: Any = self.fn(copy.deepcopy(row), result)
        except CannotCheck:
            raise
        except (Exception, SystemExit) as error:
            raise GradingError(f"{FAULT}: the grader {self.name} raised {describe(error)}.") from error
        if type(verdict).__name__ not in ("bool", "bool_"):  # NumPy has its own
            raise GradingError(
                f"{FAULT}: the grader {self.name} returned {verdict!r:.60}, not True or False."
            )
        return bool(verdict)


def grade(t: Trajectory, problem: Problem, task: Task, grader: Grader | None) -> None:
    """Say in its trial whether the best guess is right, and which branches are. Raises `GradingError`."""
    if grader:
        _by_grader(t, problem, task, grader)
    elif problem.references:
        _by_references(t, problem, task)
    elif not problem.answerable:
        assert t.trial
        t.trial.answerable = False
        t.trial.correct = t.status == "abstained" and t.reason not in _ACCIDENTS


def _by_references(t: Trajectory, problem: Problem, task: Task) -> None:
    """A recalled fact is compared as the policy compares its short answers, so a surname will do."""
    assert t.trial
    answers = {t.best_guess, *(step.answer for step in t.steps)}
    right = {answer for answer in answers if answer is not None and _is_right(answer, problem, task)}
    if t.best_guess and Recall.of(t) and any(agree(t.best_guess, r, t.question) for r in problem.references):
        right.add(t.best_guess)
    t.trial.correct = t.best_guess in right
    t.trial.right_tips = [step.id for step in t.steps if step.answer in right]


def _is_right(answer: str, problem: Problem, task: Task) -> bool:
    try:
        if any(task.is_right(answer, reference, problem.question) for reference in problem.references):
            return True
    except Exception as error:
        raise GradingError(f"{FAULT}: comparing with the reference raised {describe(error)}.") from error
    return joint_letters(answer, listed_options(problem.question)) in problem.references


def _by_grader(t: Trajectory, problem: Problem, task: Task, grader: Grader) -> None:
    """Each different reply is graded once. Where it has no short answer, all of it is the best guess."""
    assert t.trial
    t.trial.correct = False
    if t.error:
        return
    whole = [tip for tip in t.tips if tip.end == "stop" and not (tip.answer is None and task.expects_answer)]
    verdicts: dict[str, bool] = {}
    right = []
    for tip in sorted(whole, key=lambda tip: tip.id != t.tip):
        result = _as_answered(t, tip, task)
        if result.text not in verdicts:
            verdicts[result.text] = _verdict(t, grader, problem, result)
        if verdicts[result.text]:
            right.append(tip.id)
        if tip.id == t.tip and t.best_guess is None:
            t.best_guess = result.text
    t.trial.correct = t.tip in right
    t.trial.right_tips = sorted(right)


def _verdict(t: Trajectory, grader: Grader, problem: Problem, result: Result) -> bool:
    try:
        return grader.accepts(problem.row, result)
    except CannotCheck:
        if UNGRADABLE not in t.notes:
            t.notes.append(UNGRADABLE)
        return False


def _as_answered(t: Trajectory, tip: Step, task: Task) -> Result:
    """The result as it would be had the agent given this reply."""
    path = t.path(tip.id)
    text = reply_of(path)
    value = None
    if task.typed:
        value = task.typed.validate(value_text(path) or text[slice(*task.typed.find(text))]).value
    elif task.labels and tip.answer:
        text = tip.answer
    result = Result("answered", tip.answer, tip.answer, text, None, None, None, t.usage, t, value)
    return replace(result, confidence=t.confidence) if tip.id == t.tip else result


def _takes_two(fn: Callable[..., Any]) -> bool:
    try:
        inspect.signature(fn).bind("row", "result")
    except (TypeError, ValueError):
        return False
    return True
