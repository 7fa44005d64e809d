"""The parts of a task that labelled rows can supply: its choices, and its examples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from demur.calibration.splits import question_hash
from demur.datasets import Problem
from demur.errors import InputError
from demur.experiments.sweep import Arm
from demur.tasks.recipe import Recipe
from demur.tasks.task import BUILT_IN, Task

MOST_LABELS = 1000
LONGEST_LABEL = 100  # characters

_NOT_LABELS = "Name the column of labels with --answer-column, or leave out --labels."


def with_labels(arm: Arm, problems: Sequence[Problem]) -> Arm:
    """The answers that its task's choices lack are added to them."""
    task = arm.loaded_task
    if task.typed:
        raise InputError("--labels makes the answer one of a list, so it cannot have a schema. Give one.")
    own = list(task.choices or ())
    known = set(map(_key, own))
    choices = own + [label for label in _labels_in(problems) if _key(label) not in known]
    if not 2 <= len(choices) <= MOST_LABELS:
        raise InputError(
            f"The data has {len(choices):,} different labels, and it takes from 2 to {MOST_LABELS:,}. "
            f"{_NOT_LABELS}"
        )
    if task.name.partition("@")[0] in BUILT_IN and not own:  # its wording asks for working
        return _changed(arm, choices=choices, instructions="", examples=(), extract=None)
    return _changed(arm, choices=choices)


def with_examples(arm: Arm, problems: Sequence[Problem], count: int) -> Arm:
    """No label gets a further example while another has fewer. They are shown in no order of label."""
    task = arm.loaded_task
    if not task.labels:
        raise InputError(
            "--examples shows the model rows with their bare labels. Give --labels, or a task that has "
            "choices and no reasoning."
        )
    shown = Counter(reply for _, reply in task.examples)
    turns: list[tuple[int, int, tuple[str, str]]] = []
    for problem in sorted(problems, key=lambda problem: question_hash(problem.question)):
        label = _label_of(problem, task)
        if label is not None:
            turns.append((shown[label], len(turns), (problem.question, label)))
            shown[label] += 1
    if len(turns) < count:
        raise InputError(
            f"--examples is {count:,}, and {len(turns):,} of the rows to fit on have one of the task's "
            "labels. Lower it, or add rows."
        )
    chosen = sorted(sorted(turns)[:count], key=lambda turn: turn[1])
    return _changed(arm, examples=[*task.examples, *(pair for *_, pair in chosen)])


def look_like_labels(problems: Sequence[Problem]) -> bool:
    """Words that come again and again. Numbers and options' letters do that too, and are no labels."""
    answers = [problem.answer for problem in problems if problem.answer]
    words = all(sum(map(str.isalpha, answer)) > 1 and len(answer) <= LONGEST_LABEL for answer in answers)
    return words and 2 <= len(set(answers)) <= len(answers) / 3


def _labels_in(problems: Sequence[Problem]) -> list[str]:
    """Each under its commonest spelling, and sorted, so that the order of the rows changes no prompt."""
    counts = Counter(answer.strip() for problem in problems for answer in problem.references)
    labels: dict[str, str] = {}
    for label in sorted(filter(None, counts), key=lambda label: (-counts[label], label)):
        if len(label) > LONGEST_LABEL or "\n" in label:
            raise InputError(
                f"The answer {label[:40]!r}… is no label: one has a single line of at most {LONGEST_LABEL} "
                f"characters. {_NOT_LABELS}"
            )
        labels.setdefault(_key(label), label)
    return [labels[key] for key in sorted(labels)]


def _label_of(problem: Problem, task: Task) -> str | None:
    if problem.answer is None:
        return None
    exact = (label for label in task.labels if _key(label) == _key(problem.answer))
    graded = (label for label in task.labels if task.is_right(label, problem.answer, problem.question))
    return next(exact, None) or next(graded, None)


def _key(label: str) -> str:
    return label.strip().casefold()


def _changed(arm: Arm, **fields: Any) -> Arm:
    """Through its recipe, from which a worker makes the task again."""
    recipe = arm.recipe or Recipe(arm.loaded_task)
    base = replace(recipe.base, **fields) if isinstance(recipe.base, Task) else {**recipe.base, **fields}
    recipe = replace(recipe, base=base)
    return replace(arm, loaded_task=recipe.task(), recipe=recipe)
