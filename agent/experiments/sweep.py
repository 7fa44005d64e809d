"""What an experiment runs: problems × policies × tasks × budgets × seeds, from flags or a TOML file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from demur.backends import ModelOptions
from demur.core.clock import RUN_DATE
from demur.core.policy import Policy
from demur.errors import InputError
from demur.experiments.folder import MANIFEST, Manifest, read_manifest
from demur.planning.settings import FIRST_RELEASE, Settings
from demur.planning.spec import Spec, make_spec, supplied_policy, supplied_task
from demur.policies.registry import policy_file, policy_name
from demur.risk.calibration import Calibration, Given, load_calibration
from demur.tasks.loading import load_tasks
from demur.tasks.task import BUILT_IN, Task
from demur.utils.files import read_toml
from demur.utils.validation import checking

_SETTINGS = Settings.model_fields.keys() - {"seed", "max_tokens"} | {"scorers"}
_ALIASES = {
    "policies": "policy",
    "tasks": "task",
    "budget": "max_tokens",
    "budgets": "max_tokens",
    "seeds": "seed",
    "signals": "scorers",
}


@dataclass(frozen=True)
class Arm:
    """One way of solving every problem. It holds no open objects, so it can be sent to a worker."""

    policy: str
    task: str
    budget: int | None
    seed: int
    loaded_task: Task
    settings: dict[str, Any]
    policy_path: Path | None = None
    policy_source: bytes = b""
    calibration: Given | None = None
    loaded_policy: Policy | None = None
    """One that was given as an object."""
    version: int | None = None
    """Of a built-in policy whose name gives none."""

    def spec(self) -> Spec:
        name = self.policy
        if self.policy_path:
            name = f"{self.policy_path}{name[name.index('.py') + 3 :]}"
        values: dict[str, Any] = {"max_tokens": self.budget, "seed": self.seed, **self.settings}
        spec = make_spec(
            self.loaded_task,
            self.loaded_policy or name,
            calibration=self.calibration,
            version=self.version,
            **values,
        )
        return replace(spec, policy_name=self.policy)


class Sweep(BaseModel):
    """The keys of a sweep file are the flags of `demur run`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data: str
    out: Path | None = None
    question_column: str | None = None
    answer_column: str | None = None
    id_column: str | None = None
    skip: NonNegativeInt = 0
    limit: PositiveInt | None = None
    policy: list[str] = Field(["self-correct"], min_length=1)
    task: list[str] = Field(["general"], min_length=1)
    max_tokens: list[PositiveInt | None] = Field([None], min_length=1)
    seed: list[int] = Field([0], min_length=1)
    model: str | None = None
    replay: Path | None = None
    calibration: str | None = None
    options: ModelOptions = ModelOptions()
    settings: dict[str, Any] = {}
    home: Path = Path()
    """Where the names of policy and task files start from."""

    @field_validator("policy", "task", "max_tokens", "seed", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        values = value if isinstance(value, list) else [value]
        return [item for index, item in enumerate(values) if item not in values[:index]]

    @classmethod
    def make(cls, source: str, flags: dict[str, Any]) -> Sweep:
        """`source` is a problem set, or a sweep file whose values the flags override."""
        is_file = source.lower().endswith(".toml")
        values = (_from_file(Path(source)) if is_file else {"data": source}) | flags
        options = {key: values.pop(key) for key in ModelOptions.model_fields if key in values}
        settings = {key: values.pop(key) for key in _SETTINGS if key in values}
        with checking(source if is_file else "Bad setting", "`demur run --help` lists the settings."):
            return cls.model_validate({**values, "options": options, "settings": settings})

    def folder(self) -> Path:
        """Where the run goes."""
        if self.out is None:
            raise InputError("Say where the run goes, with --out DIR.")
        return self.out

    def arms(
        self, task: Task | None = None, policy: Policy | None = None, calibration: Given | None = None
    ) -> list[Arm]:
        """Every combination, each checked by loading it. The arguments stand in for the sweep's names."""
        given = load_calibration(calibration or (self.calibration and self._near(self.calibration)))
        fitted = given if isinstance(given, Calibration) else None
        if not task and "task" not in self.model_fields_set:
            task = supplied_task(fitted)
        tasks = {task.name: task} if task else load_tasks(self.task, self._near)
        unset = not policy and "policy" not in self.model_fields_set
        policies = [supplied_policy(fitted)] if unset else [policy_name(policy)] if policy else self.policy
        earlier = self._earlier()
        settings = _inherited(earlier, fitted) | self.settings
        arms = []
        for name, task_name, budget, seed in product(policies, tasks, self.max_tokens, self.seed):
            file = policy_file(name)
            path = Path(self._near(str(file))) if file else None
            arm = Arm(name, task_name, budget, seed, tasks[task_name], settings, path, b"", given, policy)
            arm = replace(arm, version=earlier.version_of(name) if earlier else None)
            arm.spec()
            arms.append(replace(arm, policy_source=path.read_bytes()) if path else arm)
        return arms

    def _earlier(self) -> Manifest | None:
        """The run that this one carries on, or else the one that it replays."""
        if self.out and (self.out / MANIFEST).is_file():
            return read_manifest(self.out)
        return read_manifest(self.replay) if self.replay else None

    def _near(self, name: str) -> str:
        return str(self.home / name) if name not in BUILT_IN and (self.home / name).is_file() else name


def _inherited(earlier: Manifest | None, fitted: Calibration | None) -> dict[str, Any]:
    """The settings that nobody types. They stay as an earlier run had them, and a calibration has its own."""
    if earlier:
        stored = FIRST_RELEASE | earlier.settings
        return {name: stored.get(name) for name in (*FIRST_RELEASE, "date")}
    return {} if fitted and fitted.fingerprint.setup.settings.get("date") else {"date": RUN_DATE}


def _from_file(path: Path) -> dict[str, Any]:
    """Paths in the file are relative to it."""
    named = {key.replace("-", "_"): value for key, value in read_toml(path).items()}
    values = {_ALIASES.get(key, key): value for key, value in named.items()}
    if len(values) < len(named):
        raise InputError(f"{path} gives one setting under two names. Keep one.")
    if isinstance(gigabytes := values.get("cache_gb"), int | float):
        values["cache_bytes"] = values.pop("cache_gb") and gigabytes * 2**30 // 1
    for key in ("data", "model", "out", "replay"):
        if isinstance(name := values.get(key), str) and (key == "out" or (path.parent / name).exists()):
            values[key] = str(path.parent / name)
    return {**values, "home": path.parent}
