"""A reply's Markdown and LaTeX, rendered so that what is on the screen can be pasted.

A Markdown library would join lines, wrap and pad them, drop `<tags>`, and read `2*3*4` or `__init__` as
emphasis. Here every line stays a line, and only marks that can be nothing else are taken out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from rich.segment import Segment
from rich.style import Style

from demur.cli.terminal import inert

_FENCED = re.compile(
    r"^(?P<indent> *)(?P<fence>`{3,}|~{3,})[^`\n]*\n(?P<code>.*?)(?:^ *(?P=fence)[`~]* *$\n?|\Z)", re.M | re.S
)
_MARKED = re.compile(
    r"(?P<indented>^(?: {4}|\t)(?![ \t]*(?:[-*+]|\d+[.)]) ).*)"
    r"|^#{2,6} +(?P<heading>.+)"
    r"|(?<![`\\])`(?P<code>[^`\n]+)`(?!`)"
    r"|(?<![\w*])\*\*(?P<bold>[^\s*](?:[^*\n]| \* )*?)(?<!\s)\*\*(?![\w*])"
    r"|(?<![^\s(\"“])\*(?P<italic>[^\W\d_][^*\n]*)(?<=[\w.!?])\*(?![\w*(])"
    r"|\\\((?P<inline>.{1,500}?)\\\)|\\\[(?P<display>(?s:.{1,1000}?))\\\]"
    r"|\$\$(?P<dollars>[^$]{1,1000})\$\$|\$(?=[^\s$])(?P<dollar>[^$\n]{0,200}\\[^$\n]{1,200})(?<!\s)\$(?!\d)",
    re.M,
)
_STYLES = {"heading": Style(bold=True), "bold": Style(bold=True), "italic": Style(italic=True)}
_CODE = Style(color="cyan")

_SIGNS = {"times": "×", "cdot": "·", "div": "÷", "pm": "±", "approx": "≈", "pi": "π"}
_SIGNS |= {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "left": "", "right": ""}
_SIGNS |= {"%": "%", "$": "$", ",": " ", " ": " ", "quad": " "}
_COMMAND = re.compile(r"\\([a-zA-Z]+|.)")
_WRAPPED = re.compile(r"\\(?:text|textbf|mathrm|mathbf|boxed)\{([^{}]*)\}")
_FRACTION = re.compile(r"(?<![\d/^])(?<!\d )(?<!/ )(?<!÷ )\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}(?![\w^(\\])")
_ROOT = re.compile(r"\\sqrt\{([^{}]*)\}")


def rendered(reply: str) -> Iterator[Segment]:
    """Code is given as it was written, less its fences."""
    text = inert(reply)
    start = 0
    for block in _FENCED.finditer(text):
        yield from _prose(text[start : block.start()])
        code = re.sub(rf"(?m)^{block['indent']}", "", block["code"])
        yield Segment(code.removesuffix("\n") if block.end() == len(text) else code, _CODE)
        start = block.end()
    yield from _prose(text[start:])
    yield Segment.line()


def _prose(text: str, style: Style | None = None) -> Iterator[Segment]:
    start = 0
    for mark in _MARKED.finditer(text):
        yield Segment(text[start : mark.start()], style)
        kind = str(mark.lastgroup)
        if kind in _STYLES:
            yield from _prose(mark[kind], _STYLES[kind] + style)
        elif kind == "code":
            yield Segment(mark[kind], _CODE + style)
        elif kind == "indented":
            yield Segment(mark[0], style)
        else:
            yield Segment(_maths(mark[kind]) or mark[0], style)
        start = mark.end()
    yield Segment(text[start:], style)


def _maths(latex: str) -> str | None:
    """In plain signs. None if some of it has none, or if it may be a regular expression."""
    if not re.search(r"\\[a-z]{2}|[=+] | [=+]|^\s*(?:[a-zA-Z]|[\d.,]+)\s*$", latex):
        return None
    text = _COMMAND.sub(lambda command: _SIGNS.get(command[1], command[0]), latex)
    before = None
    while text != before:
        before = text
        text = _WRAPPED.sub(r"\1", text)
        text = _ROOT.sub(lambda root: f"√({root[1]})", text)
        text = _FRACTION.sub(lambda parts: f"{_grouped(parts[1])}/{_grouped(parts[2])}", text)
    return None if "\\" in text else " ".join(text.split())


def _grouped(term: str) -> str:
    return term if re.fullmatch(r"[\d.,]+|\w", term) else f"({term})"
