"""The work that every contestant is given, and the clock."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

SAMPLES = 8
TEMPERATURE = 0.7


@dataclass
class Work:
    model: str
    small_model: str
    questions: list[str]
    chats: list[list[dict[str, str]]]
    prompts: list[list[int]]
    singles: int
    """How many problems are answered one at a time."""
    answer_tokens: int
    batch_tokens: int
    """The cap on each answer in the many-problem row, and among the samples."""
    llama_server: str | None = None
    gguf: str | None = None


def timed(run: Callable[[], int]) -> dict[str, float]:
    """`run` returns how many tokens it produced."""
    began = time.perf_counter()
    tokens = run()
    return {"seconds": time.perf_counter() - began, "tokens": tokens}


def serve(measures: dict[str, Callable[[Work], dict[str, Any]]]) -> None:
    """Each measure runs in a process of its own: work in on standard input, figures out on the last line."""
    print("\n" + json.dumps(measures[sys.argv[1]](Work(**json.load(sys.stdin)))), flush=True)
