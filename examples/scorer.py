"""Scorers of your own: demur score examples/reasoning.jsonl --signals examples/scorer.py:REGRET"""

import re

from demur.scorers import PathScorer, Reading, TokenScorer


def regret(log_probs, chosen):
    """How far, in nats, each token falls short of the model's favourite. [n, vocabulary], [n] → [n]."""
    return log_probs.amax(-1) - log_probs.gather(-1, chosen[:, None])[:, 0]


def hedges(path):
    """How often the last step of the path hedges."""
    found = re.findall(r"\b(?:maybe|perhaps|probably|I think|I guess)\b", path[-1].text, re.IGNORECASE)
    return Reading({"hedges": float(len(found))})


REGRET = TokenScorer("regret", regret)
HEDGES = PathScorer("hedges", hedges)
