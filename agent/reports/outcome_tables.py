"""The tables that count what became of the trajectories. Each count names its group."""

from __future__ import annotations

from demur.reports import groups
from demur.reports.cells import NONE, Cell, Count, Table
from demur.reports.figures import Figures
from demur.reports.outcome import FLIPS
from demur.reports.paired import Flips
from demur.reports.stability import CELLS
from demur.reports.wording import ABSTENTIONS


def outcomes(arms: dict[str, Figures]) -> Table:
    counts = {key: _outcome_counts(f) for key, f in arms.items()}
    headings = [
        heading
        for heading in next(iter(counts.values()))
        if "ungraded" not in heading or any(own[heading].value for own in counts.values())
    ]
    rows: list[list[Cell]] = [[key, *([own[heading]] for heading in headings)] for key, own in counts.items()]
    note = (
        "Counts of trajectories. Withheld: it abstained, but had a best guess. Unanswered: it had none. "
        "Accuracy counts both kinds of right."
    )
    return Table("Outcomes", ["policy", *headings], rows, note)


def _outcome_counts(f: Figures) -> dict[str, Count]:
    return {
        **{kind: Count(f.outcomes[kind], kind) for kind in ("right", "wrong", "ungraded")},
        **{
            f"withheld,\n{grade}": Count(count, groups.withheld(grade)) for grade, count in f.withheld.items()
        },
        **{kind: Count(f.outcomes[kind], kind) for kind in ("unanswered", "failed")},
        "all": Count(f.trajectories, "all"),
    }


def abstentions(arms: dict[str, Figures]) -> Table:
    reasons = sorted({reason for f in arms.values() for reason in f.abstentions})
    rows: list[list[Cell]] = [
        [key, *([Count(f.abstentions.get(reason, 0), groups.abstained_for(reason))] for reason in reasons)]
        for key, f in arms.items()
        if f.abstentions
    ]
    meanings = [
        f"{reason.capitalize()}: {ABSTENTIONS[reason]}." for reason in reasons if reason in ABSTENTIONS
    ]
    note = " ".join(["Counts of trajectories, with or without a best guess.", *meanings])
    return Table("Why it abstained", ["policy", *reasons], rows, note)


def flips(arms: dict[str, Figures]) -> Table:
    rows: list[list[Cell]] = []
    for key, f in arms.items():
        against = f.paired.flips if f.paired else None
        for action in sorted({*f.flips, *(against or ())}):
            own = _flipped(f.flips, action, from_baseline=False)
            rows.append([key, action, own, _flipped(against, action, from_baseline=True)])
    note = (
        "Wrong→right / right→wrong: the final best guess against the first finished branch, and against the "
        "baseline on the same row and seed. The action is the one that made the winning branch."
    )
    return Table("Flips", ["policy", "action", "from first branch", "from baseline"], rows, note, labels=2)


def _flipped(flips: Flips | None, action: str, *, from_baseline: bool) -> Cell:
    if flips is None:
        return NONE
    counts = flips.get(action, {})
    return [Count(counts.get(f, 0), groups.flipped(action, f, from_baseline=from_baseline)) for f in FLIPS]


def stability(arms: dict[str, Figures]) -> Table:
    rows: list[list[Cell]] = [
        [key, f"{f.stability.threshold:.2f}", *([Count(f.stability.counts[cell], cell)] for cell in CELLS)]
        for key, f in arms.items()
        if f.stability
    ]
    note = (
        "Counts of graded best guesses. Stable: the reply's TCB, as log δ, is at least the cut, which is the "
        "median of its folder. Stability is not truth: a model can be stably wrong."
    )
    headings = ["policy", "cut", *(cell.replace("_", ",\n") for cell in CELLS)]
    return Table("Stable or brittle", headings, rows, note)
