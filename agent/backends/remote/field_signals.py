"""How sure the model was of a token among those that a schema allows, as far as the top log-probs show it.

A server's log-probs are raw. By them alone, every key and bracket that the schema forced would look doubtful.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from demur.backends.remote.json_prefix import JsonPrefix
from demur.backends.remote.source import LogProbs, Token
from demur.core.jobs import GRAMMAR_NLL, GRAMMAR_NULL
from demur.core.step_rule import UNFINISHED_CHARACTER

_NEGLIGIBLE = math.log(0.01)  # a rival's odds. Learning a token's text can cost a call to the server
_OVERWHELMING = 100.0


class FieldSignals:
    """`spell` gives the text of a token id."""

    def __init__(self, value: JsonPrefix, spell: Callable[[int], str]) -> None:
        self._value = value
        self._spell = spell
        self._measured = False
        self._surprises: list[float] = []
        self._nulls: list[float] = []

    @property
    def signals(self) -> dict[str, list[float]]:
        return {GRAMMAR_NLL: self._surprises, GRAMMAR_NULL: self._nulls} if self._measured else {}

    def add(self, token: Token) -> None:
        """Measure a token, and add it to the value."""
        surprise = null = 0.0
        if token.log_probs and token.text:
            self._measured = True
            surprise, null = self._measure(token, token.log_probs)
        self._surprises.append(surprise)
        self._nulls.append(null)
        self._value.add(token.text)

    def _measure(self, token: Token, log_probs: LogProbs) -> tuple[float, float]:
        same = 1.0
        rivals = 0.0
        null = 0.0
        for other, log_prob in log_probs.top:
            if other == token.id or log_prob - log_probs.chosen < _NEGLIGIBLE:
                continue
            text = UNFINISHED_CHARACTER if other is None else self._spell(other)
            odds = math.exp(min(log_prob - log_probs.chosen, _OVERWHELMING))
            if not text or not self._value.allows(text):
                null += math.exp(log_prob) if text.strip() == "null" else 0.0
            elif _same_but_for_layout(text, token.text):
                same += odds
            else:
                rivals += odds
        unlisted = log_probs.chosen <= log_probs.top[-1][1]
        if unlisted and _has_content(token.text) and not self._value.forced:  # so are its rivals
            return -log_probs.chosen, null
        return math.log1p(rivals / same), null


def _same_but_for_layout(one: str, other: str) -> bool:
    shorter, longer = sorted((one.strip(), other.strip()), key=len)
    return longer.startswith(shorter) and not _has_content(longer)


def _has_content(text: str) -> bool:
    return any(map(str.isalnum, text))
