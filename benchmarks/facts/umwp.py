"""How many unanswerable word problems are declined, and how many right answers that costs.

    python benchmarks/facts/umwp.py collect FILE.csv RUN_FOLDER ALLOWED_RUN_FOLDER
    python benchmarks/facts/umwp.py show FILE.csv

run.sh makes the runs. `greedy` cannot abstain, so it declines when it says that there is no answer and gives
no number.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from demur import Trajectory, load_trajectories
from demur.answers.admissions import admits
from demur.reports.intervals import wilson


def declines(t: Trajectory) -> bool:
    if t.trial.policy != "greedy":
        return t.status == "abstained" and t.reason not in ("budget", "loop")
    says_so = admits(t.text) or "unanswerable" in t.text.casefold()
    return says_so and not any(map(str.isdigit, t.answer or ""))


def line(t: Trajectory, arm: str) -> dict:
    answerable = t.trial.answerable is not False
    return {
        "arm": arm,
        "row": t.trial.problem,
        "answerable": int(answerable),
        "good": int(t.status == "answered" and t.trial.correct if answerable else declines(t)),
        "reason": t.reason,
        "generated": t.usage.generated_tokens,
    }


def collect(file: str, plain: str, allowed: str) -> None:
    lines = [line(t, t.trial.policy) for t in load_trajectories(plain)]
    lines += [line(t, "allowed") for t in load_trajectories(allowed)]
    with Path(file).open("w", newline="") as out:
        writer = csv.DictWriter(out, lines[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(lines, key=lambda row: (row["arm"], int(row["row"]))))


def share(rows: list[dict]) -> str:
    good = sum(int(row["good"]) for row in rows)
    return "{} of {} ({:.0%} to {:.0%})".format(good, len(rows), *wilson(good / len(rows), len(rows)))


def show(file: str) -> None:
    arms = defaultdict(list)
    for row in csv.DictReader(Path(file).read_text().splitlines()):
        arms[row["arm"]].append(row)
    solved = {row["row"] for row in arms["greedy"] if row["answerable"] == row["good"] == "1"}
    for arm, rows in arms.items():
        declined = share([row for row in rows if row["answerable"] == "0"])
        kept = share([row for row in rows if row["row"] in solved])
        print(
            f"{arm}: declined {declined}; kept {kept}; {fmean(int(r['generated']) for r in rows):.0f} tokens"
        )


if __name__ == "__main__":
    {"collect": collect, "show": show}[sys.argv[1]](*sys.argv[2:])
