"""One line for each policy and problem, and the tables made of them.

    python benchmarks/default_policy/table.py collect FILE.csv RUN_FOLDER...
    python benchmarks/default_policy/table.py show FILE.csv [--seconds SECONDS.csv] [--plot FILE.png]
    python benchmarks/default_policy/table.py wait SECONDS.csv

Two policies are compared on the rows that both have.
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from demur import load_trajectories
from demur.core.trajectory import Trajectory
from demur.reports.intervals import paired_interval, wilson

Rows = dict[str, dict]
"""One policy's, by problem."""

DEFAULT = "self-correct"
PLOTTED = ("greedy", DEFAULT, "adaptive-majority:n=8")
WORDS = ("arm", "problem", "reason")


def arm_of(t: Trajectory) -> str:
    thinking = " --thinking" * bool(t.settings["thinking"]) + " --early-exit" * ("early_exit" in t.settings)
    unfitted = t.trial.policy.startswith(DEFAULT) and "calibration" not in t.settings
    return t.trial.policy + thinking + " --calibration none" * unfitted


def line(t: Trajectory) -> dict:
    return {
        "arm": arm_of(t),
        "problem": t.trial.problem,
        "right": int(bool(t.trial.correct)),
        "answered": int(t.status == "answered" and t.answer is not None),
        "reason": t.reason,
        "generated": t.usage.generated_tokens,
        "thought": sum(len(step.token_ids) for step in t.steps if step.thinking),
        "total": t.usage.total_tokens,
    }


def collect(file: Path, folders: list[Path]) -> None:
    lines = [line(t) for folder in folders for t in load_trajectories(folder) if t.error is None]
    with file.open("w", newline="") as out:
        writer = csv.DictWriter(out, lines[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(lines, key=lambda row: (row["arm"], row["problem"])))


def read(*files: Path) -> dict[str, Rows]:
    found: dict[str, Rows] = defaultdict(dict)
    for row in (row for file in files for row in csv.DictReader(file.read_text().splitlines())):
        values = {key: value if key in WORDS else float(value) for key, value in row.items()}
        found[row["arm"]].setdefault(row["problem"], {}).update(values)
    return found


def mean(rows: Rows, column: str) -> float:
    return fmean(row.get(column, np.nan) for row in rows.values())


def gain(rows: Rows, base: Rows) -> str:
    differences = [rows[key]["right"] - base[key]["right"] for key in rows if key in base]
    low, high = paired_interval(differences)
    return f"{100 * fmean(differences):+.1f} ({100 * low:+.0f} to {100 * high:+.0f})"


def ratio(rows: Rows, base: Rows, column: str) -> str:
    """With an interval from resampling the problems."""
    shared = [key for key in rows if key in base]
    pairs = np.array([(rows[key].get(column, np.nan), base[key].get(column, np.nan)) for key in shared])
    sums = pairs[np.random.default_rng(0).integers(len(pairs), size=(4000, len(pairs)))].sum(1)
    low, high = np.quantile(sums[:, 0] / sums[:, 1], [0.025, 0.975])
    return f"{pairs[:, 0].sum() / pairs[:, 1].sum():.2f} ({low:.2f} to {high:.2f})"


def print_table(headings: list[str], rows: list[list[object]]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (headings, *rows)]
    print(lines[0], "|---" * len(headings) + "|", *lines[1:], "", sep="\n")


def overall(name: str, rows: Rows) -> list[object]:
    low, high = wilson(mean(rows, "right"), len(rows))
    given = {key: row for key, row in rows.items() if row["answered"]}
    accuracy = f"{mean(rows, 'right'):.0%} ({100 * low:.0f}–{100 * high:.0f})"
    costs = [f"{mean(rows, column):,.0f}" for column in ("generated", "total", "seconds")]
    return [
        f"`{name}`",
        len(rows),
        accuracy,
        *costs,
        f"{mean(rows, 'answered'):.0%}",
        f"{1 - mean(given, 'right'):.0%}",
    ]


def against(name: str, rows: Rows, base: Rows) -> list[object]:
    flips = Counter(rows[key]["right"] - base[key]["right"] for key in rows if key in base)
    costs = [ratio(rows, base, column) for column in ("generated", "total", "seconds")]
    return [name, flips.total(), gain(rows, base), f"{flips[1]}, {flips[-1]}", *costs]


def only(rows: Rows, **wanted: str) -> Rows:
    return {key: row for key, row in rows.items() if all(row[k].startswith(v) for k, v in wanted.items())}


def show(arms: dict[str, Rows]) -> None:
    headings = [
        "Policy",
        "Rows",
        "Accuracy",
        "Generated",
        "Total",
        "Seconds",
        "Answered",
        "Error among answers",
    ]
    print_table(headings, [overall(name, rows) for name, rows in arms.items()])
    ours = arms[DEFAULT]
    headings = ["Rows", "Points", "Won, lost", "Generated", "Total", "Seconds"]
    print_table(
        ["Against", *headings], [against(f"`{n}`", ours, rows) for n, rows in arms.items() if n != DEFAULT]
    )
    reasons = sorted({row["reason"] for row in ours.values()})
    print_table(["Verdict", *headings], [against(r, only(ours, reason=r), arms["greedy"]) for r in reasons])
    sets = sorted({key.partition("-")[0] for key in ours})
    parts = {name: [only(rows, problem=each) for each in sets] for name, rows in arms.items()}
    counts = {
        n: [f"{sum(r['right'] for r in p.values()):.0f} of {len(p)}" for p in found]
        for n, found in parts.items()
    }
    print_table(["Right", *sets], [[f"`{name}`", *cells] for name, cells in counts.items()])
    early, whole = arms.get("greedy --thinking --early-exit"), arms.get("greedy --thinking")
    if early and whole:
        row = [*against("Early exit", early, whole), ratio(early, whole, "thought")]
        print_table(["Against whole thoughts", *headings, "Thought"], [row])


def plot(arms: dict[str, Rows], file: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    labels = {"generated": "Generated tokens per problem", "seconds": "Seconds per problem, estimated"}
    for axes, (column, label) in zip(figure.subplots(1, 2, sharey=True), labels.items(), strict=True):
        for name in PLOTTED:
            rows = arms[name]
            accuracy = 100 * mean(rows, "right")
            low, high = (100 * end for end in wilson(accuracy / 100, len(rows)))
            axes.errorbar(
                mean(rows, column), accuracy, [[accuracy - low], [high - accuracy]], fmt="o", label=name
            )
        axes.set(xlabel=label, xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Accuracy (%), with 95% intervals")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    figure.savefig(file, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["collect", "show", "wait"])
    parser.add_argument("file", type=Path)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--seconds", type=Path)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    if args.job == "collect":
        collect(args.file, args.folders)
    elif args.job == "wait":
        arms = read(args.file)
        print("Seconds, as a ratio to greedy's:", ratio(arms[DEFAULT], arms["greedy"], "seconds"))
    else:
        arms = read(*filter(None, [args.file, args.seconds]))
        show(arms)
        if args.plot:
            plot(arms, args.plot)
