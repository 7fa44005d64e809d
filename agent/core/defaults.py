"""Defaults that the command line shows in its help, kept free of imports."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
SMALLER_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
STRONGER_KEY = "DEMUR_ESCALATE_API_KEY"
SCORE_SIGNALS = ("adversarial", "arithmetic", "entropy", "nll", "tcb")
LOWER_IS_RISKIER = frozenset(
    {"ccp", "graph", "logit-margin", "margin", "prm", "self-certainty", "tcb", "top-confidence"}
)
"""Each scorer says so itself, but asking it would load torch. A test keeps the two the same."""
