"""`entropy` on the answer channel."""

from demur.scorers import entropy
from demur.scorers.answer_channel import of_distribution

SCORER = of_distribution(entropy.SCORER)
