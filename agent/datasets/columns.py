"""The names that columns go by."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from demur.datasets.rows import DataError

# In order of preference. "target" precedes "answer" because a set with both keeps a model's attempt
# in "answer".
USUAL = {
    "question": (
        *("question", "problem", "prompt", "input", "query", "questiontext", "q", "text", "body"),
        *("questionstem", "stem", "ctx", "sentence", "instruction"),
    ),
    "answer": (
        *("target", "groundtruth", "goldanswer", "correctanswer", "referenceanswer", "expectedanswer"),
        *("finalanswer", "answerkey", "answer", "bestanswer", "gold", "expected", "correct", "label"),
        *("solution", "a", "answernumber", "answerindex", "correctindex", "correctoption", "output"),
    ),
    "id": ("id", "uniqueid", "problemid", "questionid", "qid", "uid"),
}
CONTEXT = ("instruction", "context", "passage", "article", "story", "body")
OPTION_LISTS = ("option", "choice", "ending")

_ACCEPTED = re.compile(r"(correct|accepted|acceptable|alternative|golden)answers|(answer)?aliases")


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """A name without case, spacing, punctuation, a plural or a note: "Answers (cm):" is "answer".

    "Question #" and "Option (A)" keep the parts that tell them from "Question" and "Option".
    """
    return _letters(name).removesuffix("s") or name


def _letters(name: str) -> str:
    return re.sub(r"\([^()]{2,}\)|[^\w#]|_", "", name.casefold().lstrip("#"))


def lists_accepted_answers(name: str) -> bool:
    """Whether the name says that a cell holds several answers, each of them right."""
    return bool(_ACCEPTED.fullmatch(_letters(name)))


@dataclass(frozen=True)
class Named:
    """The columns that the user named."""

    question: str | None = None
    answer: str | None = None
    id: str | None = None
    reasoning: tuple[str, ...] = ()
    """Where rows hold reasoning too, the keys that its column may have."""
    typed: bool = False
    """An answer that is an object or a list is one value."""

    def wanted(self, role: str) -> tuple[str, ...]:
        """The keys that a column in this role may have, best first."""
        name = getattr(self, role)
        return USUAL[role] if name is None else (key(name),)

    def header_score(self, names: Iterable[str]) -> int:
        """How many of the names are known ones; 0 unless the question's is among them."""
        keys = {key(name) for name in names}
        if keys.isdisjoint(self.wanted("question")):
            return 0
        known = {*CONTEXT, *OPTION_LISTS, *"abcd", *self.reasoning}
        for role in USUAL:
            known.update(self.wanted(role))
        return len(keys & known)


def missing_column(role: str, name: str | None, columns: Iterable[str]) -> DataError:
    fault = f"no {role} column was found" if name is None else f"there is no column {name!r}"
    return DataError(f"{fault}. The columns are {listed(columns)}. Name one with --{role}-column.")


def listed(names: Iterable[str]) -> str:
    shortened = (name if len(name) <= 60 else f"{name[:60]}…" for name in names)
    return ", ".join(map(repr, shortened)) or "none"
