"""Bookings: five fields, each a span of the message or null, with `checks.quotes`.

python benchmarks/checks/bookings.py DATA/bookings/report.jsonl runs/bookings greedy self-correct
"""

from __future__ import annotations

import argparse
import json
from operator import itemgetter
from pathlib import Path

from booking_task import EXAMPLES, INSTRUCTIONS, Booking, is_right
from harness import Arm, append, outcome, read_rows, solve

from demur import Task, checks

MAX_TOKENS = 1000
TASK = Task(INSTRUCTIONS, EXAMPLES, output=Booking, checks=[checks.quotes()], name="bookings")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("arms", nargs="+")
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    rows = read_rows(options.data)[: options.limit]
    arms = [Arm(name, name, TASK) for name in options.arms]
    for row, arm, result in solve(rows, itemgetter("question"), arms, options.out, MAX_TOKENS):
        right = result.answer is not None and is_right(json.loads(result.answer), row["answer"])
        record = outcome(row, arm, result, right) | {"doubtful": len(result.doubtful)}
        append(options.out / "outcomes.jsonl", record)


if __name__ == "__main__":
    main()
