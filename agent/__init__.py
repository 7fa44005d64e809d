"""Demur: a reasoning agent that scores each step, goes back on doubtful ones, and can abstain.

Names are imported on first use, so that `import demur` and `demur --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from demur.errors import (
    DeadlineError,
    DemurError,
    InputError,
    LogWarning,
    ModelError,
    PolicyError,
    StoppedError,
)

if TYPE_CHECKING:
    from demur import answers, checks
    from demur.agent import Agent
    from demur.calibration.procedure import calibrate
    from demur.core.checks import Attempt, Check, Reject
    from demur.core.events import Draft, Result, Scores
    from demur.core.trajectory import Decision, Step, Trajectory
    from demur.datasets import load_problems
    from demur.runtime.log import load_trajectories
    from demur.tasks.task import Task

__all__ = [
    "Agent",
    "Attempt",
    "Check",
    "DeadlineError",
    "Decision",
    "DemurError",
    "Draft",
    "InputError",
    "LogWarning",
    "ModelError",
    "PolicyError",
    "Reject",
    "Result",
    "Scores",
    "Step",
    "StoppedError",
    "Task",
    "Trajectory",
    "answers",
    "calibrate",
    "checks",
    "load_problems",
    "load_trajectories",
]

_HOMES = {
    "Agent": "agent",
    "Attempt": "core.checks",
    "Check": "core.checks",
    "Decision": "core.trajectory",
    "Draft": "core.events",
    "Reject": "core.checks",
    "Result": "core.events",
    "Scores": "core.events",
    "Step": "core.trajectory",
    "Task": "tasks.task",
    "Trajectory": "core.trajectory",
    "calibrate": "calibration.procedure",
    "load_problems": "datasets",
    "load_trajectories": "runtime.log",
}

if not TYPE_CHECKING:  # a type checker should still reject a misspelt name

    def __getattr__(name: str) -> Any:
        if name in ("answers", "checks"):
            return import_module(f"demur.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'demur' has no attribute {name!r}")
        return getattr(import_module(f"demur.{_HOMES[name]}"), name)
