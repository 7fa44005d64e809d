"""The default policy's part where the model may not know, or the question may have no answer."""

from __future__ import annotations

from collections.abc import Sequence

from demur.answers.admissions import admits
from demur.answers.conclusions import calculates
from demur.answers.inquiries import has_passage
from demur.core.actions import ROOT, Abstain, Answer, Continue, Move, Verdict
from demur.core.trajectory import Step, Trajectory, reply_of
from demur.policies.common import has_fault
from demur.policies.recall import SHORT_ANSWER, Recall, standing_replies

SAMPLES = {"medium": 4, "high": 8}
TEMPERATURE = 0.7
SURE = 0.5
"""The probability of an answer's least likely token, above which it needs no samples."""


def decide_fact(t: Trajectory, effort: str) -> Sequence[Move] | Verdict | None:
    """None unless a fact was asked for, and one reply has recalled it rather than worked it out."""
    replies = standing_replies(t)
    if t.inquiry != "fact" or len(replies) != 1 or has_fault(t, replies[0]):
        return None
    recall = Recall(t, replies[0])
    if recall.tip.answer is None and admits(recall.opening):
        return Abstain(reason="unanswerable" if has_passage(t.messages) else "unknown")
    if effort == "low" or _is_worked_out(t, recall.tip):
        return None
    drawn = len(recall.short_answers)
    is_sure = (recall.probability or 0) >= SURE
    if drawn == 1 and is_sure and recall.agreeing:
        return Answer(recall.tip.id, reason="agreement")
    if drawn > 1:
        return _verdict(recall, is_sure)
    if not t.tokens_left:
        return None
    greedy = Continue(ROOT, aside=SHORT_ANSWER, reason="for a short answer")
    samples = Continue(ROOT, SAMPLES[effort], TEMPERATURE, aside=SHORT_ANSWER, reason="it is in doubt")
    if drawn:
        return [samples]
    return [greedy] if is_sure else [greedy, samples]


def unanswerable(t: Trajectory, effort: str) -> Abstain | None:
    """If most attempts at a problem, and two unless effort is low, end by saying that it lacks something."""
    if not (t.expects_answer or (t.poses_problem and t.inquiry)):
        return None
    replies = [tip for tip in t.finished if tip.end == "stop"]
    admitting = sum(tip.answer is None and admits(reply_of(t.path(tip.id))) for tip in replies)
    enough = admitting >= (1 if effort == "low" else 2) and 2 * admitting > len(replies)
    return Abstain(reason="unanswerable") if enough else None


def _verdict(recall: Recall, is_sure: bool) -> Verdict:
    """A description can be put in many ways, so only names and numbers are doubted for scattering."""
    if recall.support > 0.5:
        return Answer(recall.tip.id, reason="agreement")
    mostly_unknown = 2 * recall.unknowns > len(recall.short_answers)
    if mostly_unknown and has_passage(recall.t.messages):
        return Abstain(recall.answer, reason="unanswerable")
    if mostly_unknown or (not is_sure and any(word.specific for word in recall.claim)):
        return Abstain(recall.answer, reason="unknown")
    return Answer(recall.tip.id, reason="only-trace")


def _is_worked_out(t: Trajectory, tip: Step) -> bool:
    reply = reply_of(t.path(tip.id))
    has_numeric_answer = t.poses_problem and any(map(str.isdigit, tip.answer or ""))
    return has_numeric_answer or calculates(reply) or "```" in reply
