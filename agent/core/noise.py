"""Noise on the embeddings of some of a prompt's tokens.

A noised token carries its noise in the high bits of its id. It is thus another token to the cache, the ledger
and a recording, and none of them has to know of noise.
"""

from __future__ import annotations

from demur.core.seeds import derive_seed
from demur.core.trajectory import Ids

TOKEN_BITS = 20
DIRECTION_BITS = 10
UNIT = 1000
"""A noise of this strength is as large as the embedding itself."""

TOKEN_MASK = 2**TOKEN_BITS - 1
DIRECTIONS = 2**DIRECTION_BITS


def noised(ids: Ids, places: range, size: float, seed: int) -> Ids:
    """`size` is relative to each embedding's root mean square."""
    strength = round(size * UNIT) << DIRECTION_BITS
    marks = {place: strength | derive_seed(seed, place) % DIRECTIONS for place in places}
    return tuple(token | marks.get(place, 0) << TOKEN_BITS for place, token in enumerate(ids))


def without_noise(ids: Ids) -> Ids:
    """Scorers that read a branch again are given its prompt as it was written."""
    return ids if max(ids, default=0) <= TOKEN_MASK else tuple(token & TOKEN_MASK for token in ids)
