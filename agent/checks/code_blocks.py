"""The code in a reply."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from textwrap import dedent

from demur.core.checks import Attempt

_BLOCK = re.compile(r"```(?P<language>[\w+-]*)[ \t\r]*\n(?P<code>.*?)(?P<closed>^[ \t]*```|\Z)", re.S | re.M)


@dataclass(frozen=True)
class Code:
    written: str
    """As it stands in the reply."""
    whole: bool
    """No more of it will come."""
    fenced: bool = True

    @property
    def source(self) -> str:
        return dedent(self.written)

    def from_line(self, number: int) -> str | None:
        """The code from a line on, which is a piece of the reply that `Reject.at` can name exactly."""
        return "\n".join(self.written.split("\n")[max(0, number - 1) :]).strip() or None


def code_in(attempt: Attempt, languages: Collection[str]) -> list[Code]:
    """The fenced blocks in one of the languages or in none, or else all of the reply.

    A typed reply's strings are read in place of its text. A line that is unfinished is left out.
    """
    if isinstance(attempt.value, dict | list):
        strings = _strings(attempt.value) if attempt.finished else []
        return [code for text in strings for code in _blocks(text, languages, finished=True)]
    text = attempt.value if isinstance(attempt.value, str) else attempt.text
    if not attempt.finished:
        newest = attempt.step.own_text if attempt.step else ""
        ended_line = "\n" in newest[len(newest.rstrip()) :]
        text = f"{text}\n" if ended_line else text[: text.rfind("\n") + 1]
    return _blocks(text, languages, finished=attempt.finished)


def _strings(data: object) -> list[str]:
    if isinstance(data, dict):
        return _strings(list(data.values()))
    if isinstance(data, list):
        return [text for item in data for text in _strings(item)]
    return [data] if isinstance(data, str) else []


def _blocks(text: str, languages: Collection[str], *, finished: bool) -> list[Code]:
    blocks = list(_BLOCK.finditer(text))
    wanted = [block for block in blocks if block["language"].lower() in ("", *languages)]
    if not blocks:
        return [Code(text, finished, fenced=False)]
    return [Code(block["code"], finished or bool(block["closed"])) for block in wanted]
