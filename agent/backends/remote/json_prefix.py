"""What may come next in a JSON value that a server is writing, in whatever layout it likes."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

from llguidance import LLMatcher, LLTokenizer

_SPACE = " \t\r\n"


class JsonPrefix:
    """Once the text has left the schema it is `lost`, and allows anything."""

    def __init__(self, schema: str, written: str = "") -> None:
        self._matcher = _start(schema).deep_copy()
        self.lost = bool(self._matcher.is_error())
        self.text = ""
        self.add(written)

    @property
    def may_end(self) -> bool:
        return not self.lost and bool(self._matcher.is_accepting())

    @property
    def forced(self) -> str:
        """The only text that can follow, if there is any."""
        return "" if self.lost else self._matcher.compute_ff_bytes().decode(errors="ignore")

    def allows(self, text: str) -> bool:
        if self.lost:
            return True
        data = self._bytes(text)
        return not data or self._matcher.validate_tokens(data) == len(data)

    def add(self, text: str) -> None:
        self.lost = self.lost or not self.allows(text)
        data = self._bytes(text)
        if data and not self.lost:
            self._matcher.consume_tokens(data)
        self.text += text

    def _bytes(self, text: str) -> list[int]:
        """The grammar has no place for space around the value."""
        if not self.text.strip(_SPACE):
            text = text.lstrip(_SPACE)
        if text.endswith(tuple(_SPACE)) and is_whole(self.text + text):
            text = text.rstrip(_SPACE)
        return list(text.encode())


def is_whole(text: str) -> bool:
    """Whether the text is a JSON value that cannot go on, as a bare number can."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return not text[-1].isdigit()


@lru_cache(maxsize=32)
def _start(schema: str) -> Any:
    layout: Any = {"whitespace_flexible": True, "lenient": True, "coerce_one_of": True}
    grammar = LLMatcher.grammar_from_json_schema(schema, overrides=layout)
    return LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
