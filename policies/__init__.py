"""What is needed to write a policy: the actions, and the shape of a policy."""

from demur.core.actions import ROOT, Abstain, Answer, Backtrack, Continue, Drop, Move, Reflect, Way
from demur.core.policy import Policy
from demur.core.trajectory import Trajectory

__all__ = [
    "ROOT",
    "Abstain",
    "Answer",
    "Backtrack",
    "Continue",
    "Drop",
    "Move",
    "Policy",
    "Reflect",
    "Trajectory",
    "Way",
]
