"""What makes two runs the same experiment, so that one may carry on the other."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from hashlib import sha256
from importlib.metadata import version
from typing import Any

from demur.core.backend import ModelInfo
from demur.datasets import Problem
from demur.errors import InputError
from demur.experiments.folder import Frozen, Key, Manifest, arm_name
from demur.experiments.grading import Grader
from demur.experiments.sweep import Arm
from demur.planning.plan import make_plan
from demur.planning.spec import Spec
from demur.risk.fingerprint import ADDED_SETTINGS, signal_print
from demur.tasks.task import Task

_PACKAGES = ("demur", "torch", "transformers", "tokenizers")


def digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:24]


def row_hashes(problems: Iterable[Problem]) -> dict[str, str]:
    return {
        problem.id: digest(problem.question, problem.answer, *problem.alternatives) for problem in problems
    }


def task_hash(task: Task) -> str:
    extract = getattr(task.extract, "__name__", "function") if callable(task.extract) else task.extract
    return digest(task.prompt([]), task.choices, extract, task.reasoning)


def whole_row_hashes(problems: Iterable[Problem]) -> dict[str, str]:
    """The order of the columns does not count."""
    return {problem.id: digest(sorted(problem.row.items(), key=lambda cell: cell[0])) for problem in problems}


def part_hashes(arm: Arm) -> dict[str, str]:
    return {name: digest(text) for name, text in arm.recipe.parts().items()} if arm.recipe else {}


def grader_print(grader: Grader | None) -> str | None:
    return f"{grader.name} #{digest(grader.code)}" if grader else None


def reads_rows(arms: Sequence[Arm], grader: Grader | None) -> bool:
    return grader is not None or any(arm.loaded_task.checks for arm in arms)


def describe(
    data: str, problems: Sequence[Problem], arms: Sequence[Arm], grader: Grader | None = None
) -> dict[str, Any]:
    """The manifest's fields that can be known before the model is loaded."""
    spec = arms[0].spec()
    signals = sorted(signal if isinstance(signal, str) else signal_print(signal) for signal in spec.always)
    settings = {**spec.settings.model_dump(exclude={"seed", "max_tokens"}), "signals": signals}
    by_task = {arm.task: arm for arm in arms}
    return {
        "data": data,
        "rows": row_hashes(problems),
        "settings": settings,
        "policies": {arm.policy: digest(arm.policy_source.splitlines()) for arm in arms},
        "tasks": {name: task_hash(arm.loaded_task) for name, arm in by_task.items()},
        "packages": {name: version(name) for name in _PACKAGES},
        "parts": {name: part_hashes(arm) for name, arm in by_task.items()},
        "grader": grader_print(grader),
        "whole_rows": whole_row_hashes(problems) if reads_rows(arms, grader) else {},
    }


def changes(old: Manifest, new: dict[str, Any], in_file: Sequence[Problem], done: Iterable[Key]) -> list[str]:
    """What differs from the run so far. Whatever no finished problem used is free to change."""
    finished = list(done)
    found = [
        f"{name} was {value!r} and is now {new['settings'].get(name)!r}"
        for name, value in (dict.fromkeys(ADDED_SETTINGS) | old.settings).items()
        if finished and new["settings"].get(name) != value
    ]
    for name in sorted({key.policy for key in finished} & new["policies"].keys()):
        if new["policies"][name] != old.policies.get(name):
            found.append(f"the policy {name} was edited")
    for name in sorted({key.task for key in finished} & new["tasks"].keys()):
        found += _task_changes(name, old, new)
    rows = _changed_rows(old, in_file, {key.problem for key in finished})
    if rows:
        found.append(f"the data changed: {len(rows)} finished rows differ or are gone (id {rows[0]} is one)")
    return found


def _task_changes(name: str, old: Manifest, new: dict[str, Any]) -> list[str]:
    """A folder from before parts were recorded says nothing of them."""
    now = new["parts"][name]
    was = old.parts.get(name, now)
    found = []
    for part in sorted(was.keys() | now.keys()):
        if was.get(part) != now.get(part):
            change = "is new" if part not in was else "was edited" if part in now else "is left out"
            found.append(f"in the task {name}, the {part} {change}")
    if not found and new["tasks"][name] != old.tasks.get(name):
        found.append(f"the task {name} was edited")
    return found


def _changed_rows(old: Manifest, in_file: Sequence[Problem], finished: set[str]) -> list[str]:
    short = row_hashes(in_file)
    whole = whole_row_hashes(problem for problem in in_file if problem.id in old.whole_rows)
    return sorted(
        name
        for name in finished
        if short.get(name) != old.rows.get(name) or whole.get(name) != old.whole_rows.get(name)
    )


def grader_changes(old: Manifest, grader: Grader | None) -> list[str]:
    if old.grader == grader_print(grader):
        return []
    was = (old.grader or "none").partition(" #")[0]
    now = grader.name if grader else "none"
    return [f"the grader {now} was edited" if was == now else f"the grader was {was} and is now {now}"]


def freeze(arms: Sequence[Arm], specs: Sequence[Spec], info: ModelInfo) -> dict[str, Any]:
    """The manifest's fields that say what steers each arm on this model."""
    frozen, calibrations = {}, {}
    for arm, spec in zip(arms, specs, strict=True):
        plan = make_plan(spec, info)
        key = plan.calibration.digest if plan.calibration else None
        frozen[arm_name(arm.policy, arm.task, arm.budget)] = Frozen(
            fingerprint=plan.fingerprint, calibration=key
        )
        if key:
            calibrations[key] = plan.calibration
    return {"frozen": frozen, "calibrations": calibrations}


def steering_changes(old: Manifest, frozen: dict[str, Frozen], done: Iterable[Key]) -> list[str]:
    found = []
    for name in sorted({arm_name(key.policy, key.task, key.budget) for key in done} & frozen.keys()):
        was, now = old.frozen.get(name), frozen[name]
        if (earlier := was.calibration if was else None) != now.calibration:
            found.append(f"{name} ran with {'another calibration' if earlier else '--calibration none'}")
        elif was:
            found += was.fingerprint.setup.differences(now.fingerprint.setup, search=True)
    return found


def model_changes(old: Manifest, info: ModelInfo) -> list[str]:
    """A revision that was not known when the run began cannot have changed."""
    names = ("model", "revision", "dtype") if old.revision else ("model", "dtype")
    pairs = [(name, getattr(old, name), getattr(info, name)) for name in names]
    pairs += [("backend", old.backend.backend, info.backend)] if old.backend else []
    return [f"the {name} was {was} and is now {now}" for name, was, now in pairs if was != now]


def refuse(differences: list[str], folder: object, remedy: str) -> None:
    if differences:
        raise InputError(f"{folder} holds a different run: {'; '.join(differences)}. {remedy}")


def merged(old: Manifest | None, new: dict[str, Any], info: ModelInfo) -> Manifest:
    """The manifest once this run's rows, policies and tasks are added."""
    if old:
        grown = ("rows", "numbers", "policies", "tasks", "frozen", "calibrations", "parts", "whole_rows")
        new = new | {name: getattr(old, name) | new[name] for name in grown}
        for name, was in old.packages.items():
            if (now := new["packages"].get(name, was)) != was:
                warnings.warn(f"This run began with {name} {was}, and goes on with {now}.", stacklevel=2)
        new["packages"] = old.packages
    data_hash = digest(sorted(new["rows"].items()))
    return Manifest(
        model=info.model, revision=info.revision, dtype=info.dtype, backend=info, data_hash=data_hash, **new
    )
