"""Reading a task's TOML file. The paths in it start from its folder."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from demur.core.json_fields import Keys
from demur.errors import InputError
from demur.tasks import schemas
from demur.tasks.named_parts import find_checks, find_function, find_output, loaded
from demur.tasks.output import Invalid, Output, load_output
from demur.tasks.recipe import Recipe
from demur.tasks.task import TaskFields
from demur.utils.files import read_toml
from demur.utils.plugins import describe
from demur.utils.validation import checking

_KEYS = (
    "A task file can set instructions, examples, choices, other, reasoning, output, checks, extract and "
    "equivalent."
)


def read_task_file(name: str) -> dict[str, Any]:
    """A task's fields, checked, with `UserCode` for what comes from a Python file."""
    path = Path(name)
    fields = {"name": name, **read_toml(path)}
    with _naming(path):
        fields |= _found_parts(fields, path.parent)
        if fields["output"] is not None:
            output = load_output(loaded(fields["output"]))
            if isinstance(fields.get("examples"), list):
                numbered = enumerate(fields["examples"], 1)
                fields["examples"] = [_with_json(example, number, output) for number, example in numbered]
    with checking(path, _KEYS):
        TaskFields(**{key: loaded(value) for key, value in fields.items()})
    with _naming(path):
        task = Recipe(fields).task()
    if not (task.instructions.strip() or task.examples or task.choices or task.typed):
        raise InputError(
            f"{path} does not say what to do. Give it instructions, examples, choices or an output."
        )
    return fields


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__


def _found_parts(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    def locate(name: str) -> str:
        return str(folder / os.path.expanduser(name))  # noqa: PTH111  (Path.expanduser raises on "~x.py")

    return {
        "output": find_output(fields.get("output"), locate),
        "checks": find_checks(fields.get("checks"), locate),
        "extract": find_function(fields.get("extract"), "extract function", locate),
        "equivalent": find_function(fields.get("equivalent"), "equivalent function", locate),
    }


def _with_json(example: Any, number: int, output: Output) -> Any:
    """An answer that is a value, such as a table, is shown as the model will have to write it."""
    if not isinstance(example, dict) or isinstance(example.get("answer", ""), str):
        return example
    value = _with_nulls(to_jsonable_python(example["answer"]), output.schema)
    text = json.dumps(value, ensure_ascii=False)
    try:
        output.validate(text)
    except Invalid as invalid:
        complaint = invalid.complaints[0].message.rstrip(".")
        raise InputError(f"example {number} does not fit the output ({complaint}). Correct it.") from None
    except Exception as error:
        raise InputError(f"a validator raised {describe(error)} on example {number}. Correct it.") from error
    return example | {"answer": text}


def _with_nulls(value: Any, root: schemas.Schema, keys: Keys = ()) -> Any:
    """TOML has no null, so a field that is left out stands for one. Fields take the schema's order."""
    if isinstance(value, list):
        return [_with_nulls(item, root, (*keys, index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    given = {name: _with_nulls(item, root, (*keys, name)) for name, item in value.items()}
    objects = [node for node in schemas.field_schemas(root, keys)[0] if "properties" in node]
    properties = objects[0]["properties"] if len(objects) == 1 else {}
    shown = [name for name, inner in properties.items() if name in given or _may_be_null(root, inner)]
    return dict.fromkeys(shown) | given


def _may_be_null(root: schemas.Schema, node: Any) -> bool:
    return "null" in schemas.types_of(root, node)
