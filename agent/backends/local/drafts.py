"""Guessing the next tokens by copying. Reasoning repeats its question, itself and its other branches.

Guesses are only read into the cache. Each token is still chosen from the model's logits with its own random
number; where it turns out to have been guessed, the next one needs no pass through the model.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence

from demur.core.noise import without_noise
from demur.core.trajectory import Ids

_GAP = "\U0010ffff"
_MEMORY = 4096  # tokens to copy from, of the branch itself and again of the others
_TRUST = ((4, 0.4), (3, 0.3), (2, 0.3), (1, 0.5))
"""For a match of so many tokens, the share of the remaining belief that goes to what followed it."""
_RECENCY = [0.7**age for age in range(8)]
_LEAST_CHANCE = 0.04  # about what reading one more token adds to the time of a pass


def _spelt(ids: Sequence[int]) -> str:
    """One character per token, so that searching is `str.rfind`."""
    return "".join(map(chr, without_noise(tuple(ids))))


class Drafter:
    """For one problem."""

    def __init__(self) -> None:
        self._written = ""

    def remember(self, ids: Sequence[int]) -> None:
        self._written = (self._written + _spelt(ids) + _GAP)[-_MEMORY:]

    def guesses(self, ids: Sequence[int], longest: int) -> Iterator[tuple[float, Ids]]:
        """Continuations as (−chance, tokens), likeliest first. Each adds a token to an earlier one."""
        text, frontier = self._written + _spelt(ids[-_MEMORY:]), [(-1.0, "")]
        while frontier and -frontier[0][0] >= _LEAST_CHANCE:
            rank, guess = heapq.heappop(frontier)
            if guess:
                yield rank, tuple(map(ord, guess))
            if len(guess) < longest:
                for token, chance in _followers(text, text[-4:] + guess).items():
                    heapq.heappush(frontier, (rank * chance, guess + token))


def _followers(text: str, context: str) -> dict[str, float]:
    """What came after the ends of `context` in `text`, favouring long matches and recent ones."""
    chances: dict[str, float] = defaultdict(float)
    left = 1.0
    for length, trust in _TRUST:
        ending, end, found = context[-length:], len(text) - 1, list[str]()
        while len(found) < len(_RECENCY) and (start := text.rfind(ending, 0, end)) >= 0:
            found.append(text[start + len(ending)])
            end = start + len(ending) - 1
        for token, weight in zip(found, _RECENCY, strict=False):
            chances[token] += left * trust * weight / sum(_RECENCY[: len(found)])
        left *= 1 - trust if found else 1
    chances.pop(_GAP, None)
    return chances
