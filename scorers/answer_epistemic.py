"""`epistemic` on the answer channel."""

from __future__ import annotations

from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from demur.protocols import TraceScorer
from demur.scorers.answer_channel import STRIDE, on_answer
from demur.scorers.epistemic import DIRECTIONS
from demur.traces import Studied, Trace

if TYPE_CHECKING:
    from demur.backends.local.reader import Reader


def answer_epistemic(
    trace: Trace,
    reader: Reader,
    *,
    stride: PositiveInt = STRIDE,
    directions: PositiveInt = DIRECTIONS,
    exact: bool = False,
) -> Studied:
    norms = partial(reader.gradient_norms, directions=directions, exact=exact)
    return on_answer("answer-epistemic", trace, reader, stride, norms, fresh=True)


SCORER = TraceScorer(
    "answer-epistemic", answer_epistemic, "finished", "gradients", check=methodcaller("check_weights")
)
