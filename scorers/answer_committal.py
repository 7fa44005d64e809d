"""`committal` on the answer channel."""

from demur.scorers import committal
from demur.scorers.answer_channel import of_distribution

SCORER = of_distribution(committal.SCORER)
