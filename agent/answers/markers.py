"""Find the places where a reply says "this is my answer": boxes, tags and marker words."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from demur.answers.markup import SENTENCE_END, closing_brace

MAX_MARKERS = 30  # only the last ones are read, which keeps the work linear in the reply's length
MAX_PHRASE = 2_000

_ANSWER = r"(?:answer|(?:correct|right|best) (?:option|choice)|final (?:result|value))"
_MARKER = re.compile(
    rf"""(?P<box>\\(?:boxed|fbox)(?![a-z])\ ?)
    | (?P<tag><(?:final_)?answer>)
    | (?P<hashes>(?<!\#)\#{{4}}(?!\#)(?![ *]{{0,4}}(?:final\ )?answer)|^A:(?=[^\n]{{1,40}}\Z))
    | \b{_ANSWER.replace(" ", "[ ]")}
      (?: (?:\ (?:to|for)\ (?:[^\s.:]{{1,30}}\ ){{0,12}}?|[*_,]{{0,2}}\ (?:(?:here|then|therefore),?\ )?)
          (?:is|(?:would|should|must|will)\ be|remains|becomes)\b[*_]{{0,2}}\ ?:?
        | (?:\ \([^()\n]{{1,30}}\))?[*_"}}]{{0,2}}\ ?(?:[:：=→—]|[-–](?=\ )) )
    | ^[\#*\ ]{{0,8}}(?:final\ )?answer[*\ ]{{0,4}}$
    | (?P<trailing>\ is\ (?:the|my|our)\ (?:final\ |correct\ |right\ )?answer(?=[.!*]|$)
        | (?<=[A-H)*])\ is\ correct(?=[.!*]|$))
    | (?P<amendment>\b(?:actually|wait|sorry|no|oops|correction)[,:.!]?
        \ (?:it's|it\ is|it\ should\ be|make\ that|I\ meant?)\b|\bcorrection:
        | \b(?:no,?\ wait|wait,?\ no)[,:.!]?(?=\ -?\$?[\d.,/]{{1,20}}\Z))""",
    re.I | re.M | re.X,
)
_SUPPOSITION = re.compile(
    r"\b(?:if|whether|unless|suppose|assum(?:e|ing)|what|(?:not|n't) (?:think|sure|say)(?: that)?"
    r"|(?:might|may|could) (?:think|say)(?: that)?) (?:the|my|our|your)(?: final| correct)? $"
    r"|\b(?:wrong|incorrect|previous|earlier|your|their|tempting) $",
    re.I,
)
_SUBJECT = re.compile(
    r"(?:^|[\n:]|[.,] |\b(?i:so|thus|hence|therefore) )"
    r" ?([*$]{0,3}(?:(?i:option|choice) )?(?:\(?[A-H]\)?|-?\d[\d.,/%]*(?: [a-z]+)?)[*$]{0,3})$"
)
_BETWEEN_BOXES = re.compile(r"[\s$]{0,4}(?:\\\))?\s?(?:,|,? ?and|\\text\{ and \})[\s$]{0,4}(?:\\\()?")


@dataclass(frozen=True)
class Statement:
    """The words that follow one marker."""

    kind: Literal["enclosed", "phrase", "hashes", "aside", "cut-off"]  # an aside counts only if it is a value
    text: str
    start: int
    end: int


def statements(reply: str) -> Iterator[Statement]:
    """Every marked statement, the last one first."""
    markers = list(deque(_MARKER.finditer(reply), maxlen=MAX_MARKERS))
    while markers:
        marker = markers.pop()
        if marker["box"]:
            yield _with_neighbours(reply, _box(reply, marker), markers)
        elif marker["tag"]:
            yield _tag(reply, marker)
        elif statement := (_preceding if marker["trailing"] else _phrase)(reply, marker):
            yield statement


def _box(reply: str, marker: re.Match[str]) -> Statement:
    start = marker.end()
    if not reply.startswith("{", start):
        value = re.match(r"-?\d+(?:\.\d+)?|", reply[start : start + 50])
        text = value[0] if value else ""
        return Statement("enclosed" if start < len(reply) else "cut-off", text, marker.start(), start)
    end = closing_brace(reply, start + 1)
    if end is None:
        return Statement("cut-off", "", marker.start(), len(reply))
    return Statement("enclosed", reply[start + 1 : end], marker.start(), end + 1)


def _with_neighbours(reply: str, box: Statement, earlier: list[re.Match[str]]) -> Statement:
    """Join boxes that are listed together, such as two roots, taking them off `earlier`."""
    contents, start = [box.text], box.start
    while box.kind == "enclosed" and earlier and earlier[-1]["box"]:
        previous = _box(reply, earlier[-1])
        if not _BETWEEN_BOXES.fullmatch(reply, previous.end, start):
            break
        earlier.pop()
        contents, start = [previous.text, *contents], previous.start
    return Statement(box.kind, ", ".join(dict.fromkeys(contents)), start, box.end)


def _tag(reply: str, marker: re.Match[str]) -> Statement:
    closing = re.compile(r"</(?:final_)?answer>", re.I).search(reply, marker.end())
    if closing is None:
        return Statement("cut-off", "", marker.start(), len(reply))
    return Statement("enclosed", reply[marker.end() : closing.start()], marker.start(), closing.end())


def _preceding(reply: str, marker: re.Match[str]) -> Statement | None:
    """The value before a marker that trails it, as in "so 42 is the answer"."""
    value = _SUBJECT.search(reply[max(marker.start() - 100, 0) : marker.start()])
    return Statement("aside", value[1], marker.start() - len(value[1]), marker.end()) if value else None


def _phrase(reply: str, marker: re.Match[str]) -> Statement | None:
    if _SUPPOSITION.search(reply[max(marker.start() - 50, 0) : marker.start()]):
        return None
    window = reply[marker.end() : marker.end() + MAX_PHRASE]
    filler = re.match(r"(?:[*_]{1,2}(?=\s)|\n- |\s|\}|as follows:|(?:\$\$|\\\[)(?=\s*\n))*", window)
    start = filler.end() if filler else 0
    line, *following = window[start:].split("\n")
    end = marker.end() + start + len(line)
    if not line.strip("*_$\\([ "):
        return Statement("cut-off", "", marker.start(), end) if not marker["amendment"] else None
    if SENTENCE_END.split(line, maxsplit=1)[0].rstrip().endswith("?"):
        return None
    if r"\begin" in line and r"\end" not in line:
        line = (
            "".join(" ".join([line, *following]).partition(r"\end{")[:2])
            + line.split("{")[-1].split("}")[0]
            + "}"
        )
    line = re.split(r"</(?:final_)?answer>", line)[0]
    if marker["hashes"]:
        return Statement("hashes", line, marker.start(), end)
    return Statement("aside" if marker["amendment"] else "phrase", line, marker.start(), end)
