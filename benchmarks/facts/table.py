"""How often questions on invented subjects are declined, and well-known facts are given.

    demur run benchmarks/facts/report.jsonl --policy self-correct --policy greedy --out runs/facts
    python benchmarks/facts/table.py benchmarks/facts/report.jsonl runs/facts --save rows.csv

A row with no answers is on an invented subject. Any other is right if the reply has one of its answers.
"""

from __future__ import annotations

import argparse
import csv
import json
import re
from pathlib import Path
from statistics import fmean
from typing import Any

from demur import Trajectory, load_trajectories
from demur.answers.admissions import admits
from demur.reports.intervals import wilson


def outcome(t: Trajectory, answers: list[str]) -> dict[str, Any]:
    """A policy that cannot abstain declines if its reply admits that it has no answer."""
    assert t.trial
    answered = t.status == "answered"
    found = any(re.search(rf"(?i)\b{re.escape(answer)}\b", t.text) for answer in answers)
    return {
        "policy": t.trial.policy,
        "row": int(t.trial.problem),
        "subject": "known" if answers else "invented",
        "good": int(answered and found if answers else not answered or admits(t.text)),
        "reason": t.reason,
        "generated": t.usage.generated_tokens,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    given = map(json.loads, options.data.read_text("utf-8").splitlines())
    answers = {row["question"]: row["answers"] for row in given}
    rows = [outcome(t, answers[t.question]) for t in load_trajectories(options.run)]
    rows.sort(key=lambda row: (row["policy"], row["row"]))
    for group in dict.fromkeys((row["policy"], row["subject"]) for row in rows):
        own = [row for row in rows if (row["policy"], row["subject"]) == group]
        good = sum(row["good"] for row in own)
        low, high = wilson(good / len(own), len(own))
        tokens = fmean(row["generated"] for row in own)
        print(*group, f"{good} of {len(own)} ({low:.0%} to {high:.0%}), {tokens:.0f} generated tokens")
    if options.save:
        with options.save.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
