"""The answer channel along a thought: at its turns, a fork closes it and reads the answer.

The method is that of arXiv 2504.15895, with agreement between readouts as a further condition.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from itertools import accumulate, takewhile

from demur import prompts
from demur.core.jobs import Decode, Decoded, Job, Rounds
from demur.core.step_rule import LONG
from demur.core.trajectory import Step, Trajectory
from demur.scorers import nll
from demur.search.context import context_ids
from demur.search.step_jobs import JobBuilder
from demur.search.ways import Ways

CANNOT_WATCH = "This backend gives no log-probs for a given prefix, so thoughts get no early exit."

_CUE = prompts.render("provisional_cue")
_LONGEST_ANSWER = 24  # tokens
_BOX_CLOSED = r"^(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"


def read_thoughts(
    t: Trajectory, steps: list[Step], ways: Ways, answer_in: Callable[[Step, str], str | None]
) -> Rounds:
    """Give a provisional answer to each of the steps that is due one, as far as the budget allows."""
    due = [step for step in steps if _is_due(t, step, ways.builder(step.way))]
    jobs = {
        step.id: _job(t, step, ways.builder(step.way)) for step in due[: t.tokens_left // _LONGEST_ANSWER]
    }
    if not jobs:
        return
    asked: list[Job] = list(jobs.values())
    for (place, job), decoded in zip(jobs.items(), (yield asked), strict=True):
        step = t.steps[place]
        t.usage.discarded_tokens += len(decoded.token_ids)
        t.usage.scoring_tokens += len(job.prefix) - job.seen
        t.usage.reprefilled_tokens += decoded.reprefilled
        box = re.match(_BOX_CLOSED, "".join(decoded.tokens))
        step.provisional = answer_in(step, _CUE + box[0]) if box else None
        step.provisional_probability = _probability(decoded, box.end() - 1) if box else 0.0


def _is_due(t: Trajectory, step: Step, builder: JobBuilder) -> bool:
    if not (builder.settings.early_exit and step.thinking) or step.end or step.model or t.typed:
        return False
    info = builder.backend.info
    if not (info.continues and info.gives("top-log-probs")):
        t.note(CANNOT_WATCH)
        return False
    unread = takewhile(lambda each: each.provisional_probability is None, reversed(t.path(step.id)))
    return sum(len(each.token_ids) for each in unread) >= LONG


def _job(t: Trajectory, step: Step, builder: JobBuilder) -> Decode:
    context = context_ids(t, step.id)
    encode = builder.backend.encode
    prefix = context + encode(builder.closing(step.id), control=True) + encode(_CUE)
    limit = max(0, min(_LONGEST_ANSWER, builder.backend.info.longest - len(prefix)))
    return Decode(t.id, prefix, limit, seen=len(context), scorers=(nll.SCORER,), stop=_BOX_CLOSED)


def _probability(decoded: Decoded, length: int) -> float:
    """Of the tokens that begin within the first `length` characters. How the box is closed is no matter."""
    starts = accumulate(map(len, decoded.tokens), initial=0)
    surprises = zip(starts, decoded.signals["nll"], strict=False)
    return math.exp(-sum(surprise for start, surprise in surprises if start < length))
