"""Ending each attempt at a stop string, or where it begins to call a tool."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from demur.core.jobs import Decode, Job, Rounds
from demur.core.thinking import spoken, still_thinking
from demur.core.trajectory import Step, reply_of


class Stopper:
    """Stands between one problem's controller and the backend, so that no attempt is read past its stop.

    A stop string is taken out of the step's text. The start of a call is left in, to be found there later.
    Neither counts inside a thought.
    """

    def __init__(self, stops: Sequence[str] = (), call_start: str | None = None) -> None:
        self._stops = stops
        self._call_start = call_start
        calls = [f"(?P<call>{call_start})"] if call_start else []
        self._pattern = "|".join([*calls, *map(re.escape, stops)])
        # A reply's leading space is not part of it, which a backend cannot know.
        self._hint = "|".join([*calls, *(re.escape(stop) for stop in stops if not stop[0].isspace())])
        self._begun: dict[int, str] = {}
        """By a last step's seed: the start of its stop string, if that is in the step before."""

    def watching(self, rounds: Rounds) -> Rounds:
        outcomes: Any = None
        while True:
            try:
                jobs = rounds.send(outcomes)
            except StopIteration:
                return
            done = yield [self._hinted(job) for job in jobs]
            outcomes = [self._cut(job, outcome) for job, outcome in zip(jobs, done, strict=True)]

    def said(self, path: list[Step]) -> str:
        """A branch's reply, up to any stop string. One can also stand in text that a mend wrote."""
        text = reply_of(path).removesuffix(self._begun.get(path[-1].seed, "").rstrip())
        ends = [text.index(stop) for stop in self._stops if stop in text]
        return text[: min(ends, default=len(text))].rstrip()

    def before_call(self, path: list[Step]) -> str | None:
        """What a branch said before it began a call. None if it began none."""
        text = reply_of(path)
        found = re.search(self._call_start, text) if self._call_start else None
        return text[: found.start()].rstrip() if found else None

    def _hinted(self, job: Job) -> Job:
        if isinstance(job, Decode) and self._hint and not (job.thinking or job.grammar or job.stop):
            return replace(job, stop=self._hint)
        return job

    def _cut(self, job: Job, decoded: Any) -> Any:
        if not (self._pattern and isinstance(job, Decode)) or job.grammar:
            return decoded
        before = job.previous.text if job.previous else ""
        found = self._find(before, "".join(decoded.tokens), job.thinking)
        if found is None:
            return decoded
        end = found.end() if found.lastgroup == "call" else found.start()
        self._begun[job.seed] = before[end:]
        starts = accumulate(map(len, decoded.tokens), initial=len(before))
        tokens = [token[: max(0, end - start)] for token, start in zip(decoded.tokens, starts, strict=False)]
        return replace(decoded, tokens=tokens, end="stop")

    def _find(self, before: str, written: str, thinking: bool) -> re.Match[str] | None:
        text = before + written
        for found in re.finditer(self._pattern, text):
            earlier = text[: found.start()]
            leading_space = found[0][0].isspace() and not spoken(earlier)
            if found.end() > len(before) and not (leading_space or still_thinking(earlier, thinking)):
                return found
        return None
