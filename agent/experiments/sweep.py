"""What an experiment runs: problems × policies × tasks × budgets × seeds, from flags or a TOML file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from demur.backends import ModelOptions
from demur.core.clock import RUN_DATE
from demur.core.policy import Policy
from demur.datasets.columns import Named
from demur.errors import InputError
from demur.experiments.folder import MANIFEST, Manifest, read_manifest
from demur.experiments.grading import Grader
from demur.planning.settings import FIRST_RELEASE, Settings
from demur.planning.spec import Spec, make_spec, supplied_policy, supplied_task
from demur.policies.registry import policy_file, policy_name
from demur.risk.calibration import Calibration, Given, load_calibration
from demur.tasks.loading import load_recipes
from demur.tasks.recipe import Additions, Recipe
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
    "schema": "output",
    "check": "checks",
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
    recipe: Recipe | None = None
    """What `loaded_task` was made from."""

    def __getstate__(self) -> dict[str, Any]:
        """A worker cannot import what came from the user's file, so it makes the task again."""
        return vars(self) | {"loaded_task": None} if self.recipe else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, loaded_task=state["loaded_task"] or state["recipe"].task())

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
    output: Any = None
    checks: Any = None
    system: str | None = None
    grader: Any = None
    model: str | None = None
    replay: Path | None = None
    calibration: str | None = None
    options: ModelOptions = ModelOptions()
    settings: dict[str, Any] = {}
    home: Path = Path()
    """Where the names of policy, task, schema and Python files start from."""

    @field_validator("policy", "task", "max_tokens", "seed", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        values = value if isinstance(value, list) else [value]
        return [item for index, item in enumerate(values) if item not in values[:index]]

    @classmethod
    def make(cls, source: str, flags: dict[str, Any]) -> Sweep:
        """`source` is a problem set, or a sweep file whose values the flags override."""
        is_file = source.lower().endswith(".toml")
        values = (_from_file(Path(source)) if is_file else {"data": source}) | _renamed(flags, "The call")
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
        earlier = self._earlier()
        named = calibration or (self.calibration and self._near(self.calibration))
        given = load_calibration(named, self.model or (earlier and earlier.model))
        fitted = given if isinstance(given, Calibration) else None
        recipes = self._recipes(task, fitted)
        tasks = {name: recipe.task() for name, recipe in recipes.items()}
        unset = not policy and "policy" not in self.model_fields_set
        policies = [supplied_policy(fitted)] if unset else [policy_name(policy)] if policy else self.policy
        settings = _inherited(earlier, fitted) | self.settings
        arms = []
        for name, task_name, budget, seed in product(policies, tasks, self.max_tokens, self.seed):
            file = policy_file(name)
            path = Path(self._near(str(file))) if file else None
            arm = Arm(name, task_name, budget, seed, tasks[task_name], settings, path, b"", given, policy)
            version = earlier.version_of(name) if earlier else None
            arm = replace(arm, version=version, recipe=recipes[task_name])
            arm.spec()
            arms.append(replace(arm, policy_source=path.read_bytes()) if path else arm)
        return arms

    def load_grader(self) -> Grader | None:
        return None if self.grader is None else Grader.load(self.grader, self._near)

    def columns(self, arms: Sequence[Arm]) -> Named:
        """How the data is to be read for these arms."""
        outputs = filter(None, (arm.loaded_task.typed for arm in arms))
        typed = self.grader is not None or any(output.openers for output in outputs)
        return Named(self.question_column, self.answer_column, self.id_column, typed=typed)

    def _recipes(self, task: Task | None, fitted: Calibration | None) -> dict[str, Recipe]:
        additions = Additions.find(self.output, self.checks, self.system, self._near)
        if not task and "task" not in self.model_fields_set:
            task = fitted.wording if fitted and additions else supplied_task(fitted)
        return (
            {task.name: Recipe(task, additions)} if task else load_recipes(self.task, additions, self._near)
        )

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


def _renamed(named: dict[str, Any], source: object) -> dict[str, Any]:
    values = {_ALIASES.get(key, key): value for key, value in named.items()}
    if len(values) < len(named):
        raise InputError(f"{source} gives one setting under two names. Keep one.")
    return values


def _from_file(path: Path) -> dict[str, Any]:
    """Paths in the file are relative to it."""
    values = _renamed({key.replace("-", "_"): value for key, value in read_toml(path).items()}, path)
    if isinstance(gigabytes := values.get("cache_gb"), int | float):
        values["cache_bytes"] = values.pop("cache_gb") and gigabytes * 2**30 // 1
    for key in ("data", "model", "out", "replay"):
        if isinstance(name := values.get(key), str) and (key == "out" or (path.parent / name).exists()):
            values[key] = str(path.parent / name)
    return {**values, "home": path.parent}
