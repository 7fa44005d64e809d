"""Epistemic uncertainty (arXiv 2605.07776): ‖∇_θ p‖² for the chosen token's probability.

Moving the weights changes the prefix's keys and values too, so every pass reads the whole trace.
"""

from __future__ import annotations

from dataclasses import replace

from pydantic import PositiveInt
from torch import Tensor

from demur.backends.local.reader import Reader
from demur.backends.local.runner import Pass
from demur.protocols import Studied, Trace, TraceScorer
from demur.scorers import weight_gradients
from demur.scorers.profile import profiled

DIRECTIONS = 16


def gradient_norms(reader: Reader, reading: Pass, targets: Tensor, directions: int, exact: bool) -> Tensor:
    if exact:
        return weight_gradients.exact(reader, reading, targets)
    return weight_gradients.estimate(reader, reading, targets, directions)


def epistemic(
    trace: Trace, reader: Reader, *, directions: PositiveInt = DIRECTIONS, exact: bool = False
) -> Studied:
    attempt = replace(trace, first=trace.attempt)
    values = gradient_norms(reader, reader.whole(attempt), reader.targets(attempt), directions, exact)
    return profiled("epistemic", attempt.by_step(values.tolist()), len(trace.scored))


SCORER = TraceScorer("epistemic", epistemic, needs="gradients", check=weight_gradients.check_weights)
