"""Experiments: problem sets, the runner, replay, and reports."""
