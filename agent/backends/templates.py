"""What a chat template does about thinking and the date, found by having it write two short prompts."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from demur.core.backend import Prompt
from demur.core.clock import fixed_date
from demur.core.thinking import format_in, left_open
from demur.core.trajectory import Ids, Message

_DATES = {
    "%Y-%m-%d": r"\b\d{4}-\d\d-\d\d\b",
    "%d %b %Y": r"\b\d\d [A-Z][a-z]{2} \d{4}\b",
    "%d %B %Y": r"\b\d\d [A-Z][a-z]+ \d{4}\b",
    "%B %d, %Y": r"\b[A-Z][a-z]+ \d\d, \d{4}\b",
}


class ChatTemplate:
    """`render(messages, thinking)` applies the template. `source` is its text, where that is known."""

    def __init__(self, render: Callable[[list[Message], bool | None], str], source: str = "") -> None:
        self._render = render
        self._source = source

    def prompt(
        self, messages: Sequence[Message], thinking: bool | None, tokenise: Callable[[str], Ids]
    ) -> Prompt:
        rendered = self._redated(self._render(list(messages), thinking))
        on, off = self._samples
        return Prompt(tokenise(rendered), left_open(rendered), format_in(on + off + self._source), on != off)

    @cached_property
    def _samples(self) -> tuple[str, str]:
        greeting = [{"role": "user", "content": "Hello"}]
        return self._render(greeting, True), self._render(greeting, False)

    def _redated(self, rendered: str) -> str:
        """A server's template reads the server's clock, so the date that it wrote is replaced."""
        day = fixed_date()
        if day is None or self._source:
            return rendered
        for layout, pattern in _DATES.items():
            written = re.search(rf"([Dd]ate(?::| is) )({pattern})", self._samples[1])
            if written:
                return re.sub(f"(?<={written[1]}){pattern}", day.strftime(layout), rendered, count=1)
        return rendered


def without_system_role(messages: Sequence[Message]) -> list[Message]:
    """For a model that has none: the system's message opens the first turn."""
    if messages[0]["role"] != "system":
        return list(messages)
    system, first, *rest = messages
    return [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]
