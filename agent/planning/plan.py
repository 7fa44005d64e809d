"""From a spec and a backend to the plan that runs, or a refusal before the first token."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from demur.core.backend import Backend, ModelInfo, reader_of
from demur.core.policy import traits_of
from demur.core.risk_rule import is_faulty, perturbation_scale, rule_reads, step_risk
from demur.core.scorer import signal_of
from demur.core.trajectory import Step
from demur.errors import InputError
from demur.planning.settings import Settings
from demur.planning.spec import Spec, refuse_mismatch
from demur.risk.calibration import shipped_step_risk
from demur.risk.drift import Watch
from demur.risk.fingerprint import Fingerprint, ModelPrint
from demur.risk.models import StepRisk
from demur.scorers.registry import check_model, check_support, find_scorers
from demur.utils.validation import checking

UNFITTED = (
    "No step risk is fitted for this model and task, so an unfitted rule steers. See `demur calibrate`."
)
LABELS_BY_VOTE = (
    "With no local copy of the model, labels are voted on and get no probabilities. See --scoring-model."
)
NO_THINKING_SWITCH = (
    "OpenAI's chat route has no common switch for thinking. Leave that setting out, and send the "
    "server's own field, as in --backend-option request.reasoning_effort=low."
)


@dataclass(frozen=True, kw_only=True)
class Plan(Spec):
    """A spec as it runs on one backend."""

    fingerprint: Fingerprint
    """It has the policy as asked for. With the backend, that fixes what runs."""
    notes: tuple[str, ...] = ()
    """Given with every result."""
    watch: Watch = field(default_factory=Watch, compare=False)

    def risk(self, path: list[Step]) -> float:
        """The risk of a branch's last step."""
        if is_faulty(path[-1]):
            return 1.0
        if self._fitted:
            return self._fitted.of(path)
        scale = perturbation_scale(self.fingerprint.model.model, self.settings.rule_version)
        return step_risk(path[-1].signals, scale)

    def measures(self, step: Step) -> bool:
        """Whether the step has any signal that bears on its risk."""
        return is_faulty(step) or (bool(step.signals) if self._fitted else rule_reads(step.signals))

    @property
    def _fitted(self) -> StepRisk | None:
        return self.calibration.step_risk if self.calibration else None

    def changed(self, values: Mapping[str, Any]) -> Plan:
        """With other `Settings`, for one problem. The policy stays as it was made."""
        with checking("Bad setting"):
            settings = Settings(**{**dict(self.settings), **values})
        plan = replace(self, settings=settings)
        plan.check_calibration()
        return plan

    def at_least(self, min_confidence: float) -> Plan:
        plan = replace(self, min_confidence=min_confidence)
        plan.check_calibration()
        return plan

    def noting(self, *notes: str) -> Plan:
        return replace(self, notes=tuple(dict.fromkeys(self.notes + notes)))


def make_plan(spec: Spec, backend: Backend | ModelInfo) -> Plan:
    """For a replay with no model, `backend` is what the recording says of it."""
    info = backend if isinstance(backend, ModelInfo) else backend.info
    spec, notes = _with_step_risk(spec, info)
    spec = _with_fitted_parameters(spec)
    fingerprint = Fingerprint(model=ModelPrint.of(info, spec.scorers), setup=spec.setup())
    plan = _with_fallback(Plan(**vars(spec), fingerprint=fingerprint).noting(*notes), info)
    note = traits_of(plan.policy).note
    if note:
        plan = plan.noting(note)
    if spec.weighs_labels and not spec.weighs_labels_on(info):
        plan = plan.noting(LABELS_BY_VOTE)
    if not info.continues:
        _check_whole_replies(plan, info)
    if plan.task.is_checked:
        plan = _for_checks(plan, info)
    check_support(plan.scorers, info)
    if not isinstance(backend, ModelInfo):
        check_model(plan.scorers, reader_of(backend))
    if not info.gives("logits") and any(scorer.name == "entropy" for scorer in plan.scorers):
        plan = plan.noting("Entropy is a lower bound here, from the top log-probs.")
    return plan


def _with_step_risk(spec: Spec, info: ModelInfo) -> tuple[Spec, list[str]]:
    """The user's calibration is checked against the model. Without one, its shipped step risk steers."""
    model = ModelPrint.of(info, spec.scorers)
    if spec.calibration:
        fitted = spec.calibration
        differences = fitted.fingerprint.model.differences(model, signals=fitted.confidence is not None)
        refuse_mismatch(differences, "Use its model as it was run, or calibrate this one.")
        return spec, fitted.notes
    if spec.binding or not spec.steers or spec.weighs_labels_on(info):
        return spec, []
    if spec.task.typed and not spec.task.reasoning:  # its fields' probabilities steer
        return spec, []
    shipped = None if spec.task.labels else shipped_step_risk(model, spec.settings.rule_version)
    if shipped is None:
        return spec, [UNFITTED] if traits_of(spec.policy).reads_risk else []
    have = {signal_of(scorer) for scorer in spec.scorers}
    extra = {name for name in shipped.fingerprint.setup.signals if name.partition(":")[0] not in have}
    always = spec.always | extra
    scorers = find_scorers(always | traits_of(spec.policy).signals)
    prints = sorted([*spec.signal_prints, *extra])
    return replace(spec, calibration=shipped, always=always, scorers=scorers, signal_prints=prints), []


def _with_fitted_parameters(spec: Spec) -> Spec:
    fitted = traits_of(spec.policy).fitted
    if not (
        fitted and spec.policy_print.built_in and spec.calibration and spec.calibration.policy_parameters
    ):
        return spec
    with checking("The calibration's policy parameters", "Calibrate again."):
        policy = fitted(spec.calibration.policy_parameters)
    return replace(spec, policy=policy, scorers=find_scorers(spec.always | traits_of(policy).signals))


def _with_fallback(plan: Plan, info: ModelInfo) -> Plan:
    """A built-in policy that was asked for by name may give way to a simpler one."""
    offer = traits_of(plan.policy).fallback
    fallback = offer(plan.policy_name, info) if offer and plan.policy_print.built_in else None
    if fallback is None:
        return plan
    scorers = find_scorers(plan.always | fallback.policy.signals)
    return replace(plan, policy=fallback.policy, policy_name=fallback.name, scorers=scorers).noting(
        fallback.note
    )


def _for_checks(plan: Plan, info: ModelInfo) -> Plan:
    """Where to go back, and how sure a field is, are read from the tokens' probabilities."""
    output = plan.task.typed
    on_fields = [check.name for check in plan.task.all_checks if check.on == "field"]
    if on_fields and not output:
        raise InputError(f"The check {on_fields[0]} reads fields, and there are none. Give an output too.")
    if info.gives("top-log-probs") and all(signal_of(scorer) != "nll" for scorer in plan.scorers):
        plan = replace(plan, scorers=[*plan.scorers, *find_scorers(["nll"])])
    if output and not info.constrains:
        return plan.noting(
            "This backend cannot hold a reply to a schema, so replies are validated and retried."
        )
    return plan.noting(output.note) if output and output.note else plan


def _check_whole_replies(plan: Plan, info: ModelInfo) -> None:
    if traits_of(plan.policy).stepwise:
        raise InputError(
            f"The policy {plan.policy_name} works step by step, and the server of {info.model} cannot "
            "continue a prefix. Use self-correct with no parameters, greedy, majority, adaptive-majority, "
            "best-of-n or always-reflect."
        )
    if plan.settings.thinking is not None:
        raise InputError(NO_THINKING_SWITCH)
