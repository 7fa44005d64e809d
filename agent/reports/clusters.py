"""Which problems belong together, by a column of the data file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from demur.datasets.columns import Named, key, listed
from demur.datasets.loading import naming, read_problem_set
from demur.errors import InputError
from demur.experiments.folder import Manifest
from demur.experiments.identity import row_hashes
from demur.reports.arms import Arm, Run


@dataclass(frozen=True)
class Clustering:
    column: str
    data: str | None
    """The data file, if it is not where the runs say."""
    named: Named


def assign_clusters(runs: Sequence[Run], clustering: Clustering) -> None:
    """Rows are found by their hash, so a file that has changed since the run cannot mislead."""
    numbers: dict[tuple[str, str], int] = {}
    files: dict[tuple[str, Named], dict[str, str]] = {}
    for run in runs:
        source = clustering.data or run.manifest.data
        named = replace(clustering.named, typed=_read_as_values(run.manifest))
        if (source, named) not in files:
            files[source, named] = _cells(source, named, clustering.column)
        cells = files[source, named]
        _check_rows(run, source, cells)
        run.clusters = {}
        for digest in run.manifest.rows.values():
            cluster = (cells[digest], "" if cells[digest] else digest)  # a row with an empty cell is alone
            run.clusters[digest] = numbers.setdefault(cluster, len(numbers))
        if len(set(run.clusters.values())) < 2:
            raise InputError(
                f"All the rows of {run.folder} have one value of {clustering.column!r}, so they make one "
                "cluster. Name another column with --cluster."
            )


def check_assigned(arms: Sequence[Arm]) -> None:
    for arm in arms:
        if any(digest not in (arm.run.clusters or ()) for digest, _ in arm.outcomes):
            raise InputError(
                f"{arm.run.folder} holds problems that its run.json does not list, so they cannot be "
                "clustered. Move the other run's logs out of it, or leave out --cluster."
            )


def _read_as_values(manifest: Manifest) -> bool:
    tasks = (frozen.fingerprint.setup.task for frozen in manifest.frozen.values())
    outputs = (task.task().typed for task in tasks if task.output)
    return manifest.grader is not None or any(output and output.openers for output in outputs)


def _cells(source: str, named: Named, wanted: str) -> dict[str, str]:
    """The column's text, by the hash of each row."""
    try:
        read = read_problem_set(source, named)
    except InputError as error:
        raise InputError(f"--cluster reads the data again, from --data if that is given. {error}") from None
    columns = list(dict.fromkeys(name for row in read.rows for name in row.cells))
    alike = [name for name in columns if key(name) == key(wanted)]
    if not alike:
        raise InputError(f"{source} has no column {wanted!r}. Choose from: {listed(columns)}.")
    column = wanted if wanted in alike else alike[0]
    digests = row_hashes(read.problems).values()
    with naming(source):
        return {digest: row.text(column) for digest, row in zip(digests, read.rows, strict=True)}


def _check_rows(run: Run, source: str, cells: dict[str, str]) -> None:
    missing = [problem for problem, digest in run.manifest.rows.items() if digest not in cells]
    if missing:
        raise InputError(
            f"{len(missing):,} of the problems of {run.folder} are not in {source} (id {missing[0]} is one). "
            "Give the run's file with --data, and any --question-column or --answer-column that it had."
        )
