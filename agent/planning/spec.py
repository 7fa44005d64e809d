"""What the user asked for: the settings, checked, and the task, policy and scorers that they name."""

from __future__ import annotations

import os
from dataclasses import dataclass
from numbers import Real
from typing import Any

from demur.core.backend import ModelInfo
from demur.core.policy import Policy, traits_of
from demur.core.scorer import Scorer, Signal, Signals
from demur.errors import InputError
from demur.planning.settings import FIRST_RELEASE, Settings
from demur.policies.registry import load_policy, policy_file, policy_name
from demur.risk.calibration import Calibration, Given, load_calibration
from demur.risk.fingerprint import STEP_RULE, PolicyPrint, Setup, TaskPrint, signal_print
from demur.scorers.registry import as_signals, find_scorers, is_built_in, refuse_offline
from demur.tasks.loading import load_task
from demur.tasks.task import Task
from demur.utils.validation import checking


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Everything about a solve except the model and the question. Making one needs no model."""

    task: Task
    policy: Policy
    policy_name: str
    scorers: list[Scorer]
    always: frozenset[Signal]
    """Signals that the user asked for, which are computed whatever the policy wants."""
    settings: Settings
    policy_print: PolicyPrint
    signal_prints: list[str]
    """Those two as a fingerprint has them, taken when their files were read."""
    calibration: Calibration | None
    binding: bool
    """The user chose the calibration, or chose to have none. One that ships binds no setting."""
    min_confidence: float | None = None
    """It only withholds answers, so it is no part of a fingerprint."""

    @property
    def steers(self) -> bool:
        """A policy that names no signal takes no notice of risk."""
        return bool(traits_of(self.policy).signals)

    @property
    def weighs_labels(self) -> bool:
        return bool(self.task.labels) and traits_of(self.policy).weighs_labels

    def weighs_labels_on(self, info: ModelInfo) -> bool:
        """A server gives only its top few tokens, which need not include a label's."""
        return self.weighs_labels and info.gives("weights")

    @property
    def has_user_code(self) -> bool:
        """Opening the stronger model counts, since it too can take any time."""
        built_in = self.policy_print.built_in and all(map(is_built_in, self.scorers))
        return not built_in or self.task.has_code or self.settings.escalate_to is not None

    def setup(self) -> Setup:
        return Setup(
            task=TaskPrint.of(self.task),
            policy=self.policy_print,
            signals=self.signal_prints,
            settings=self.settings.model_dump(exclude={"seed"}),
            step_rule=STEP_RULE,
        )

    def describe(self) -> dict[str, Any]:
        """The settings as the log stores them."""
        names = [scorer.name for scorer in self.scorers]
        described = {"task": self.task.name, "policy": self.policy_name, "scorers": names}
        calibrated = {"calibration": self.calibration.digest} if self.calibration else {}
        least = {} if self.min_confidence is None else {"min_confidence": self.min_confidence}
        return described | self.settings.model_dump() | calibrated | least

    def check_calibration(self) -> None:
        """Refuse settings that differ from those that the user's calibration was made with, or need one."""
        if self.min_confidence is not None:
            _check_min_confidence(self.min_confidence, self.calibration)
        if self.calibration and self.binding:
            made = self.calibration.fingerprint.setup
            differences = made.differences(self.setup(), search=self.calibration.confidence is not None)
            refuse_mismatch(differences, "Use the calibration's settings, or calibrate again with these.")


def make_spec(
    task: Task | str | os.PathLike[str] | None = None,
    policy: Policy | str | None = None,
    scorers: Signals | None = None,
    calibration: Given | None = None,
    version: int | None = None,
    min_confidence: float | None = None,
    **values: Any,
) -> Spec:
    """Check everything, and raise `InputError` at the first fault.

    A value of None is unset: it comes from the calibration, if there is one, or else is the default.
    `version` is that of a built-in policy whose name gives none.
    """
    given = load_calibration(calibration)
    fitted = given if isinstance(given, Calibration) else None
    values = {name: value for name, value in values.items() if value is not None}
    always = as_signals(() if scorers is None else scorers)
    if fitted:
        made = fitted.fingerprint.setup
        bound = made.binding(search=fitted.confidence is not None)
        supplied = {name: value for name, value in bound.items() if name in made.settings}
        supplied.pop("escalate_to", None)  # no file may say where questions are sent
        values = FIRST_RELEASE | supplied | values
        always |= made.built_in_signals
    with checking("Bad setting"):
        settings = Settings(**values)
    policy = supplied_policy(fitted) if policy is None else policy
    loaded = load_policy(policy, settings.effort, version or _supplied_version(fitted, policy))
    found = find_scorers(always | traits_of(loaded).signals)
    refuse_offline(found)
    spec = Spec(
        task=supplied_task(fitted) if task is None else completed(load_task(task), fitted),
        policy=loaded,
        policy_name=policy_name(policy),
        scorers=found,
        always=always,
        settings=settings,
        policy_print=_print(policy, loaded),
        signal_prints=sorted(map(signal_print, always)),
        calibration=fitted,
        binding=given is not None,
        min_confidence=min_confidence,
    )
    spec.check_calibration()
    return spec


def completed(task: Task, calibration: Calibration | None) -> Task:
    return calibration.completed(task) if calibration else task


def _check_min_confidence(least: object, calibration: Calibration | None) -> None:
    if isinstance(least, bool) or not isinstance(least, Real) or not 0 <= float(least) <= 1:
        raise InputError(f"min_confidence is {least!r:.40}, and must be from 0 to 1: write 0.9 for 90%.")
    if calibration is None or calibration.confidence is None:
        raise InputError(
            "min_confidence needs a calibration that gives confidence: a model's own probabilities do not "
            "say how often it is right. Make one from 40 or more labelled rows, with `demur calibrate ROWS "
            "--task TASK --out mine.json`, and give it as --calibration (calibration= in Python)."
        )


def supplied_task(calibration: Calibration | None) -> Task:
    if calibration is None:
        return load_task("general")
    made = calibration.fingerprint.setup.task
    if made.functions:
        raise InputError(
            f"The calibration's task has Python code ({', '.join(made.functions)}). Pass that Task too, or "
            "give the same --task, --schema and --check."
        )
    return made.task()


def supplied_policy(calibration: Calibration | None) -> str:
    """Step risk alone is fitted on plain rollouts, and serves any policy."""
    if calibration is None or calibration.confidence is None:
        return "self-correct"
    made = calibration.fingerprint.setup.policy
    if not made.built_in or policy_file(made.name):
        raise InputError(f"The calibration was made with your own policy, {made.name}. Give that policy too.")
    return made.name


def _supplied_version(calibration: Calibration | None, policy: Policy | str) -> int | None:
    if calibration is None or calibration.confidence is None:
        return None
    made = calibration.fingerprint.setup.policy
    same = made.name.partition(":")[0] == policy_name(policy).partition(":")[0]
    return made.version if same else None


def refuse_mismatch(differences: list[str], remedy: str) -> None:
    if differences:
        raise InputError(f"The calibration does not match: {'; '.join(differences)}. {remedy}")


def _print(given: Policy | str, policy: Policy) -> PolicyPrint:
    file = policy_file(given) if isinstance(given, str) else None
    built_in = isinstance(given, str) and not file
    source = file.read_bytes() if file else None
    return PolicyPrint.of(policy, policy_name(given), built_in=built_in, source=source)
