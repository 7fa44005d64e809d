"""A table of text, for the terminal and the page alike, and the ways that its numbers are written."""

from __future__ import annotations

from dataclasses import dataclass

from demur.reports.intervals import Interval

NONE = "–"


@dataclass(frozen=True)
class Count:
    """In a page, it leads to that group of its row's arm."""

    value: int
    group: str

    def __str__(self) -> str:
        return f"{self.value:,}"


Cell = str | list[Count]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns hold words, and the others numbers. A row starts with its arm's key."""

    title: str
    headings: list[str]
    rows: list[list[Cell]]
    note: str
    labels: int = 1


def as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "/".join(map(str, cell))


def percent(share: float | None) -> str:
    return NONE if share is None else f"{share:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+z.1f}"


def signed_span(interval: Interval | None) -> str:
    return NONE if interval is None else f"{points(interval[0])} to {points(interval[1])}"


def span(interval: Interval | None) -> str:
    return NONE if interval is None else f"{100 * interval[0]:.1f}–{100 * interval[1]:.1f}"
