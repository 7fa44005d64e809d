"""A policy that tries every kind of second opinion on a first attempt that is in doubt, for `flips.py`."""

from demur.core.risk_rule import trace_risk
from demur.policies import ROOT, Abstain, Answer, Backtrack, Continue, Way, deliberation, opinions
from demur.policies.self_correct import SelfCorrect

FORKS = ("adversarial-trace", "committal", "random")


class Trials:
    """Its branches are grown and mended as the default policy's are, which can therefore replay them."""

    signals = SelfCorrect().signals | {"adversarial-trace"}

    def __init__(self, low_risk: float, noises: str = "0.5") -> None:
        self.policy = SelfCorrect(low_risk=low_risk, opinions="runner-up")
        self.noises = [float(size) for size in str(noises).split("+")]
        self.wants = self.policy.wants

    def decide(self, t):
        if not t.steps:
            return [Continue(ROOT, temperature=0)]
        failed = [tip for tip in t.finished if tip.round == t.round - 1 and tip.fault]
        moves = list(filter(None, (self.policy._next(t, tip) for tip in [*t.open, *failed])))
        first = next((tip for tip in t.finished if not (tip.fault and tip.retracted)), None)
        if moves or first is None:
            return moves or Abstain()
        doubted = first.answer is not None and trace_risk(t.path(first.id)) >= self.policy.low_risk
        return self.trials(t, first) if doubted and not any(s.way for s in t.steps) else Answer(first.id)

    def trials(self, t, first):
        path = t.path(first.id)
        moves = [Continue(ROOT, reason="sample")]
        moves += filter(None, (opinions.fresh_opinion(t, kind, 0) for kind in ("prompt", "restate")))
        moves += [opinions.fresh_opinion(t, "noise", size) for size in self.noises]
        moves.append(
            Continue(ROOT, temperature=0, way=Way(deliberation.THINKING, thinking=True, early_exit=True))
        )
        for name in FORKS if opinions.words(path) else ():
            place = t.rng().choice(opinions.words(path)) if name == "random" else opinions.peak(path, [name])
            if place:
                moves.append(Backtrack(first.id, place[0].id, temperature=0, token=place[1], reason=name))
        return moves
