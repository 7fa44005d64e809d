"""Defaults that the command line shows in its help, kept free of imports."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
