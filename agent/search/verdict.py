"""From a policy's verdict to the result. No policy can answer a branch that was cut off or has a fault."""

from __future__ import annotations

from demur import prompts
from demur.answers.admissions import admits
from demur.answers.conclusions import calculates
from demur.answers.markup import sentences
from demur.core.actions import Abstain, Answer, Verdict
from demur.core.field_votes import FieldVotes, fields_of, passed
from demur.core.risk_rule import trace_risk
from demur.core.trajectory import (
    Decision,
    Field,
    Step,
    Trajectory,
    failed_checks,
    last_attempt,
    reply_of,
    standing_fault,
)
from demur.core.voting import tally
from demur.errors import ModelError, PolicyError
from demur.planning.plan import Plan
from demur.policies.recall import Recall, doubtful_sentences
from demur.risk.calibration import UNCERTIFIED
from demur.search.moves import step_at

_HISTORY = (
    "The calibration covers single questions. After earlier messages there is no certificate, and confidence "
    "is only a guide."
)
_NO_ANSWER_TO_GIVE = ("unknown", "unanswerable")
_ABOVE_CERTIFIED = "The certificate is for a threshold of {:.3f}. At a higher min_confidence there is none."


def out_of_tokens(t: Trajectory) -> Abstain:
    return Abstain(_leader(t), reason="budget")


class Judge:
    """Writes the outcome into the trajectory."""

    def __init__(self, t: Trajectory, plan: Plan) -> None:
        self.t = t
        self.plan = plan

    def conclude(self, verdict: Verdict) -> Decision:
        recall = Recall.of(self.t)
        if recall:
            recall.tip.answer = recall.guess if isinstance(verdict, Abstain) else recall.answer
        decision = self._consider(verdict) if isinstance(verdict, Answer) else self._decline(verdict)
        if self.t.tip is not None:
            self._weigh(self.t.steps[self.t.tip], recall)
        return decision

    def _weigh(self, tip: Step, recall: Recall | None) -> None:
        """Give the best guess its risk, and name its doubtful fields or sentences."""
        t = self.t
        path = t.path(tip.id)
        if t.inquiry and t.status == "answered" and not calculates(t.text):
            t.doubtful = doubtful_sentences(t, tip)
        if t.typed:
            votes = FieldVotes(t, [tip, *passed(t)])
            t.doubtful = votes.doubtful(tip)
            t.risk = 1.0 if standing_fault(path) else votes.risk(tip)
        elif recall:
            t.risk = recall.risk
        elif t.probabilities and tip.answer in t.probabilities:
            t.risk = 1.0 if standing_fault(path) else 1 - t.probabilities[tip.answer]
        elif any(step.risk_measured for step in last_attempt(path)):
            t.risk = trace_risk(path)

    def _consider(self, verdict: Answer) -> Decision:
        t = self.t
        tip = step_at(t, verdict.tip, verdict)
        if tip.end is None:
            raise PolicyError(f"{verdict}: that branch has not finished. Answer with one of t.finished.")
        if tip.end != "stop":
            return self._decline(Abstain(_leader(t), reason="budget" if tip.end == "budget" else "no-answer"))
        alike = [end for end in t.finished if end.end == "stop" and end.answer == tip.answer]
        sound = next((end for end in (tip, *alike) if not standing_fault(t.path(end.id))), None)
        if sound is None and failed_checks(t.path(tip.id)):
            return self._fail(tip)
        if sound is None:
            self._is_sure(tip)
            return self._abstain("fault", tip.answer, tip)
        if not self._is_sure(sound):
            guess = reply_of(t.path(sound.id)) if sound.answer is None else sound.answer
            return self._abstain("low-confidence", guess, sound)
        return self._answer(sound, str(verdict.reason))

    def _decline(self, verdict: Abstain) -> Decision:
        t = self.t
        endings = {step.end for step in t.steps if not step.aside}
        if "nan" in endings and "stop" not in endings:
            raise ModelError("The model's logits are not numbers (NaN). Check its weights, or use float32.")
        if isinstance(verdict.best_guess, Step):
            raise PolicyError("The policy gave Abstain a Step as its best guess. Pass the step's .answer.")
        rejected = [tip for tip in t.tips if failed_checks(t.path(tip.id))]
        if rejected and not passed(t) and verdict.reason == "unanswerable":
            return self._abstain("unanswerable", None, rejected[0])
        if rejected and not passed(t):
            return self._fail(min(rejected, key=self._shortfall))
        guess = None if verdict.best_guess is None else str(verdict.best_guess)
        tips = [tip for tip in t.finished if not failed_checks(t.path(tip.id))]
        behind = next((tip for tip in tips if tip.answer is not None and tip.answer == guess), None)
        self._is_sure(behind)
        refused = guess is None and any(tip.refusal for tip in t.finished)
        return self._abstain("refusal" if refused else str(verdict.reason), guess, behind)

    def _shortfall(self, tip: Step) -> tuple[bool, bool, int, int]:
        """The best attempt is whole, then valid, then rejected by the fewest checks, or else the furthest."""
        path = self.t.path(tip.id)
        rejections = {result.name for result in failed_checks(path) if result.outcome == "rejected"}
        whole = tip.end == "stop"
        return not whole, self.t.typed and tip.answer is None, len(rejections), 0 if whole else -len(path)

    def _fail(self, tip: Step) -> Decision:
        """No reply passed the checks. Where one has no short answer, all of it is the best guess."""
        path = self.t.path(tip.id)
        self.t.failed_checks = list(dict.fromkeys(result.message for result in failed_checks(path)))
        return self._abstain("check", reply_of(path) if tip.answer is None else tip.answer, tip)

    def _is_sure(self, tip: Step | None) -> bool:
        """Give the best guess its confidence, if calibrated. False if that is too low to answer."""
        t = self.t
        calibration = self.plan.calibration
        if not (calibration and calibration.confidence) or (tip and not calibration.confidence.covers(tip)):
            return True
        t.confidence = calibration.confidence.of(t, tip) if tip else None
        certificate = calibration.certificate
        certified = certificate.threshold if certificate else 0.0
        threshold = max(certified, self.plan.min_confidence or 0.0)
        if threshold > certified:
            t.notes = [note for note in t.notes if note != UNCERTIFIED]
        if certificate and threshold > certified:
            t.note(_ABOVE_CERTIFIED.format(certified))
            certificate = None
        if len(t.messages) > 1:
            t.notes.append(_HISTORY)
        else:
            t.notes += self.plan.watch.notes(t, calibration.drift)
            t.certificate = certificate.stated() if certificate else None
        return t.confidence is None or t.confidence >= threshold

    def _answer(self, tip: Step, reason: str) -> Decision:
        t = self.t
        path = t.path(tip.id)
        for step in path:
            step.kept = True
        t.usage.kept_tokens = sum(len(step.token_ids) for step in path)
        t.usage.discarded_tokens -= t.usage.kept_tokens
        t.status = "answered"
        t.reason = reason or None
        t.tip = tip.id
        t.answer = t.best_guess = tip.answer
        t.text = tip.answer if self.plan.task.labels and tip.answer else reply_of(path)
        return Decision("answer", tip.id, reason, tip.id, 1, t.round)

    def _abstain(self, reason: str, guess: str | None, tip: Step | None) -> Decision:
        t = self.t
        t.status = "abstained"
        t.reason = reason
        t.best_guess = guess
        t.tip = tip.id if tip else None
        t.text = prompts.render(
            "abstain",
            reason=reason,
            best_guess=guess,
            failed_checks=t.failed_checks,
            unchecked=bool(tip and tip.fault_kind == "unchecked"),
            lacking=[field.path for field in self._fields(tip) if field.absent and field.required],
            fault=self._fault(tip) if reason == "fault" else None,
            refusal=next((end.refusal for end in t.finished if end.refusal), None),
            admission=self._admission() if guess is None and reason in _NO_ANSWER_TO_GIVE else "",
            partial=self._partial() if guess is None and reason in ("budget", "refusal") else "",
        )
        return Decision("abstain", t.tip, reason, t.tip, 1, t.round)

    def _fields(self, tip: Step | None) -> list[Field]:
        return list(fields_of(self.t, tip).values()) if tip else []

    def _fault(self, tip: Step | None) -> Step | None:
        """The step whose fault stands on the best guess, or else on the latest branch that has one."""
        tips = [tip] if tip else []
        faults = (standing_fault(self.t.path(end.id)) for end in tips + self.t.tips[::-1])
        return next(filter(None, faults), None)

    def _admission(self) -> str:
        """The model's own words for why it has no answer. Of a reply that still gives one, only those."""
        t = self.t
        replies = {tip.id: reply_of(t.path(tip.id)) for tip in t.finished}
        whole = (replies[tip.id] for tip in t.finished if tip.answer is None)
        parts = (sentence for reply in replies.values() for sentence in sentences(reply) if admits(sentence))
        return next(filter(admits, whole), None) or next((f"I don't know. {part}" for part in parts), "")

    def _partial(self) -> str:
        """The longest sound reply that was cut off, where the reply itself is what the user wanted."""
        t = self.t
        if t.expects_answer:
            return ""
        cut_off = [tip for tip in t.finished if tip.end == "budget" or tip.refusal]
        paths = [t.path(tip.id) for tip in cut_off if not tip.thinking]
        return max((reply_of(path) for path in paths if not standing_fault(path)), key=len, default="")


def _leader(t: Trajectory) -> str | None:
    tips = [tip for tip in t.finished if not failed_checks(t.path(tip.id))]
    return next((candidate.answer for candidate in tally(tips)), None)
