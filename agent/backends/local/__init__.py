"""The local backend: any causal language model of transformers, run in this process."""

from demur.backends.local.loading import borrow, load

__all__ = ["borrow", "load"]
