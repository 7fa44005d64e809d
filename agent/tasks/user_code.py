"""An object that a task or a run takes from the user's own file, named as `file.py:name`."""

from __future__ import annotations

import ast
import atexit
import inspect
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.utils.plugins import load_object, parse_reference

Locate = Callable[[str], str]
"""From a file's name as it was written to its path."""


@dataclass(frozen=True)
class UserCode:
    """It holds the file's text, so that it loads the same after an edit and on another machine."""

    path: Path
    name: str
    source: bytes = field(repr=False)

    @classmethod
    def read(cls, spec: str, kind: str, locate: Locate = str) -> UserCode | None:
        """None if `spec` names no Python file."""
        reference = parse_reference(spec)
        if reference is None:
            return None
        if not reference.name or reference.parameters:
            raise InputError(f"Cannot read the {kind} {spec!r}. Write it as {reference.path}:name.")
        path = Path(locate(str(reference.path))).expanduser()
        try:
            return cls(path, reference.name, path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read the {kind} {path}: {error.strerror}. Check the path.") from None

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"

    def load(self) -> Any:
        """A file runs once, so that a check and a grader see the very class that the output is."""
        names = _names_in(self.path.absolute(), self.source)
        return names[self.name] if self.name in names else load_object(self.path, self.name)

    def used_code(self) -> str:
        """The file without its comments, and without the definitions that this object never reaches."""
        statements = ast.parse(self.source).body
        needed = {self.name}
        while True:
            used = [each for each in statements if not _defines(each) or _defines(each) & needed]
            named = {node.id for each in used for node in ast.walk(each) if isinstance(node, ast.Name)}
            quoted = {word for each in used for word in _quoted_names(each)}
            if named | quoted <= needed:
                return "\n".join([self.name, *map(ast.unparse, used)])
            needed |= named | quoted


def code_of(given: object) -> str:
    """What shows that an object has changed. Of one that was not named in a file, only its own lines."""
    if isinstance(given, UserCode):
        return given.used_code()
    with suppress(OSError, TypeError):
        return inspect.getsource(getattr(given, "fn", given))  # type: ignore[arg-type]
    return ""


@lru_cache(maxsize=64)
def _names_in(path: Path, source: bytes) -> dict[str, Any]:
    if not (path.is_file() and path.read_bytes() == source):
        folder = tempfile.mkdtemp(prefix="demur-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        path = Path(folder, path.name)
        path.write_bytes(source)
    return load_object(path, "__dict__")


def _defines(statement: ast.stmt) -> set[str]:
    """The names that a plain definition binds. Anything else may act on any object, and binds none."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if not statement.decorator_list:
            return {statement.name}
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return {name}
        case ast.Import(aliases) | ast.ImportFrom(names=aliases):
            return {(alias.asname or alias.name).partition(".")[0] for alias in aliases} - {"*"}
    return set()


def _quoted_names(statement: ast.stmt) -> list[str]:
    """An annotation may name a class in quotes."""
    annotations = filter(None, (getattr(node, "annotation", None) for node in ast.walk(statement)))
    return [word for annotation in annotations for word in re.findall(r"\w+", ast.unparse(annotation))]
