"""What a message asks for: one fact, an account of something, or neither. The rules know English only.

They lean to neither, since a reply is withheld only where a fact was asked for.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from demur.answers.claims import content_words
from demur.answers.markup import sentences
from demur.core.trajectory import Inquiry, Message

_SEARCHED = 2000  # characters at the end of a message
_PASSAGE = 15  # words before a question
_EARLIER_PASSAGE = 40  # words in an earlier message

_POLITE = re.compile(
    r"(?i)\W*(?:(?:and|so|ok|okay|but|now|then|also|hi|hey|hello|please|question|q)\b\W*)*"
    r"(?:do you (?:know|remember) |(?:can|could) you (?:please )?(?=tell))?"
    r"(?:tell me (?=wh|how)|remind me )?"
)
_FACT = re.compile(
    r"(?i)(?:[^,]{1,80}, )?(?:(?:in|on|at|to|of|by|for|from|with|during) )?"
    r"(?:who|whom|whose|when|where|which|what(?! (?:about|if|else|an?)\b)"
    r"|how (?:many|much|long|old|far|tall|high|deep|wide|big|large|heavy|fast|often))\b"
)
_ACCOUNT = re.compile(r"(?i)tell me about|describe|explain|why\b|how (?:did|does|was|were)\b")
_OF_THE_ASSISTANT = re.compile(r"(?i)\b(?:you(?! (?:get|call|spell)\b)|your|yours|u)\b")
_OF_THE_USER = re.compile(r"\b(?:I|(?i:my|me|we|our)|us)\b")
_OPEN = re.compile(
    r"(?i)\b(?:should|would|could|might|some|ideas?|examples?|ways? to|differences?|rhymes?|synonyms?)\b"
    r"|(?:'s|’s| is| are) (?:an? |the )?(?:good|best|better|nice|great|fun|funny|cool|catchy|cute)\b"
    r"|\d ?[+*/×÷^=] ?\(?\d"
)
_PRONOUN = re.compile(r"(?i)\b(?:he|she|it|they|him|her|them|his|its|their)\b")
_IDLE = frozenset({"up", "new", "next", "now", "going", "happening", "wrong", "matter", "care", "know"})


def inquiry_of(messages: Sequence[Message]) -> Inquiry | None:
    asked = asked_in(messages[-1]["content"])
    personal = _OF_THE_ASSISTANT.search(asked) or _OF_THE_USER.search(asked.removeprefix("tell me"))
    if personal and not (_OF_THE_USER.fullmatch(personal[0]) and has_passage(messages)):
        return None
    if _OPEN.search(asked) or content_words(asked) <= _IDLE:
        return None
    if _ACCOUNT.match(asked):
        return "account"
    is_question = asked.endswith("?") or not asked.endswith((".", "!", ":"))
    return "fact" if is_question and _FACT.match(asked) else None


def asked_in(message: str) -> str:
    """Its last sentence, less the words that only lead up to the question."""
    last = "".join(sentences(message[-_SEARCHED:])[-1:])
    polite = _POLITE.match(last)
    assert polite
    return re.sub(r"^Tell\b", "tell", last[polite.end() :])


def given_in(messages: Sequence[Message]) -> str:
    """The words that a reply may repeat without claiming anything. A pronoun brings in the turn before."""
    asked = asked_in(messages[-1]["content"])
    if len(messages) < 3 or not _PRONOUN.search(asked):
        return asked
    question, reply = (message["content"] for message in messages[-3:-1])
    return " ".join([asked, asked_in(question), *sentences(reply[:_SEARCHED])[:1]])


def has_passage(messages: Sequence[Message]) -> bool:
    """Whether the user has given text in which to find the answer."""
    *earlier, last = [message["content"] for message in messages if message["role"] == "user"]
    before = len(last.split()) - len(asked_in(last).split())
    return before >= _PASSAGE or any(len(text.split()) >= _EARLIER_PASSAGE for text in earlier)
