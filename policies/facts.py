"""The default policy's part where the model may not know, or the question may have no answer."""

from __future__ import annotations

import re
from collections.abc import Sequence

from demur.answers.admissions import admits
from demur.answers.claims import content_words
from demur.answers.conclusions import calculates
from demur.answers.inquiries import asked_in, has_passage
from demur.answers.markup import sentences
from demur.core.actions import ROOT, Abstain, Answer, Continue, Move, Verdict
from demur.core.trajectory import Trajectory, reply_of
from demur.policies.common import has_fault
from demur.policies.recall import SHORT_ANSWER, Recall, standing_replies

SAMPLES = {"medium": 4, "high": 8}
TEMPERATURE = 0.7
SURE = 0.5
"""The probability of an answer's least likely token, from which one short answer is enough to confirm it."""
CERTAIN = 0.85
"""From this it needs no confirming: a model that may say "unknown" sometimes says so of what it knows."""

_DIRECT = 2  # sentences, in a reply that only looks its answer up
_WHAT = re.compile(r"(?i)\bwhat")
_AMOUNT = re.compile(r"(?i)\b(?:what|how)\b")
_DEPENDS = re.compile(r"(?i)\b(?:var(?:y|ies)|depend(?:s|ing))\b")


def decide_fact(t: Trajectory, effort: str) -> Sequence[Move] | Verdict | None:
    """None unless a fact was asked for, and one reply has recalled it rather than worked it out."""
    replies = standing_replies(t)
    if t.inquiry != "fact" or len(replies) != 1 or has_fault(t, replies[0]):
        return None
    recall = Recall(t, replies[0])
    if recall.tip.answer is None and admits(recall.opening):
        return Abstain(reason="unanswerable" if has_passage(t.messages) else "unknown")
    if effort == "low" or not _is_one_fact(recall):
        return None
    drawn = len(recall.short_answers)
    probability = recall.probability or 0
    if drawn and probability >= CERTAIN:
        return Answer(recall.tip.id, reason="agreement" if recall.agreeing else "low-risk")
    if drawn == 1 and probability >= SURE and recall.agreeing:
        return Answer(recall.tip.id, reason="agreement")
    if drawn > 1:
        return _verdict(recall)
    if not t.tokens_left:
        return None
    greedy = Continue(ROOT, aside=SHORT_ANSWER, reason="for a short answer")
    samples = Continue(ROOT, SAMPLES[effort], TEMPERATURE, aside=SHORT_ANSWER, reason="it is in doubt")
    if drawn:
        return [samples]
    return [greedy] if probability >= SURE else [greedy, samples]


def unanswerable(t: Trajectory, effort: str) -> Abstain | None:
    """If most attempts at a problem, and two unless effort is low, end by saying that it lacks something."""
    admitting = admissions(t)
    replies = sum(tip.end == "stop" for tip in t.finished)
    enough = admitting >= (1 if effort == "low" else 2) and 2 * admitting > replies
    return Abstain(reason="unanswerable") if enough else None


def admissions(t: Trajectory) -> int:
    """How many attempts at a problem have ended with no answer, and say that it lacks something."""
    if not (t.expects_answer or (t.poses_problem and t.inquiry)):
        return 0
    replies = (tip for tip in t.finished if tip.end == "stop" and tip.answer is None)
    return sum(admits(reply_of(t.path(tip.id))) for tip in replies)


def _verdict(recall: Recall) -> Verdict:
    """A description can be put in many ways, so it is not doubted for scattering."""
    if recall.support > 0.5:
        return Answer(recall.tip.id, reason="agreement")
    mostly_unknown = 2 * recall.unknowns > len(recall.short_answers)
    describes = _WHAT.search(asked_in(recall.t.question)) and not recall.is_specific
    if describes and not mostly_unknown:
        return Answer(recall.tip.id, reason="only-trace")
    unsaid = recall.unknowns and has_passage(recall.t.messages)
    return Abstain(recall.guess, reason="unanswerable" if unsaid else "unknown")


def _is_one_fact(recall: Recall) -> bool:
    """False for code, for "it depends", and for what was worked out from the question's text or numbers."""
    t = recall.t
    reply = reply_of(t.path(recall.tip.id))
    if calculates(reply) or "```" in reply or _DEPENDS.search(recall.opening):
        return False
    answer = recall.tip.answer or ""
    if answer and has_passage(t.messages) and len(sentences(reply)) > _DIRECT:
        return False
    is_new_number = any(map(str.isdigit, answer)) and not content_words(answer) <= content_words(t.question)
    return not (t.poses_problem and is_new_number and _AMOUNT.search(asked_in(t.question)))
