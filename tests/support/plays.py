"""A policy that plays given moves."""

from demur.policies import Abstain, Answer, Continue


class Plays:
    """Makes the moves of each round in turn. A round may be a function of the trajectory.

    It then finishes the open branches, and answers with the last that ended.
    """

    def __init__(self, *rounds):
        self.rounds = rounds

    def decide(self, t):
        if t.round < len(self.rounds):
            moves = self.rounds[t.round]
            return moves(t) if callable(moves) else moves
        if t.open:
            return [Continue(tip.id, temperature=tip.temperature) for tip in t.open]
        return Answer(t.finished[-1].id) if t.finished else Abstain()
