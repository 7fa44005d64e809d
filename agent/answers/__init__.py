"""Find the final answer of a reply, and tell whether two answers are the same."""

from demur.answers.comparison import equivalent
from demur.answers.extraction import extract

__all__ = ["equivalent", "extract"]
