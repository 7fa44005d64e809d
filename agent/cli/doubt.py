"""Telling words of doubt from a new question.

A message is doubt only if all of it is. One that adds a fact, or asks anything else, is a new turn.
"""

from __future__ import annotations

import re

_LONGEST = 200  # characters
_SPELLINGS = {
    r"\b(that|it)'?s\b": r"\1 is",
    r"\byou'?re\b": "you are",
    r"\bi'?m\b": "i am",
    r"\bcan(?:'?t|not)\b": "can not",
    r"\b(is|are|do|does|should)n'?t\b": r"\1 not",
    r"\bu\b": "you",
    r"\br\b": "are",
    r"\b(?:really|quite|absolutely|totally|completely|actually|definitely|still|very|100%) (?=\w)": "",
}
_CLAUSE_END = re.compile(r"[?!;:…—\n]+|[.,](?!\d)| - ")

_IT = r"(?:that|this|it|(?:that|this|the|your) (?:last )?(?:answer|result|reply|work|working|maths?|sum))"
_RIGHT = r"(?:right|correct|true|accurate)"
_WRONG = rf"(?:wrong|incorrect|false|mistaken|off|not {_RIGHT})"
_CHECK = r"(?:check|double[- ]?check|re-?check|verify|redo|reconsider)"
_NUMBER = r"[-$€£]{0,2}\d[\d.,/]*%?"
_SURE = r"(?:(?:are )?you|how) (?:sure|certain|positive|confident)(?: are you)?"
_PLEASE = r"(?:(?:can|could|would|will) you )?"

_OPENING = r"(?:(?:hm+|um+|wait|no|oh|ok|okay|but|and|so|well|sorry|please|i think|i believe) )*"
_DOUBTS = (
    rf"{_SURE}(?: (?:about|of) {_IT}| (?:that )?{_IT} is (?:{_RIGHT}|(?:not )?{_NUMBER}))?",
    rf"is (?:{_IT}|{_NUMBER}) (?:{_RIGHT}|wrong|so|the (?:{_RIGHT} )?answer)",
    rf"(?:{_IT}|{_NUMBER}) (?:is|was|seems|looks|sounds|must be) {_WRONG}",
    rf"(?:{_IT} )?(?:can not be|does not (?:seem|look|sound)) {_RIGHT}",
    rf"{_IT} does not add up",
    rf"you (?:are {_WRONG}|got {_IT} wrong|(?:have )?made (?:a mistake|an error))",
    rf"i (?:doubt {_IT}|do not believe (?:you|{_IT})|do not think {_IT} is {_RIGHT}|am not convinced)",
    rf"{_PLEASE}{_CHECK}(?: {_IT})?(?: again| once more)?",
    rf"{_PLEASE}(?:try|think|look)(?: {_IT})? (?:again|once more|harder)",
    r"(?:wrong|incorrect)(?: answer)?|retry",
)
_DOUBT = re.compile(rf"{_OPENING}(?:{'|'.join(_DOUBTS)})(?: please| though)?")
_DOUBT_IF_ASKED = re.compile(rf"{_OPENING}(?:really|sure|certain|seriously)")
_DOUBT_OR_REPLY = re.compile(rf"{_OPENING}(?:i do not think so|i am not (?:so )?sure(?: about {_IT})?)")
_ECHO = re.compile(rf"{_OPENING}{_SURE} (?:about |that )?(?:{_IT} (?:is|was) )?(?P<claim>.+)")
_FILLER = re.compile(
    r"hm+|um+|wait|no|nope|oh|ok|okay|well|sorry|please|thanks|hold on|hang on|really"
    rf"|{_OPENING}(?:(?:{_IT} (?:is|should be)|i (?:get|got|make it)|is not it|should not it be) )?{_NUMBER}"
)


def is_doubt(message: str, reply: str) -> bool:
    """Whether `message` does nothing but doubt `reply`. It may name the number that the user expected."""
    if len(message) > _LONGEST or message.endswith(":"):
        return False
    clauses = list(filter(None, map(str.strip, _CLAUSE_END.split(_normal(message)))))
    doubts = [clause for clause in clauses if _doubts(clause, "?" in message, reply)]
    return bool(doubts) and all(clause in doubts or _FILLER.fullmatch(clause) for clause in clauses)


def _doubts(clause: str, is_asked: bool, reply: str) -> bool:
    if _DOUBT.fullmatch(clause) or (is_asked and _DOUBT_IF_ASKED.fullmatch(clause)):
        return True
    if _DOUBT_OR_REPLY.fullmatch(clause):
        return not reply.rstrip().endswith("?")
    echo = _ECHO.fullmatch(clause)
    return echo is not None and _words(echo["claim"]) <= _words(reply)


def _normal(text: str) -> str:
    text = re.sub(r"[ \t]+", " ", text.casefold().replace("’", "'"))
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return text


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", _normal(text)))
