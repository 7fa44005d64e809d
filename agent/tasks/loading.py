"""From a task's name to the task."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from demur.errors import InputError
from demur.tasks import variants
from demur.tasks.task import BUILT_IN, Task, TaskFields, built_in_task
from demur.tasks.varied_tasks import varied
from demur.utils.files import read_toml
from demur.utils.validation import checking


def load_tasks(names: Iterable[str], locate: Callable[[str], str] = str) -> dict[str, Task]:
    """By name, with `task@all` spelt out as the task and the variants it can have. `locate` finds a file."""
    tasks = {}
    for name in names:
        base, variant = variants.split_name(name)
        task, wanted = _read(locate(base)), [variant]
        if variant == variants.ALL:
            wanted = [None, *(v for v in variants.VARIANTS if v != "examples" or len(task.examples) > 1)]
        for each in wanted:
            full = f"{base}@{each}" if each else base
            tasks[full] = varied(task, each, full)
    return tasks


def load_task(task: Task | str | os.PathLike[str]) -> Task:
    """A task as given, by built-in name, or from a TOML file. A name may end in `@variant`."""
    if isinstance(task, Task):
        return task
    name = os.fspath(task)
    base, variant = variants.split_name(name)
    return varied(_read(base), variant, name) if variant else _read(name)


def _read(name: str) -> Task:
    if name in BUILT_IN:
        return built_in_task(name)
    path = Path(name)
    if path.suffix.lower() != ".toml" and not path.is_file():
        remedy = f"Choose {', '.join(BUILT_IN)}, or give a .toml file."
        if "@" in name:
            remedy += f" After @ goes one of: {', '.join((*variants.VARIANTS, variants.ALL))}."
        raise InputError(f"Unknown task {name!r}. {remedy}")
    with checking(path, "A task file can set instructions, examples, choices, reasoning and extract."):
        fields = TaskFields(**{"name": name, **read_toml(path)})
    if not (fields.instructions.strip() or fields.examples or fields.choices):
        raise InputError(f"{path} does not say what to do. Give it instructions, examples or choices.")
    return Task(**dict(fields))
