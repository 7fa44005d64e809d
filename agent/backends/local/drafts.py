"""Guessing the next tokens by copying. Reasoning repeats its question, itself and its other branches.

A guess is only ever read, never trusted: each token is still chosen from the model's logits with its own
random number, and the guess counts as far as it turns out to be what was chosen.
"""

from __future__ import annotations

from collections.abc import Sequence

_GAP = "\U0010ffff"
_MEMORY = 4096  # tokens of other branches to copy from
_LENGTH_BY_MATCH = ((4, 11), (3, 7), (2, 5), (1, 3))


def _spelt(ids: Sequence[int]) -> str:
    """One character per token, so that searching is `str.rfind`."""
    return "".join(map(chr, ids))


class Drafter:
    """For one problem."""

    def __init__(self) -> None:
        self._written = ""

    def remember(self, ids: Sequence[int]) -> None:
        self._written = (self._written + _spelt(ids) + _GAP)[-_MEMORY:]

    def guess(self, ids: Sequence[int], most: int) -> list[int]:
        """What followed the longest ending of `ids` the last time that it occurred."""
        text = self._written + _spelt(ids[-_MEMORY:])
        for match, length in _LENGTH_BY_MATCH:
            found = text.rfind(text[-match:], 0, len(text) - 1)
            if found >= 0 and (following := text[found + match :][: min(length, most)].partition(_GAP)[0]):
                return list(map(ord, following))
        return []
