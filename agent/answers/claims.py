"""What a reply to a question of fact asserts, as words that can be compared however they are arranged."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from demur.answers.numerals import COUNTS, PLAIN_DECIMAL

FEW_WORDS = 3

_LONGEST_NAME = 6  # words
_WORD = re.compile(rf"{PLAIN_DECIMAL}(?:st|nd|rd|th)?(?![^\W\d])|\w+")
_LINK = re.compile(r"^[ .]*(?:(?:the|of|de|da|van|von) )?")
_ORDINAL_ENDING = re.compile(r"(?<=\d)(?:st|nd|rd|th)$")
_FUNCTION_WORDS = (
    "a an the and or but of in on at to by for from with as is are was were be been has have had do does did "
    "it its he she they his her their this that these those there which who whom whose what when where how "
    "than many much s about around approximately roughly also known called named located answer i however "
    "yes no"
)
_EMPTY = frozenset(_FUNCTION_WORDS.split())


@dataclass(frozen=True)
class Word:
    key: str
    """The same for "Seven" and "7", or for "Café" and "cafes"."""
    start: int
    end: int
    specific: bool
    """It is a number or a name. A capital at the text's start makes a name only if the next word has one."""


def words_of(text: str) -> list[Word]:
    """Those that carry meaning."""
    first_letter = next((place for place, character in enumerate(text) if character.isalpha()), len(text))
    matches = (match for match in _WORD.finditer(text) if match[0].casefold() not in _EMPTY)
    return [_word(match, is_first=match.start() <= first_letter) for match in matches]


def content_words(text: str) -> set[str]:
    return {word.key for word in words_of(text)}


def claim_in(text: str, question: str) -> list[Word]:
    """What it adds to the question: its names and numbers, or if it has none, its other new words."""
    return claim_beyond(text, content_words(question))


def claim_beyond(text: str, known: set[str]) -> list[Word]:
    """As `claim_in`, given the question's `content_words`."""
    words = words_of(text)
    new = [word for word in words if word.key not in known] or words
    return [word for word in new if word.specific] or new


def in_short(text: str, question: str) -> str | None:
    """Its claim, from the first word of it to the last, if that takes only a few."""
    claim = claim_in(text, question)
    if not claim:
        return None
    span = text[claim[0].start : claim[-1].end]
    longest = _LONGEST_NAME if claim[0].specific else FEW_WORDS
    return span if len(span.split()) <= longest else None


def agree(short: str, reply: str, question: str) -> bool:
    """Whether all that one of them claims is in the other."""
    return _contains(reply, short, question) or _contains(short, reply, question)


def _contains(text: str, other: str, question: str) -> bool:
    claimed = {word.key for word in claim_in(other, question)}
    return bool(claimed) and claimed <= content_words(text)


def _word(match: re.Match[str], *, is_first: bool) -> Word:
    text = match[0]
    letters = unicodedata.normalize("NFKD", text.casefold())
    key = "".join(letter for letter in letters if not unicodedata.combining(letter))
    key = _ORDINAL_ENDING.sub("", str(COUNTS.get(key, key))).replace(",", "")
    is_name = text[0].isupper() and (not is_first or _goes_on_with_a_name(match))
    specific = key[:1].isdigit() or is_name
    return Word(key.removesuffix("s") if len(key) > 3 else key, match.start(), match.end(), specific)


def _goes_on_with_a_name(match: re.Match[str]) -> bool:
    return _LINK.sub("", match.string[match.end() : match.end() + 12])[:1].isupper()
