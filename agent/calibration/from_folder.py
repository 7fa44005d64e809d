"""Calibrating a finished run, with no model: the policy that ran, with the step risk that steered it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from demur.calibration.splits import Row
from demur.calibration.steering import Steering
from demur.core.trajectory import Trajectory, Trial
from demur.errors import InputError
from demur.experiments import identity
from demur.experiments.folder import Frozen, Manifest, arm_name, read_manifest
from demur.experiments.sweep import Sweep
from demur.planning.plan import make_plan
from demur.risk.calibration import NONE
from demur.runtime.log import read_trajectories

_CHOOSERS = {"policy": "policy", "task": "task", "max_tokens": "budget", "seed": "seed"}


class FromFolder:
    wants_step_risk = False

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        self.from_rows: list[Literal["choices", "examples"]] = []
        self.shown: list[str] = []
        """The questions of the task's examples, once an arm is chosen."""
        self.manifest = read_manifest(path)
        self.chosen = {_CHOOSERS[name]: value for name, value in settings.items() if name in _CHOOSERS}
        ran = {**self.manifest.settings, "model": self.manifest.model, "dtype": self.manifest.dtype}
        for name, value in settings.items():
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            if name not in _CHOOSERS and ran.get(name) != value:
                raise InputError(
                    f"{path} is calibrated as it ran, so {name} cannot be set to {value!r}. Leave it out, or "
                    "give the problems as DATA, with --replay for this folder."
                )
        every = [(t, t.trial) for t in read_trajectories(path) if t.trial and t.error is None]
        self.found = [(t, trial) for t, trial in every if self.chosen.items() <= vars(trial).items()]
        if not self.found:
            held = ", ".join(sorted({_arm(trial) for _, trial in every})) or "nothing yet"
            raise InputError(
                f"{path} has no such finished problems. It holds: {held}. Choose one, or run it."
            )
        self._keep(self.found)

    def prepare(self, *, refit: bool) -> Steering:
        """Settle on one arm; for plain rollouts, on one task. Gives what steered the arm."""
        if refit:
            tasks = {trial.task for _, trial in self.found}
            self._one_of(tasks, "--task")
            trial = max(self.found, key=lambda pair: len(pair[0].settings.get("scorers", ())))[1]
        else:
            trial = self._narrow()
        frozen = self.manifest.frozen.get(_arm(trial)) or _reconstructed(self.path, self.manifest, trial)
        self.fingerprint = frozen.fingerprint
        self.same = frozen.fingerprint.setup.task.task().same
        self.shown = [question for question, _ in frozen.fingerprint.setup.task.examples]
        steering = self.manifest.calibrations.get(frozen.calibration or "")
        if refit or steering is None:
            return Steering()
        if steering.certificate:
            raise InputError(
                f"{self.path} ran under a threshold, which hides what the policy would have answered. Give "
                "the problems as DATA, with that --calibration, and --replay for this folder."
            )
        return Steering.of(steering)

    def rollouts(self, ids: Sequence[str]) -> list[Trajectory]:
        wanted = set(ids)
        return [t for t, trial in self.found if trial.problem in wanted]

    def solved(self, ids: Sequence[str], steering: Steering, stage: str) -> list[Trajectory]:
        done = {trial.problem: t for t, trial in self.found}
        return [done[name] for name in ids]

    def _narrow(self) -> Trial:
        found = self.found
        if "policy" not in self.chosen:
            found = [pair for pair in found if pair[1].policy == "self-correct"] or found
        self._one_of({_arm(trial) for _, trial in found}, "--policy, --task or --max-tokens")
        seeds = {trial.seed for _, trial in found}
        if len(seeds) > 1:
            warnings.warn(
                f"Each problem is repeated under {len(seeds)} seeds, and counts once: seed {min(seeds)} is "
                "used. For more evidence, add different questions.",
                stacklevel=2,
            )
        self._keep([pair for pair in found if pair[1].seed == min(seeds)])
        missing = len(self.manifest.rows) - len(self.rows)
        if missing:
            warnings.warn(
                f"{missing} of the run's problems have no result under this policy. If it was stopped, "
                "finish it first: the quick problems end first, and are not a fair sample.",
                stacklevel=2,
            )
        return self.found[0][1]

    def _keep(self, found: list[tuple[Trajectory, Trial]]) -> None:
        self.found = found
        rows = {}
        for t, trial in found:
            number = self.manifest.numbers.get(trial.problem)
            rows[trial.problem] = Row(trial.problem, number, t.question, trial.correct is not None)
        self.rows = sorted(rows.values(), key=lambda row: (row.number or 0, row.id))

    def _one_of(self, names: set[str], flags: str) -> None:
        if len(names) > 1:
            raise InputError(f"{self.path} holds {'; '.join(sorted(names))}. Choose one with {flags}.")


def _arm(trial: Trial) -> str:
    return arm_name(trial.policy, trial.task, trial.budget)


def _reconstructed(path: Path, manifest: Manifest, trial: Trial) -> Frozen:
    """A run that has no fingerprints was steered by the unfitted rule, and names its policy and task."""
    if manifest.backend is None:
        raise InputError(f"{path} does not say how its model ran. Run its command again, which adds that.")
    settings = {"scorers" if name == "signals" else name: value for name, value in manifest.settings.items()}
    flags = {"policy": trial.policy, "task": trial.task, "max_tokens": trial.budget, "calibration": NONE}
    (arm,) = Sweep.make("", settings | flags | {"replay": path}).arms()
    now = identity.describe("", [], [arm])
    for kind, name in (("policies", trial.policy), ("tasks", trial.task)):
        if now[kind][name] != getattr(manifest, kind).get(name):
            raise InputError(f"{name} was edited after {path} ran. Put it back, or run it again.")
    return Frozen(fingerprint=make_plan(arm.spec(), manifest.backend).fingerprint, calibration=None)
