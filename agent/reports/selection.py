"""Choosing the trajectories that a report's page has room for, and reading them again."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from demur.core.trajectory import Trajectory
from demur.reports.arms import Arm, Row, Run
from demur.reports.groups import Group
from demur.reports.outcome import Outcome
from demur.reports.sample import MOST_TOKENS, MOST_TRAJECTORIES, Entry
from demur.runtime.log import log_files, read_trajectories

Groups = dict[Arm, dict[str, Group]]
Member = tuple[Arm, Row, Outcome]

_ID = re.compile(rb'"id": ?"([^"]*)"')
_DULL = ("all", "right", "ungraded")


def select(groups: Groups, most: int = MOST_TRAJECTORIES, tokens: int = MOST_TOKENS) -> list[Entry]:
    chosen = _choose(groups, most, tokens)
    names: dict[tuple[Run, str], list[str]] = {key: [] for key in chosen}
    for arm, own in groups.items():
        for name, group in own.items():
            for _, outcome in group.members:
                names.get((arm.run, outcome.id), []).append(name)
    entries: dict[tuple[Run, str], Entry] = {}
    for run in dict.fromkeys(arm.run for arm in groups):
        for t in _read(run, {id for of, id in chosen if of is run}):
            arm, (digest, repeat), outcome = chosen[run, t.id]
            entry = Entry(t, outcome, arm.key, f"{digest}:{repeat}", tuple(names[run, t.id]))
            entries.setdefault((run, t.id), entry)
    return list(entries.values())


def _choose(groups: Groups, most: int, tokens: int) -> dict[tuple[Run, str], Member]:
    """One trajectory for each count, then whole problems, so that their policies can be compared."""
    chosen: dict[tuple[Run, str], Member] = {}
    for batch in _batches(groups):
        new = {(arm.run, outcome.id): (arm, row, outcome) for arm, row, outcome in batch}
        new = {key: member for key, member in new.items() if key not in chosen}
        size = sum(outcome.size for _, _, outcome in new.values())
        if len(chosen) + len(new) <= most and size <= tokens:
            chosen |= new
            tokens -= size
    if chosen:
        return chosen
    arm, row, outcome = next(_batches(groups))[0]  # none fits, and a page needs one
    return {(arm.run, outcome.id): (arm, row, outcome)}


def _batches(groups: Groups) -> Iterator[list[Member]]:
    """The counts take turns. Problems that were only ever right come last."""
    telling = [(arm, g) for arm, own in groups.items() for name, g in own.items() if name not in _DULL]
    dull = [(arm, g) for arm, own in groups.items() for name, g in own.items() if name in _DULL]
    for arm, group in telling + dull:
        yield [(arm, *group.members[0])]
    turns = chain.from_iterable(zip_longest(*(g.members for _, g in each)) for each in (telling, dull))
    for row in dict.fromkeys(member[0] for turn in turns for member in turn if member):
        yield [(arm, row, outcome) for arm in groups for outcome in arm.outcomes.get(row, {}).values()]


def _read(run: Run, ids: Collection[str]) -> Iterator[Trajectory]:
    """Parsing is the slow part of reading a log, so the lines are picked out first."""
    with TemporaryDirectory() as folder:
        picked = Path(folder, "picked.jsonl")
        with picked.open("wb") as out:
            for file in log_files(run.folder):
                with file.open("rb", buffering=2**20) as lines:
                    out.writelines(line.rstrip() + b"\n" for line in lines if _id_of(line) in ids)
        yield from read_trajectories(picked)


def _id_of(line: bytes) -> str | None:
    found = _ID.search(line)
    return found[1].decode(errors="replace") if found else None
