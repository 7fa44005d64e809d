"""How a task is made: from fields that may name the user's code, with what flags add to them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from demur.tasks.named_parts import find_checks, find_output, load_checks, loaded
from demur.tasks.task import Task
from demur.tasks.user_code import Locate, code_of
from demur.tasks.varied_tasks import varied

_FUNCTIONS = ("extract", "equivalent")


@dataclass(frozen=True)
class Additions:
    """What `--schema`, `--check` and `--system` say."""

    output: Any = None
    checks: tuple[Any, ...] = ()
    system: str = ""

    @classmethod
    def find(cls, output: Any, checks: Any, system: str | None, locate: Locate = str) -> Additions:
        return cls(find_output(output, locate), find_checks(checks, locate), (system or "").strip())

    def __bool__(self) -> bool:
        return self.output is not None or bool(self.checks or self.system)


@dataclass(frozen=True)
class Recipe:
    """Unlike a task with functions from a file, it can be sent to a worker."""

    base: Task | Mapping[str, Any]
    """A task, or its fields with `UserCode` for what comes from a file."""
    additions: Additions = Additions()
    variant: str | None = None
    name: str | None = None

    def task(self) -> Task:
        task = self.base if isinstance(self.base, Task) else _from_fields(self.base)
        if self.additions:
            task = _with(task, self.additions)
        return varied(task, self.variant, self.name) if self.name else task

    def parts(self) -> dict[str, str]:
        """The text of its schema and of each piece of its code, by what a message calls them."""
        fields = vars(self.base) if isinstance(self.base, Task) else self.base
        task = self.task()
        parts = {f"function {key}": code_of(fields[key]) for key in _FUNCTIONS if callable(vars(task)[key])}
        if task.typed:
            output = fields["output"] if self.additions.output is None else self.additions.output
            parts["schema"] = task.typed.text + code_of(output)
        for found in (*fields.get("checks", ()), *self.additions.checks):
            for check in load_checks(found):
                key = f"check {check.name}"
                parts[key] = parts.get(key, "") + code_of(found)
        return parts


def _from_fields(fields: Mapping[str, Any]) -> Task:
    values = {key: loaded(value) for key, value in fields.items()}
    values["checks"] = _all_checks(fields.get("checks", ()))
    return Task(**values)


def _with(task: Task, additions: Additions) -> Task:
    """A task that a calibration supplies has the system text already."""
    task = task.asking(loaded(additions.output), _all_checks(additions.checks))
    if task.instructions.endswith(additions.system):
        return task
    return replace(task, instructions="\n\n".join(filter(None, [task.instructions, additions.system])))


def _all_checks(found: tuple[Any, ...]) -> list[Any]:
    return [check for each in found for check in load_checks(each)]
