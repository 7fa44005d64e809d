"""Finding a policy by name, or in a user's file, and giving it its parameters."""

from __future__ import annotations

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from demur.core.policy import Policy
from demur.core.scorer import Signal
from demur.errors import InputError
from demur.utils.plugins import assignments, describe, parse_reference
from demur.utils.validation import complaints

BUILT_IN = {
    "self-correct": "SelfCorrect",
    "greedy": "Greedy",
    "majority": "Majority",
    "adaptive-majority": "AdaptiveMajority",
    "best-of-n": "BestOfN",
    "beam": "Beam",
    "particle-filter": "ParticleFilter",
    "mcts": "Mcts",
    "deepconf": "DeepConf",
    "early-stop": "EarlyStop",
    "always-reflect": "AlwaysReflect",
    "resample": "Resample",
    "retry": "Retry",
    "random-backtrack": "RandomBacktrack",
    "record": "Record",
}

FROZEN = {("self-correct", 1): "self_correct_v1", ("random-backtrack", 1): "self_correct_v1"}
"""The modules that hold earlier versions. A built-in policy that changes its behaviour gets a new one."""


def policy_name(policy: Policy | str) -> str:
    return policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)


def policy_file(spec: str) -> Path | None:
    """The file that `file.py:Name` names."""
    reference = parse_reference(spec)
    return reference.path if reference else None


def load_policy(policy: Policy | str, effort: str, version: int | None = None) -> Policy:
    """From `name`, `file.py:Name` (either with `:key=value,…` after it), a class or an instance.

    `version` is that of a built-in policy whose name gives none. None is the current one.
    """
    found, parameters = _find(policy, version) if isinstance(policy, str) else (policy, {})
    name = policy_name(policy)
    if inspect.isclass(found):
        found = _construct(found, name, parameters, effort)
    elif parameters:
        raise InputError(f"The policy {name} is not a class, so it takes no parameters.")
    if not callable(getattr(found, "decide", None)):
        raise InputError(f"{name} is not a policy. Give it a method decide(self, t).")
    signals = getattr(found, "signals", ())
    is_set = isinstance(signals, set | frozenset | list | tuple)
    if not (is_set and all(isinstance(signal, Signal) for signal in signals)):
        raise InputError(
            f"The signals of the policy {name} must be a set of names or scorers, such as {{'entropy'}}."
        )
    return found


def _find(spec: str, version: int | None) -> tuple[Any, dict[str, Any]]:
    reference = parse_reference(spec)
    if reference:
        return reference.load("policy"), _parameters(reference.parameters)
    name, _, parameters = spec.partition(":")
    if name not in BUILT_IN:
        raise InputError(f"Unknown policy {name!r}. Choose from {', '.join(BUILT_IN)}, or give file.py:Name.")
    given = _parameters(parameters)
    return _built_in(name, given.pop("version", version)), given


def _built_in(name: str, version: object) -> type:
    current = getattr(import_module(f"demur.policies.{name.replace('-', '_')}"), BUILT_IN[name])
    latest = getattr(current, "version", 1)
    if version is None or version == latest:
        return current
    if not isinstance(version, int) or (name, version) not in FROZEN:
        known = ", ".join(map(str, range(1, latest + 1)))
        raise InputError(f"The policy {name} has no version {version!r}. It has: {known}.")
    return getattr(import_module(f"demur.policies.{FROZEN[name, version]}"), BUILT_IN[name])


def _parameters(text: str) -> dict[str, Any]:
    return assignments(filter(str.strip, re.split("[,:]", text)), "policy parameter", "majority:n=4")


def _construct(cls: type, name: str, parameters: dict[str, Any], effort: str) -> Any:
    accepted = inspect.signature(cls).parameters
    takes = f"Its parameters: {', '.join(accepted) or 'none'}."
    try:
        return cls(**({"effort": effort} if "effort" in accepted else {}) | parameters)
    except ValidationError as error:
        raise InputError(f"The policy {name}: {complaints(error)}. {takes}") from None
    except Exception as error:
        raise InputError(f"The policy {name} could not be made: {describe(error)}. {takes}") from error
