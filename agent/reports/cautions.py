"""What would make a comparison unfair."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from demur.reports.arms import Arm, Run

_MOST_NAMED = 6
_FEW_CLUSTERS = 20


def cautions(runs: Sequence[Run], arms: Sequence[Arm], swept: Collection[str | None]) -> Iterator[str]:
    """A setting that a curve runs along is `swept`: folders are meant to differ in it."""
    for other in runs[1:]:
        yield from _differences(runs[0], other, swept)
    for run in runs:
        yield from _gaps(run, [arm for arm in arms if arm.run is run])
    clusters = {cluster for arm in arms for cluster in arm.clusters(arm.outcomes) or ()}
    if 0 < len(clusters) < _FEW_CLUSTERS:
        yield f"There are only {len(clusters)} clusters, so the intervals are wide, and rough."


def _differences(first: Run, other: Run, swept: Collection[str | None]) -> Iterator[str]:
    both = f"{first.folder} and {other.folder}"
    if _model(first) != _model(other):
        yield f"{both} differ in model: {_model(first)} against {_model(other)}."
    if first.manifest.grader != other.manifest.grader:
        yield f"{both} differ in grader."
    ours = set(first.rows.values())
    theirs = set(other.rows.values())
    if ours != theirs:
        yield (
            f"{both} differ in rows: they have {len(ours):,} and {len(theirs):,}, and share "
            f"{len(ours & theirs):,}. Only paired differences are on the same rows."
        )
    a = first.manifest.settings
    b = other.manifest.settings
    names = sorted(name for name in a.keys() | b.keys() if a.get(name) != b.get(name) and name not in swept)
    if names:
        yield f"{both} differ in settings: {', '.join(names)}."


def _model(run: Run) -> str:
    manifest = run.manifest
    return f"{manifest.model} ({', '.join(filter(None, [manifest.revision, manifest.dtype]))})"


def _gaps(run: Run, arms: list[Arm]) -> Iterator[str]:
    done = {arm.key: len(arm.outcomes) for arm in arms}
    done |= {policy: 0 for policy in run.manifest.policies if all(arm.policy != policy for arm in arms)}
    short = [f"{key} has {count:,}" for key, count in done.items() if count < len(run.rows)]
    if short:
        yield (
            f"{run.folder} is unfinished: of its {len(run.rows):,} rows, {_some(short)}. Quick problems "
            "finish first, so these figures may flatter; only paired differences are on the same rows."
        )
    failed = {arm.key: sum(outcome.kind == "failed" for outcome in arm.all_outcomes()) for arm in arms}
    named = [f"{count:,} of {key}" for key, count in failed.items() if count]
    if named:
        yield f"Some trajectories in {run.folder} failed, and count as not right: {_some(named)}."
    if run.repeats:
        yield f"{run.folder} holds {run.repeats:,} repeated trajectories. Only the first of each is counted."
    if run.without_trial:
        yield f"{run.folder} holds {run.without_trial:,} trajectories from no experiment. They are left out."


def _some(items: list[str]) -> str:
    more = len(items) - _MOST_NAMED
    return "; ".join(items[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
