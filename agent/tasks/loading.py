"""From a task's name to the task."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.tasks import variants
from demur.tasks.recipe import Additions, Recipe
from demur.tasks.task import BUILT_IN, Task, built_in_task
from demur.tasks.task_files import read_task_file
from demur.tasks.user_code import Locate

_NOTHING = Additions()


def load_task(task: Task | str | os.PathLike[str], additions: Additions = _NOTHING) -> Task:
    """A task as given, by built-in name, or from a TOML file. A name may end in `@variant`."""
    if isinstance(task, Task):
        return Recipe(task, additions).task()
    name = os.fspath(task)
    base, variant = variants.split_name(name)
    return Recipe(_read(base), additions, variant, name if variant else None).task()


def load_recipes(
    names: Iterable[str], additions: Additions = _NOTHING, locate: Locate = str
) -> dict[str, Recipe]:
    """By name, with `task@all` spelt out as the task and the variants that it can have."""
    recipes = {}
    for name in names:
        base, variant = variants.split_name(name)
        read = _read(locate(base))
        wanted = [variant]
        if variant == variants.ALL:
            examples = Recipe(read, additions).task().examples
            wanted = [None, *(v for v in variants.VARIANTS if v != "examples" or len(examples) > 1)]
        for each in wanted:
            full = f"{base}@{each}" if each else base
            recipes[full] = Recipe(read, additions, each, full)
    return recipes


def _read(name: str) -> Task | Mapping[str, Any]:
    if name in BUILT_IN:
        return built_in_task(name)
    path = Path(name)
    if path.suffix.lower() != ".toml" and not path.is_file():
        remedy = f"Choose {', '.join(BUILT_IN)}, or give a .toml file."
        if "@" in name:
            remedy += f" After @ goes one of: {', '.join((*variants.VARIANTS, variants.ALL))}."
        raise InputError(f"Unknown task {name!r}. {remedy}")
    return read_task_file(name)
