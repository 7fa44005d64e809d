"""From a place in a reply's text to the step and the tokens that wrote it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate

from demur.core.thinking import spoken
from demur.core.trajectory import Step, reply_pieces


@dataclass(frozen=True)
class Place:
    """A stretch of one step's `own_text`."""

    step: Step
    start: int
    end: int

    @property
    def tokens(self) -> range:
        """The step's tokens that overlap it. Text that a mend wrote has none."""
        edges = list(accumulate(map(len, self.step.tokens), initial=len(self.step.rewritten)))
        inside = [i for i in range(len(edges) - 1) if edges[i] < self.end and _reach(edges, i) > self.start]
        return range(inside[0], inside[-1] + 1) if inside else range(0)


def _reach(edges: list[int], token: int) -> int:
    """A token with no text begins the next character."""
    return max(edges[token + 1], edges[token] + 1)


class Text:
    """A branch's reply, or its JSON alone, with the step behind each character."""

    def __init__(self, pieces: list[tuple[Step, str]], start: int, end: int) -> None:
        self._pieces = pieces
        self._start = start
        self.text = "".join(piece for _, piece in pieces)[start:end]

    @classmethod
    def of_prose(cls, path: list[Step]) -> Text:
        pieces = [(step, piece) for step, piece in reply_pieces(path) if not step.in_value]
        whole = "".join(piece for _, piece in pieces)
        said = spoken(whole)
        start = whole.rindex(said)
        return cls(pieces, start, start + len(said))

    @classmethod
    def of_value(cls, path: list[Step]) -> Text:
        pieces = [(step, step.own_text) for step, _ in reply_pieces(path) if step.in_value]
        return cls(pieces, 0, sum(len(piece) for _, piece in pieces))

    def part(self, start: int, end: int) -> Text:
        return Text(self._pieces, self._start + start, self._start + end)

    def places(self, start: int, end: int) -> list[Place]:
        """Where a stretch of the text stands, step by step."""
        found = []
        edge = -self._start
        for step, piece in self._pieces:
            edge += len(piece)
            own_start = edge - len(step.own_text)
            if max(start, own_start) < min(end, edge):
                found.append(Place(step, max(start, own_start) - own_start, min(end, edge) - own_start))
        return found
