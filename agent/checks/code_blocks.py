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

    A typed reply that is one string is read in place of the text. A line that is unfinished is left out.
    """
    text = attempt.value if isinstance(attempt.value, str) else attempt.text
    if not attempt.finished:
        newest = attempt.step.own_text if attempt.step else ""
        ended_line = "\n" in newest[len(newest.rstrip()) :]
        text = f"{text}\n" if ended_line else text[: text.rfind("\n") + 1]
    blocks = list(_BLOCK.finditer(text))
    wanted = [block for block in blocks if block["language"].lower() in ("", *languages)]
    if not blocks:
        return [Code(text, attempt.finished, fenced=False)]
    return [Code(block["code"], attempt.finished or bool(block["closed"])) for block in wanted]
