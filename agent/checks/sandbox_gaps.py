"""Telling an error of the code from one that real Python would not have raised."""

from __future__ import annotations

import ast
import builtins
import collections
import re
import sys
from importlib import import_module
from typing import Any

_UNSUPPORTED = re.compile(r"not (yet )?support|not (yet )?implemented", re.IGNORECASE)
_NAMES_THE_SANDBOX = re.compile(r"monty|not yet|this environment", re.IGNORECASE)
_MISSING = (
    re.compile(
        r"(?:module |type object )?'(?:\w+\.)?(?P<owner>\w+)'(?: object)? has no attribute '(?P<name>\w+)'"
    ),
    re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<owner>\w+)'.*"),
    re.compile(r"(?P<owner>)name '(?P<name>\w+)' is not defined"),
)
_ONLY_HERE = re.compile(r"pow\(\) 2nd argument cannot be negative.*|'function' object .* no __dict__ .*")
_SPECIAL = re.compile(r"__(?!init__|repr__|str__)\w+__")
_PLAIN_MODULES = {"bisect", "cmath", "copy", "datetime", "decimal", "random", "statistics", "unicodedata"}


def is_gap(error: BaseException, code: str) -> bool:
    """Whether the error is for something that Python has, or a machine may have, and the sandbox lacks."""
    message = str(error)
    if isinstance(error, ModuleNotFoundError | PermissionError):
        return True
    if _UNSUPPORTED.search(message) and _NAMES_THE_SANDBOX.search(message):
        return True
    if _ONLY_HERE.fullmatch(message) or (isinstance(error, TypeError) and _is_of_a_protocol(message, code)):
        return True
    missing = next(filter(None, (pattern.fullmatch(message) for pattern in _MISSING)), None)
    return missing is not None and hasattr(_real(missing["owner"], error), missing["name"])


def _is_of_a_protocol(message: str, code: str) -> bool:
    """The sandbox makes a list of a generator expression, and calls few of a class's special methods."""
    nodes = list(ast.walk(ast.parse(code, "<reply>")))
    if message == "'list' object is not an iterator":
        return any(isinstance(node, ast.GeneratorExp) for node in nodes)
    named = (node for node in nodes if isinstance(node, ast.ClassDef) and f"'{node.name}'" in message)
    return any(_SPECIAL.fullmatch(getattr(member, "name", "")) for node in named for member in node.body)


def _real(owner: str, error: BaseException) -> Any:
    """Python's own module or type of that name. The code can raise any message, so few are imported."""
    if not owner:
        return builtins
    is_module = isinstance(error, ImportError) or str(error).startswith("module ")
    if is_module and (owner in sys.modules or owner in _PLAIN_MODULES):
        return import_module(owner)
    return next((getattr(home, owner) for home in (builtins, collections, re) if hasattr(home, owner)), None)
