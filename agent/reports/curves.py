"""Scaling curves: arms that are alike in all but one parameter."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from demur.errors import InputError
from demur.experiments.folder import arm_name
from demur.planning.settings import FIRST_RELEASE, Effort
from demur.reports.arms import Arm, qualified
from demur.utils.plugins import assignments, parse_reference

_EFFORTS = get_args(Effort)
_BUDGET = "budget"


@dataclass(frozen=True)
class Curve:
    name: str
    parameter: str | None
    """None for an arm that is joined to no other."""
    points: dict[Arm, str | None]
    """In the parameter's order, each with its label, such as `n=4`."""


@dataclass(frozen=True)
class _Setup:
    """All that an arm ran under."""

    policy: str
    """Without its parameters."""
    typed: dict[str, Any]
    """The parameters in the policy's name."""
    own: dict[str, Any]
    """All the policy's parameters, as far as the folder knows them."""
    values: dict[str, Any]
    """Those, the run's settings and the budget."""
    fixed: Hashable

    @classmethod
    def of(cls, arm: Arm) -> _Setup:
        manifest = arm.run.manifest
        policy, typed = split_policy(arm.policy)
        own = {name: value for name, value in typed.items() if name != "version"} | _frozen_parameters(arm)
        values = FIRST_RELEASE | manifest.settings | {_BUDGET: arm.budget or math.inf}
        if _BUDGET in own:  # a policy's own parameter of that name is another thing
            values["max_tokens"] = values[_BUDGET]
        model = (manifest.model, manifest.revision, manifest.dtype)
        version = typed.get("version", manifest.version_of(arm.policy))
        code = (manifest.policies.get(arm.policy), manifest.tasks.get(arm.task), manifest.grader)
        return cls(policy, typed, own, values | own, (policy, repr(version), arm.task, model, code))

    def apart_from(self, parameter: str) -> Hashable:
        return self.fixed, repr(sorted(item for item in self.values.items() if item[0] != parameter))


def find_curves(arms: Sequence[Arm]) -> dict[Arm, Curve]:
    """Each arm lies on one curve. In a grid the longest curves are taken, and of equals, the budget's."""
    setups = {arm: _Setup.of(arm) for arm in arms}
    curves: dict[Arm, Curve] = {}
    while len(curves) < len(arms):
        left = {arm: setup for arm, setup in setups.items() if arm not in curves}
        parameter, members = max(_candidates(left), key=lambda found: (len(found[1]), found[0] == _BUDGET))
        if len(members) == 1:
            return curves | {arm: Curve(arm.key, None, {arm: None}) for arm in left}
        name = _name(parameter, members, setups)
        taken = {curve.name for curve in curves.values()} | {arm.key for arm in arms}
        while name in taken:
            name += "′"
        labels = {arm: f"{parameter}={_shown(setups[arm].values[parameter])}" for arm in members}
        curves |= dict.fromkeys(members, Curve(name, parameter, dict(labels)))
    return curves


def split_policy(policy: str) -> tuple[str, dict[str, Any]]:
    """Its name, and the parameters typed after that."""
    reference = parse_reference(policy)
    name, _, parameters = policy.partition(":")
    if reference:
        name, parameters = f"{reference.path}:{reference.name}", reference.parameters
    try:
        return name, assignments(filter(str.strip, re.split("[,:]", parameters)), "parameter", "n=4")
    except InputError:
        return policy, {}


def _frozen_parameters(arm: Arm) -> dict[str, Any]:
    """With their defaults, so that a bare `majority` finds its place among `majority:n=4` and the rest."""
    frozen = arm.run.manifest.frozen.get(arm_name(arm.policy, arm.task, arm.budget))
    identity = frozen.fingerprint.setup.policy.identity if frozen else ""
    with suppress(SyntaxError, ValueError):
        call = ast.parse(identity[: identity.rfind(")") + 1], mode="eval").body
        if isinstance(call, ast.Call):
            return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    return {}


def _candidates(setups: dict[Arm, _Setup]) -> list[tuple[str, list[Arm]]]:
    """Each parameter with arms that differ in it alone, one for each value, in order."""
    found: dict[tuple[str, Hashable], dict[float, Arm]] = {}
    for arm, setup in setups.items():
        for parameter, value in setup.values.items():
            place = _place(parameter, value)
            if place is not None:
                found.setdefault((parameter, setup.apart_from(parameter)), {}).setdefault(place, arm)
    return [(parameter, [arms[place] for place in sorted(arms)]) for (parameter, _), arms in found.items()]


def _place(parameter: str, value: object) -> float | None:
    """None for a value that has no order, such as a signal's name."""
    if value in _EFFORTS:
        return _EFFORTS.index(value)
    if isinstance(value, bool) or parameter in FIRST_RELEASE:
        return None
    return value if isinstance(value, int | float) else None


def _name(parameter: str, members: list[Arm], setups: dict[Arm, _Setup]) -> str:
    """Like an arm's name, with all the parameter's values: `majority:n=1,2,4`."""
    first = members[0]
    setup = setups[first]
    values = ",".join(_shown(setups[arm].values[parameter]) for arm in members)
    common = first.qualifiers.items()
    qualifiers = {k: v for k, v in common if all(arm.qualifiers.get(k) == v for arm in members)}
    if len({arm.run for arm in members}) > 1:
        qualifiers |= _telling_settings(parameter, first, list(setups))
    if parameter in setup.own:
        typed = [f"{name}={value}" for name, value in setup.typed.items() if name != parameter]
        return qualified(f"{setup.policy}:{','.join([*typed, f'{parameter}={values}'])}", qualifiers)
    return qualified(first.policy, qualifiers if parameter == _BUDGET else qualifiers | {parameter: values})


def _telling_settings(parameter: str, arm: Arm, arms: list[Arm]) -> dict[str, str]:
    """What tells a curve through several folders from others, since no one folder's name can."""

    def facts(of: Arm) -> dict[str, Any]:
        return {"model": of.run.manifest.model, **of.run.manifest.settings}

    own = {name: value for name, value in facts(arm).items() if name != parameter}
    return {name: str(v) for name, v in own.items() if any(facts(other).get(name) != v for other in arms)}


def _shown(value: object) -> str:
    return "none" if value == math.inf else str(value)
