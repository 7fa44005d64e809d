"""The settings of a solve, checked, and the task, policy and scorers that they name."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from demur.confidence.drift import Watch
from demur.confidence.file import Calibration, Given, load_calibration, shipped_step_risk
from demur.confidence.fingerprint import (
    STEP_RULE,
    Fingerprint,
    ModelPrint,
    PolicyPrint,
    Setup,
    TaskPrint,
    signal_print,
)
from demur.errors import InputError
from demur.policies.registry import load_policy, policy_file, policy_name
from demur.protocols import ModelInfo, Policy, Scorer, signal_of
from demur.risk import step_risk
from demur.scorers import find_scorers, refuse_offline
from demur.task import Task, load_task
from demur.trajectory import Step
from demur.validation import checking

Effort = Literal["low", "medium", "high"]

UNFITTED = (
    "No step risk is fitted for this model and task, so an unfitted rule steers. See `demur calibrate`."
)


class Settings(BaseModel):
    """The numbers that shape a trajectory."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    effort: Effort = "medium"
    seed: int = 0
    temperature: float = Field(default=0.7, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    max_tokens: int = Field(2**16, ge=1)
    """All tokens generated for one problem."""
    max_branch_tokens: int = Field(default=1024, ge=1)
    """The tokens of one branch, its thinking aside."""
    thinking: bool | None = None
    thinking_budget: int = Field(default=2048, ge=1)


@dataclass(frozen=True)
class Plan:
    """Everything about a solve except the model and the question. Making one needs no model."""

    task: Task
    policy: Policy
    policy_name: str
    scorers: list[Scorer]
    always: frozenset[str]
    """Signals that the user asked for, which are computed whatever the policy wants."""
    settings: Settings
    policy_print: PolicyPrint
    signal_prints: list[str]
    """Those two as a fingerprint has them, taken when their files were read."""
    notes: tuple[str, ...] = ()
    """Given with every result."""
    calibration: Calibration | None = None
    binding: bool = False
    """The user chose the calibration, or chose to have none. One that ships binds no setting."""
    watch: Watch = field(default_factory=Watch, compare=False)

    def risk(self, path: list[Step]) -> float:
        """The risk of a branch's last step."""
        fitted = self.calibration and self.calibration.step_risk
        return fitted.of(path) if fitted else step_risk(path[-1].signals)

    @classmethod
    def make(
        cls,
        task: Task | str | os.PathLike[str] | None = None,
        policy: Policy | str | None = None,
        scorers: Iterable[str] | None = None,
        calibration: Given | None = None,
        **values: Any,
    ) -> Plan:
        """Check everything, and raise `InputError` at the first fault.

        A value of None is unset: it comes from the calibration, if there is one, or else is the default.
        """
        given = load_calibration(calibration)
        fitted = given if isinstance(given, Calibration) else None
        values = {name: value for name, value in values.items() if value is not None}
        asked = scorers.split(",") if isinstance(scorers, str) else scorers or ()
        always = frozenset(str(name).strip() for name in asked)
        if fitted:
            made, search = fitted.fingerprint.setup, fitted.confidence is not None
            values, always = made.binding(search=search) | values, always | made.built_in_signals
        with checking("Bad setting"):
            settings = Settings(**values)
        policy = supplied_policy(fitted) if policy is None else policy
        loaded = load_policy(policy, settings.effort)
        found = find_scorers(always | frozenset(getattr(loaded, "signals", ())))
        refuse_offline(found)
        task = supplied_task(fitted) if task is None else load_task(task)
        prints = _print(policy, loaded), sorted(map(signal_print, always))
        plan = cls(task, loaded, policy_name(policy), found, always, settings, *prints)
        if fitted:
            plan._check(fitted)
        return replace(plan, calibration=fitted, binding=given is not None)

    def on(self, info: ModelInfo) -> Plan:
        """The plan for one model: its calibration is checked, or the model's shipped step risk steers."""
        model = ModelPrint.of(info, self.scorers)
        if fitted := self.calibration:
            differences = fitted.fingerprint.model.differences(model, signals=fitted.confidence is not None)
            _refuse(differences, "Use its model as it was run, or calibrate this one.")
            return replace(self, notes=(*self.notes, *fitted.notes))
        if self.binding or not self.steers:
            return self
        if self.task.labels or not (shipped := shipped_step_risk(model)):
            return replace(self, notes=(*self.notes, UNFITTED))
        have = {signal_of(scorer) for scorer in self.scorers}
        extra = {name for name in shipped.fingerprint.setup.signals if name.partition(":")[0] not in have}
        scorers = find_scorers(self.always | extra | set(self.policy.signals))
        prints = sorted([*self.signal_prints, *extra])
        return replace(
            self, calibration=shipped, always=self.always | extra, scorers=scorers, signal_prints=prints
        )

    def changed(self, values: Mapping[str, Any]) -> Plan:
        """With other `Settings`, for one problem. The policy stays as it was made."""
        with checking("Bad setting"):
            plan = replace(self, settings=Settings(**{**dict(self.settings), **values}))
        if self.calibration and self.binding:
            plan._check(self.calibration)
        return plan

    @property
    def steers(self) -> bool:
        """A policy that names no signal takes no notice of risk."""
        return bool(getattr(self.policy, "signals", ()))

    def setup(self) -> Setup:
        return Setup(
            task=TaskPrint.of(self.task),
            policy=self.policy_print,
            signals=self.signal_prints,
            settings=self.settings.model_dump(exclude={"seed"}),
            step_rule=STEP_RULE,
        )

    def fingerprint(self, info: ModelInfo) -> Fingerprint:
        return Fingerprint(model=ModelPrint.of(info, self.scorers), setup=self.setup())

    def describe(self) -> dict[str, Any]:
        """The settings as the log stores them."""
        names = [scorer.name for scorer in self.scorers]
        described = {"task": self.task.name, "policy": self.policy_name, "scorers": names}
        calibrated = {"calibration": self.calibration.digest} if self.calibration else {}
        return described | dict(self.settings) | calibrated

    def _check(self, fitted: Calibration) -> None:
        differences = fitted.fingerprint.setup.differences(self.setup(), search=fitted.confidence is not None)
        _refuse(differences, "Use the calibration's settings, or calibrate again with these.")


def supplied_task(calibration: Calibration | None) -> Task:
    if calibration is None:
        return load_task("general")
    made = calibration.fingerprint.setup.task
    if made.functions:
        raise InputError(f"The calibration's task has Python code ({made.functions[0]}). Pass that Task too.")
    return made.task()


def supplied_policy(calibration: Calibration | None) -> str:
    """Step risk alone is fitted on plain rollouts, and serves any policy."""
    if calibration is None or calibration.confidence is None:
        return "self-correct"
    made = calibration.fingerprint.setup.policy
    if not made.built_in or policy_file(made.name):
        raise InputError(f"The calibration was made with your own policy, {made.name}. Give that policy too.")
    return made.name


def _print(given: Policy | str, policy: Policy) -> PolicyPrint:
    file = policy_file(given) if isinstance(given, str) else None
    built_in, source = isinstance(given, str) and not file, file.read_bytes() if file else None
    return PolicyPrint.of(policy, policy_name(given), built_in=built_in, source=source)


def _refuse(differences: list[str], remedy: str) -> None:
    if differences:
        raise InputError(f"The calibration does not match: {'; '.join(differences)}. {remedy}")
