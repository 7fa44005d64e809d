"""A look at the problems before the model loads, so that a misread file costs seconds and not a run."""

from __future__ import annotations

import logging
import textwrap
import warnings
from collections.abc import Sequence

from demur.answers.choices import listed_options
from demur.datasets import Problem
from demur.datasets.columns import listed
from demur.datasets.loading import read_problem_set
from demur.experiments.data_checks import data_warnings
from demur.experiments.grading import Grader
from demur.experiments.sweep import Arm, Sweep
from demur.tasks.conversation import as_messages
from demur.tasks.task import Task
from demur.utils.escaping import spelt_out

logger = logging.getLogger(__name__)

_MAX_QUESTION = 1500  # characters
_MAX_REFERENCES = 300
_MAX_LINES = 40


def preview(sweep: Sweep, arms: Sequence[Arm]) -> None:
    """Log the first problem as it will be asked, and warn of whatever would spoil the grading."""
    grader = sweep.load_grader()
    with warnings.catch_warnings(action="ignore"):  # the run gives these when it reads the file
        problem_set = read_problem_set(sweep.data, sweep.columns(arms))
    problems = problem_set.problems[sweep.skip :][: sweep.limit]
    if not problems:
        return
    logger.info("%s", describe(problems[0], arms[0].loaded_task, grader))
    tasks = [arm.loaded_task for arm in arms]
    for message in data_warnings(problem_set, problems, tasks, by_grader=grader is not None):
        warnings.warn(f"{sweep.data}: {message}", stacklevel=2)


def describe(problem: Problem, task: Task, grader: Grader | None = None) -> str:
    asked = task.prompt(as_messages(problem.question))[-1]["content"]
    references = [_shown_reference(text, problem.question, asked) for text in problem.references]
    heading = "References (any is right)" if len(references) > 1 else "Reference"
    one_line = " ".join(" | ".join(references).split())
    lines = [
        f"The first problem (id {_shortened(problem.id, _MAX_REFERENCES)}), as it will be asked:",
        textwrap.indent(_shortened(asked.rstrip(), _MAX_QUESTION), "    "),
    ]
    if grader:
        lines.append(f"Graded by {grader.name}, whose row has {listed(problem.row)}")
    elif not problem.answerable:
        lines.append("It has no answer, so the right outcome is an abstention.")
    else:
        lines.append(f"{heading}: {_shortened(one_line, _MAX_REFERENCES) or 'none'}")
    return spelt_out("\n".join(lines))


def _shown_reference(reference: str, question: str, asked: str) -> str:
    """A letter with its option's text. Where the task moves the options, the text alone."""
    text = listed_options(question).get(reference)
    if not text:
        return reference
    return f"({reference}) {text}" if listed_options(asked).get(reference) == text else text


def _shortened(text: str, limit: int) -> str:
    """Without its middle, since a question's options come last."""
    if len(text) <= limit and text.count("\n") < _MAX_LINES:
        return text
    size = min(limit, len(text)) // 2
    start = "\n".join(text[:size].split("\n")[: _MAX_LINES // 2])
    end = "\n".join(text[-size:].split("\n")[-_MAX_LINES // 2 :])
    return f"{start} [… {len(text) - len(start) - len(end):,} characters left out …] {end}"
