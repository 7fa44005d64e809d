"""The fields of a JSON text that may be unfinished: where each stands, and what it holds."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

Keys = tuple[str | int, ...]

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|(?P<open>".*)|\{\s*\}|\[\s*\]|[{}\[\],:]|[^\s{}\[\],:"]+', re.DOTALL)


@dataclass(frozen=True)
class Leaf:
    """A string, number, truth value or null, or an empty list or object."""

    keys: Keys
    start: int
    end: int

    @property
    def path(self) -> str:
        return dotted(self.keys)


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def leaves(text: str, *, finished: bool = False) -> list[Leaf]:
    """Those that are whole. Unless the text is `finished`, a number at its very end may still grow."""
    return [value for value, is_leaf in _values(text, finished) if is_leaf]


def containers(text: str) -> list[Leaf]:
    """Where the lists and objects stand that hold something and have been closed."""
    return [value for value, is_leaf in _values(text, finished=False) if not is_leaf]


def _values(text: str, finished: bool) -> Iterator[tuple[Leaf, bool]]:
    """Each value as it ends, and whether it is a leaf."""
    keys: list[str | int] = []
    starts: list[int] = []
    expects_key = False
    for token in _TOKEN.finditer(text):
        word = token[0]
        if token["open"] or (word in ("}", "]", ",") and not keys):
            break
        if word in ("{", "["):
            expects_key = word == "{"
            keys.append("" if expects_key else 0)
            starts.append(token.start())
        elif word in ("}", "]"):
            keys.pop()
            yield Leaf(tuple(keys), starts.pop(), token.end()), False
        elif word == ",":
            expects_key = isinstance(keys[-1], str)
            keys[-1] = keys[-1] + 1 if isinstance(keys[-1], int) else ""
        elif expects_key:
            keys[-1] = json.loads(word)
            expects_key = False
        elif word != ":" and (finished or token.end() < len(text) or word[-1] in '"]}'):
            yield Leaf(tuple(keys), token.start(), token.end()), True


def in_string(text: str) -> bool:
    """Whether the text ends inside a string."""
    return any(_TOKEN.findall(text)[-1:])


def ends_field(text: str) -> bool:
    """Whether the text ends with the comma after a field, and not with one inside a string."""
    return text.rstrip().endswith(",") and not in_string(text)


def partial_value(text: str) -> Any:
    """The plain data so far, with an unfinished string as far as it goes. None if there is none yet."""
    try:
        return from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return None
