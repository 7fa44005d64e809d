"""Grading a run's finished trajectories again, so that a corrected grader has the last word on all."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from demur.core.trajectory import Trajectory
from demur.datasets import Problem
from demur.errors import LogWarning
from demur.experiments.folder import Key, RunFolder
from demur.experiments.grading import FAULT, Grader, GradingError, grade
from demur.runtime.log import log_files, read_trajectories, to_line, to_record
from demur.tasks.task import Task


def met_grading_fault(folder: RunFolder) -> bool:
    return bool(folder.failed) and any((t.error or "").startswith(FAULT) for t in _read(folder.path))


def regrade(
    folder: RunFolder, problems: Mapping[str, Problem], tasks: Mapping[str, Task], grader: Grader
) -> None:
    """A fault stops it before anything is written."""
    graded = {}
    for t in _read(folder.path):
        if t.trial and t.error is None:
            try:
                grade(t, problems[t.trial.problem], tasks[t.trial.task], grader)
            except GradingError as error:
                raise GradingError(
                    f"Problem {t.trial.problem}: {error} Correct it, and run the same command again."
                ) from error.__cause__
            graded[t.id] = t.trial
    for file in log_files(folder.path):
        trajectories = list(_read(file))
        for t in trajectories:
            t.trial = graded.get(t.id, t.trial)
        with folder.writing():
            folder.replace(file, (to_line(to_record(t)) for t in trajectories))
    for trial in graded.values():
        folder.done[Key(*(getattr(trial, name) for name in Key._fields))] = trial.correct


def _read(path: Path) -> Iterator[Trajectory]:
    with warnings.catch_warnings(action="ignore", category=LogWarning):  # a torn line is run again
        yield from read_trajectories(path)
