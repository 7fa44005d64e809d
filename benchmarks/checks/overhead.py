"""What a check costs when the first reply passes: the same questions with it and without, in turn.

python benchmarks/checks/overhead.py DATA/mbpp/report.jsonl DATA/bookings/report.jsonl --rows 6

Each question is answered once first, to leave out those that fail and to have its prompt in the cache.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import bookings
import mbpp
from harness import read_rows
from table import ratio

from demur import Agent, Task, checks

POLICY = "self-correct:perturb=never"
"""A reply with checks is not perturbed, so the one with none must not be either."""


def compare(agent: Agent, name: str, cases: Iterable[tuple[str, Task]], count: int) -> None:
    seconds: dict[bool, list[float]] = {True: [], False: []}
    for question, task in cases:
        if agent.solve(question, task=task, effort="low").usage.discarded_tokens:
            continue
        for checked in (True, False) if len(seconds[True]) % 2 else (False, True):
            began = time.perf_counter()
            agent.solve(question, task=task if checked else replace(task, checks=()))
            seconds[checked].append(time.perf_counter() - began)
        if len(seconds[True]) == count:
            break
    print(
        f"{name}, {len(seconds[True])} rows: {ratio(seconds[True], seconds[False])} of the time with no check"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mbpp", type=Path)
    parser.add_argument("bookings", type=Path)
    parser.add_argument("--rows", type=int, default=6)
    options = parser.parse_args()
    coding = Task(mbpp.INSTRUCTIONS, [mbpp.EXAMPLE])
    functions = (
        (mbpp.ask(row), coding.asking(checks=checks.python([*row["imports"], *row["shown_tests"]])))
        for row in read_rows(options.mbpp)
    )
    records = ((row["question"], bookings.TASK) for row in read_rows(options.bookings))
    with Agent(policy=POLICY, preload=True) as agent:
        compare(agent, "checks.python", functions, options.rows)
        compare(agent, "checks.quotes", records, options.rows)


if __name__ == "__main__":
    main()
