"""Problem sets, read from files or from the `datasets` library."""

from demur.experiments.data.loading import load_problems
from demur.experiments.data.problem import Problem

__all__ = ["Problem", "load_problems"]
