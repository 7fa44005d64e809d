"""What is needed to write a scorer. Each built-in one is a module here, listed in `registry`."""

from demur.core.scorer import PathScorer, Reader, Reading, Studied, TokenScorer, Trace, TraceScorer

__all__ = ["PathScorer", "Reader", "Reading", "Studied", "TokenScorer", "Trace", "TraceScorer"]
