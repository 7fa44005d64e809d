"""MBPP: write a function, guided by the one test that is shown, and graded by all of them.

    python benchmarks/checks/mbpp.py DATA/mbpp/report.jsonl runs/mbpp greedy self-correct resample retry

Only rows whose reference solution runs in the sandbox are used.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from harness import Arm, Row, append, outcome, read_rows, solve

from demur import Attempt, Check, Task, checks

MAX_TOKENS = 1000
INSTRUCTIONS = (
    "Write the Python function that the task asks for. Reply with one code block that holds the function and "
    "its imports, with no comments, tests or explanation."
)
EXAMPLE = (
    "Write a function to count the vowels in a string.\nIt must pass: assert count_vowels('reason') == 3",
    "```python\ndef count_vowels(text):\n    return sum(letter in 'aeiou' for letter in text.lower())\n```",
)


def ask(row: Row) -> str:
    return f"{row['question']}\nIt must pass: {row['shown_tests'][0]}"


def shown_test(attempt: Attempt) -> object:
    assert attempt.row
    return checks.python([*attempt.row["imports"], *attempt.row["shown_tests"]])(attempt)


def passes_all(row: Row, reply: str) -> bool:
    tests = [*row["imports"], *row["shown_tests"], *row["hidden_tests"]]
    try:
        return checks.python(tests)(Attempt(text=reply)) is None
    except checks.CannotCheck:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("arms", nargs="+")
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    given = read_rows(options.data)[options.skip :][: options.limit]
    rows = [row for row in given if passes_all(row, f"```python\n{row['reference']}\n```")]
    print(f"The sandbox runs {len(rows)} of {len(given)} reference solutions.", flush=True)
    task = Task(INSTRUCTIONS, [EXAMPLE], checks=[Check(shown_test, on="step")], name="mbpp")
    arms = [Arm(name, name, task) for name in options.arms]
    for row, arm, result in solve(rows, ask, arms, options.out, MAX_TOKENS):
        unguided = arm.name == "greedy"  # its reply is graded whatever the check said
        reply = result.text if result.status == "answered" else result.best_guess if unguided else None
        right = reply is not None and passes_all(row, reply)
        append(options.out / "outcomes.jsonl", outcome(row, arm, result, right))


if __name__ == "__main__":
    main()
