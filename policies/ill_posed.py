"""A word problem that lacks something. Left alone, a model assumes the rest, and sounds no less sure."""

from __future__ import annotations

import re

from demur import prompts
from demur.answers.admissions import admits
from demur.answers.conclusions import calculates
from demur.core.actions import ROOT, Abstain, Continue, Move, Way
from demur.core.trajectory import Step, Trajectory, reply_of

IS_MISSING = prompts.render("is_missing")
REVIEW = Way("review of the problem", instructions=prompts.render("review"))
SUSPECT = 0.2
"""The probability of "yes" that is worth a second look. A model that has just answered leans to "no"."""

_STORY = 12  # words; a bare sum lacks nothing
_ASKS = re.compile(r"(?i)\b(?:how|what)\b")


def review(t: Trajectory, first: Step) -> list[Move] | Abstain:
    """An abstention takes both the model's suspicion, and an attempt that says what is missing.

    Empty if there is nothing to ask now.
    """
    if not _is_word_problem(t, first):
        return []
    asked = [aside for aside in t.asides(first.id) if aside.preface == IS_MISSING]
    if not asked:
        return (
            [Continue(first.id, aside=IS_MISSING, reason="whether anything is missing")]
            if t.tokens_left
            else []
        )
    if (asked[0].yes or 0) < SUSPECT:
        return []
    reviews = [tip for tip in t.tips if tip.way == REVIEW.name]
    if any(tip.end and admits(reply_of(t.path(tip.id))) for tip in (first, *reviews)):
        return Abstain(reason="unanswerable")
    if reviews or not t.tokens_left:
        return []
    return [Continue(ROOT, temperature=0, reason="something may be missing", way=REVIEW)]


def _is_word_problem(t: Trajectory, first: Step) -> bool:
    """A task that expects an answer, or has checks, says that there is one."""
    if t.expects_answer or t.checked or not t.poses_problem or first.end != "stop":
        return False
    if len(t.question.split()) < _STORY or not _ASKS.search(t.question):
        return False
    reply = reply_of(t.path(first.id))
    return "```" not in reply and (calculates(reply) or (first.answer is not None and admits(reply)))
