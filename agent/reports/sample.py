"""Choosing, from a stream of any length, the trajectories that a page has room for."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from demur.core.trajectory import Trajectory
from demur.reports.outcome import Outcome

MOST_TRAJECTORIES = 500
MOST_TOKENS = 400_000

_SHARES = {"flipped": 6, "wrong": 4, "abstained": 3, "unanswered": 2, "failed": 2, "right": 1, "ungraded": 1}


@dataclass(frozen=True)
class Entry:
    t: Trajectory
    outcome: Outcome
    arm: str
    problem: str | None = None
    """The same for the trajectories of one problem."""
    groups: tuple[str, ...] = ()
    """The names of the report's counts that it is in."""


class Sample:
    """Each arm's kinds of outcome share the room, the instructive ones getting more. The latest stay."""

    def __init__(self, most: int = MOST_TRAJECTORIES, tokens: int = MOST_TOKENS) -> None:
        self.most = most
        self.tokens = tokens
        self.seen = 0
        self._count = 0
        self._size = 0
        self._groups: dict[tuple[str, str], deque[Entry]] = {}
        self._oversize: list[Entry] = []

    def add(self, t: Trajectory, outcome: Outcome, arm: str) -> None:
        self.seen += 1
        entry = Entry(t, outcome, arm, t.trial.problem if t.trial else None)
        if outcome.size > self.tokens:
            self._oversize = [entry]
            return
        group = (arm, "flipped" if outcome.flip else outcome.kind)
        self._groups.setdefault(group, deque()).append(entry)
        self._count += 1
        self._size += outcome.size
        while self._count > self.most or self._size > self.tokens:
            self._evict()

    def entries(self) -> list[Entry]:
        """A trajectory too long for the room is kept only if there is no other."""
        return [entry for group in self._groups.values() for entry in group] or self._oversize

    def _evict(self) -> None:
        _, fullest = max(self._groups.items(), key=_fullness)
        oldest = fullest.popleft()
        self._count -= 1
        self._size -= oldest.outcome.size


def _fullness(group: tuple[tuple[str, str], deque[Entry]]) -> tuple[bool, float]:
    """A group's last trajectory goes only when no group has two."""
    (_, kind), entries = group
    return len(entries) > 1, len(entries) / _SHARES[kind]
