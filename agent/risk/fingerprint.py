"""What a calibration was made under. It fills in settings left unset, and refuses those that differ."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any, Self

from pydantic import Field

from demur.core import step_rule
from demur.core.backend import ModelInfo
from demur.core.policy import Policy, traits_of
from demur.core.scorer import Need, Scorer, Signal
from demur.core.scorer_version import version_of
from demur.risk.models import Stored
from demur.tasks.task import Task
from demur.utils.plugins import parse_reference

STEP_RULE = [step_rule.SHORTEST, step_rule.LONG, step_rule.OVERLONG, step_rule.LONGEST]

_UNQUANTISED = ("float32", "bfloat16", "float16")

ADDED_SETTINGS = ("early_exit", "escalate_to")
"""A stored fingerprint has them only if they were set."""

_OF_THE_SEARCH = ("effort", "max_tokens", *ADDED_SETTINGS)


def short_hash(*parts: object, length: int = 12) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:length]


class ModelPrint(Stored):
    model: str
    revision: str | None
    precision: str
    """A kernel's rounding is no mismatch, so the floating-point types are one class."""
    backend: str
    lacks: list[str]
    """What the backend could not give the signals. Without `logits`, entropy is a bound from the top k."""

    @classmethod
    def of(cls, info: ModelInfo, scorers: Iterable[Scorer]) -> Self:
        needs: set[Need] = {"logits", *(scorer.needs for scorer in scorers)}
        lacks: list[str] = [need for need in sorted(needs) if not info.gives(need)]
        return cls(
            model=info.model,
            revision=info.revision,
            precision="unquantised" if info.dtype in _UNQUANTISED else info.dtype,
            backend=info.backend,
            lacks=lacks if info.continues else [*lacks, "prefixes"],
        )

    def differences(self, now: ModelPrint, *, signals: bool) -> list[str]:
        """A revision identifies the weights, so a model that has moved to another folder is the same.

        One that was not known when the calibration was made cannot be compared, so the name must do.
        """
        moved = self.revision is not None and self.revision == now.revision
        comparable = self.revision is not None and self.model == now.model
        names = ["revision" if moved or comparable else "model", "precision", "backend"]
        found = [_change(name, getattr(self, name), getattr(now, name)) for name in names]
        was, is_now = ([n for n in side.lacks if signals or n == "logits"] for side in (self, now))
        return list(filter(None, found)) or list(
            filter(None, [_change("what the backend lacks", was, is_now)])
        )


class TaskPrint(Stored):
    name: str
    instructions: str
    examples: list[tuple[str, str]]
    choices: list[str] | None
    extract: str | None
    reasoning: bool
    functions: list[str]
    """The task's Python functions, by name. A file never holds code, so such a task has to be given."""
    output: str | None = Field(default=None, exclude_if=lambda schema: schema is None)
    """Its JSON Schema. Unset, it is left out, so that earlier calibrations keep their digests."""
    other: str | None = Field(default=None, exclude_if=lambda label: label is None)

    @classmethod
    def of(cls, task: Task) -> Self:
        functions: dict[str, Any] = {"extract": task.extract, "equivalent": task.equivalent}
        functions["class"] = None if type(task) is Task else type(task)
        functions["output"] = task.output
        named = [
            f"{k}={getattr(f, '__name__', type(f).__name__)}" for k, f in functions.items() if callable(f)
        ]
        return cls.model_validate(
            {key: getattr(task, key) for key in ("name", "instructions", "examples", "choices", "reasoning")}
            | {
                "extract": None if callable(task.extract) else task.extract,
                "functions": named + [f"check={check.name}" for check in task.all_checks],
                "output": task.typed.text if task.typed else None,
                "other": task.other,
            }
        )

    def differences(self, now: TaskPrint) -> list[str]:
        """The fields that differ, with the functions that only one side has."""
        fields = TaskPrint.model_fields.keys() - {"name"}
        edited = sorted(key for key in fields if getattr(self, key) != getattr(now, key))
        unshared = ", ".join(sorted(set(self.functions) ^ set(now.functions)))
        return [f"functions: {unshared}" if key == "functions" and unshared else key for key in edited]

    def task(self) -> Task:
        output = None if self.output is None else json.loads(self.output)
        return Task(**self.model_dump(exclude={"functions", "output"}), output=output)


class PolicyPrint(Stored):
    name: str
    """As it was typed."""
    built_in: bool
    """Only then is it loaded from the name: opening a calibration runs no one's file."""
    identity: str
    """Its class, all its parameters, its version if not the first, and a hash of its file and scorers."""

    @property
    def version(self) -> int:
        found = re.search(r"\) v(\d+)( #\w+)?$", self.identity)
        return int(found[1]) if found else 1

    @classmethod
    def of(cls, policy: Policy, name: str, *, built_in: bool, source: bytes | None) -> Self:
        values = ((key, getattr(policy, key, None)) for key in inspect.signature(type(policy)).parameters)
        parameters = ", ".join(f"{k}={v!r}" for k, v in values if isinstance(v, str | int | float))
        held = sorted(signal_print(s) for s in traits_of(policy).signals if not isinstance(s, str))
        file = [] if source is None else [source.splitlines(), name.partition(".py")[2]]
        code = f" #{short_hash(*file, *held)}" if file or held else ""
        version = traits_of(policy).version
        later = "" if version == 1 else f" v{version}"
        return cls(
            name=name, built_in=built_in, identity=f"{type(policy).__name__}({parameters}){later}{code}"
        )


class Setup(Stored):
    """All that shapes a trajectory, apart from the model. The seed is free."""

    task: TaskPrint
    policy: PolicyPrint
    signals: list[str]
    """Those computed beyond the policy's own."""
    settings: dict[str, Any]
    step_rule: list[int]

    def differences(self, now: Setup, *, search: bool) -> list[str]:
        """Without `search`, only what bears on a single trace."""
        found = [_change("the step rule", self.step_rule, now.step_rule)]
        edited = self.task.differences(now.task)
        if edited:
            named = _change("task", self.task.name, now.task.name) or f"the task {now.task.name} differs"
            found.append(f"{named} (in its {', '.join(edited)})")
        if search:
            found.append(_change("policy", self.policy.identity, now.policy.identity))
        if search or not set(self.signals) <= set(now.signals):
            found.append(_change("signals", self.signals, now.signals))
        for name, value in self.binding(search=search).items():
            found.append(_change(name, value, now.settings.get(name)))
        return list(filter(None, found))

    @property
    def built_in_signals(self) -> set[str]:
        return {name for name in self.signals if ".py" not in name and " #" not in name}

    def binding(self, *, search: bool) -> dict[str, Any]:
        settings = dict.fromkeys(ADDED_SETTINGS) | self.settings
        return {name: value for name, value in settings.items() if search or name not in _OF_THE_SEARCH}


def signal_print(spec: Signal) -> str:
    """A user's scorer is known by its code, wherever its file lies."""
    if not isinstance(spec, str):
        return f"{spec.name} #{version_of(spec)}"
    reference = parse_reference(spec)
    if reference is None:
        return spec
    return f"{reference.path.name}:{reference.name} #{short_hash(reference.path.read_bytes().splitlines())}"


class Fingerprint(Stored):
    model: ModelPrint
    setup: Setup


def _change(name: str, was: object, now: object) -> str | None:
    def told(value: object) -> object:
        return ", ".join(map(str, value)) or "none" if isinstance(value, list) else value

    return None if was == now else f"{name} was {told(was)} and is now {told(now)}"
