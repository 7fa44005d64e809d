"""A branch as its checks see it: its prose, its JSON, and the fields in that."""

from __future__ import annotations

from dataclasses import replace

from demur.core.json_fields import Leaf, leaves, partial_value
from demur.core.trajectory import Step, last_attempt
from demur.search.places import Text
from demur.tasks.output import Invalid, Output, decode


class Reply:
    def __init__(self, path: list[Step], output: Output | None) -> None:
        self.path = path
        self.prose = Text.of_prose(path)
        self.value = self._json(output) if output else None
        self.leaves = _leaves(self.value.text, finished=bool(path[-1].end)) if self.value else []
        known = sum(len(earlier.fields) for earlier in last_attempt(path)[:-1])
        self.new_leaves = self.leaves[known:]
        """Those that the newest step completed."""

    def newest(self) -> Step:
        """The newest step, without the end of a thought that it may begin with."""
        step = self.path[-1]
        places = self.prose.places(0, len(self.prose.text))
        start = places[-1].start if places and places[-1].step is step else len(step.own_text)
        if step.in_value or not step.own_text[:start].strip():
            return step
        return replace(step, rewritten="", text=step.own_text[start:])

    def _json(self, output: Output) -> Text | None:
        """JSON that was written freely is read only once the reply has ended."""
        step = self.path[-1]
        if step.in_value:
            written = Text.of_value(self.path)
        elif step.end:
            written = self.prose.part(*output.find(self.prose.text))
        else:
            return None
        return written.part(*output.inside(written.text, finished=bool(step.end)))


def _leaves(text: str, *, finished: bool) -> list[Leaf]:
    """None of a text that is not JSON, which validation will say."""
    if not finished:
        return [] if partial_value(text) is None else leaves(text)
    try:
        decode(text)
    except Invalid:
        return []
    return leaves(text, finished=True)
