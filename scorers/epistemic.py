"""Epistemic uncertainty (arXiv 2605.07776): ‖∇_θ p‖² for the chosen token's probability.

Moving the weights changes the prefix's keys and values too, so every pass reads the whole trace.
"""

from __future__ import annotations

from dataclasses import replace
from operator import methodcaller
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from demur.protocols import TraceScorer
from demur.scorers.profile import profiled
from demur.traces import Studied, Trace

if TYPE_CHECKING:
    from demur.backends.local.reader import Reader

DIRECTIONS = 16


def epistemic(
    trace: Trace, reader: Reader, *, directions: PositiveInt = DIRECTIONS, exact: bool = False
) -> Studied:
    attempt = replace(trace, first=trace.attempt)
    values = reader.gradient_norms(reader.whole(attempt), reader.targets(attempt), directions, exact)
    return profiled("epistemic", attempt.by_step(values.tolist()), len(trace.scored))


SCORER = TraceScorer("epistemic", epistemic, needs="gradients", check=methodcaller("check_weights"))
