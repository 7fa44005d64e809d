"""Continuous batching: each call plans a pass over whatever is waiting, runs it, and returns what ended."""

from __future__ import annotations

import heapq
import time
from array import array
from bisect import insort, insort_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, repeat
from typing import Any

import torch

from demur.backends.local.admission import Admission
from demur.backends.local.field_rows import FieldRow
from demur.backends.local.grammars import Grammars
from demur.backends.local.kernels import release_threads
from demur.backends.local.network import Network
from demur.backends.local.reader import Reader
from demur.backends.local.rows import ProbeRow, Row, StepRow, StudyRow, write_next
from demur.backends.local.runner import CacheFull, Runner
from demur.backends.local.text import Text
from demur.core.backend import ModelInfo, Prompt
from demur.core.jobs import Decode, Job, Outcome, Probe, Probed
from demur.core.trajectory import Ids, Message

Ended = list[tuple[Job, Outcome | Exception]]

_PROBE_PATIENCE = 8  # passes that a probe waits for others to share its batch
_ROW_GROWTH = 8  # slots set aside for each row to grow into


class Engine:
    """The local backend."""

    def __init__(self, network: Network, runner: Runner[Any], text: Text, info: ModelInfo) -> None:
        self.network, self.runner, self.text, self.info = network, runner, text, info
        self.reader = Reader(network, runner, text, info.model)
        self._grammars = Grammars(text)
        self.draft_width = network.setup.free_width if runner.verifies_drafts else 0
        self._waiting: list[Row] = []
        self._running: list[Row] = []
        self._drafts: list[Any] = []
        """Cursors that hold guessed tokens in the cache until the next pass."""
        self._admission = Admission()
        self._has_spoken = False

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        return self.text.encode_chat(messages, thinking)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.text.encode(text, control=control)

    def start(self) -> None:
        self.network.pack()
        release_threads()

    def has_room(self) -> bool:
        if len(self._running) + len(self._waiting) >= self.runner.max_rows:
            return False
        prompts = {row.job.problem: row.ids for row in self._waiting}
        unread = sum(map(self.runner.uncached, prompts.values()))
        coming = self._admission.still_to_come() * 9 // 10  # they do not all peak at once
        full = self.runner.crowded(unread + coming)
        return unread < 2 * self.network.setup.batch_tokens and not full

    def submit(self, job: Job) -> None:
        row: Row
        if isinstance(job, Decode):
            self._admission.add_row(job.problem, job.limit)
            row = FieldRow(job, self.text, self._grammars) if job.grammar else StepRow(job, self.text)
        elif isinstance(job, Probe):
            row = ProbeRow(job, self.runner.context(job.ids[: job.start - 1]))
        else:
            row = StudyRow(job, self.runner.context(job.trace.ids[:-1]))
        insort(self._waiting, row, key=self._rank)

    def advance(self) -> Ended:
        if self.network.unpacked and not self.network.setup.kernel.runs_unpacked:
            self.network.pack_some()
            return []
        if self.network.unpacked and self._has_spoken:
            self.network.pack_some()
        spent = [row for row in self._waiting if isinstance(row, StepRow) and row.job.limit < 1]
        if spent:
            for row in spent:
                self._waiting.remove(row)
                row.fail("budget")
            return [(row.job, row.out) for row in spent]
        try:
            return self._study() or self._probe() or self._decode()
        except Exception as error:
            failed, self._running, self._drafts = self._running, [], []
            self.runner.reset()
            if not failed:
                raise
            return [(row.job, error) for row in failed]

    def release(self, problem: str) -> int:
        rows = [row for row in (*self._running, *self._waiting) if row.job.problem == problem]
        for row in rows:
            if row in self._running:
                self._stop(row)
            else:
                self._waiting.remove(row)
        self.runner.release(problem)
        self._admission.remove(problem)
        return sum(len(row.out.token_ids) for row in rows if isinstance(row, StepRow))

    def close(self) -> None:
        for heavy in ("network", "runner", "reader"):
            vars(self).pop(heavy, None)

    @torch.no_grad()
    def _decode(self) -> Ended:
        began = time.perf_counter()
        if not (self._drafts and self._follow_drafts()):
            self._drop_drafts()
            self._plan()
            self._plan_drafts()
        ready = [row for row in self._running if isinstance(row, StepRow) and row.ready]
        lengths = [len(row.ids) for row in ready]
        logits = self.runner.forward([row.cursor for row in ready])
        if logits is not None:
            write_next(ready, logits, self.reader.head)
            self._has_spoken = True
        _share_time(began, self._running, [row.planned + row.ready + 1e-3 for row in self._running])
        for row, length in zip(ready, lengths, strict=True):
            state = self._admission[row.job.problem]
            state.generated += max(1, len(row.ids) - length)
            if row.done:
                self._stop(row)
                row.out.reprefilled, row.out.seconds = row.reprefilled, row.seconds
                state.rows -= 1
                state.drafter.remember(row.ids[max(0, len(row.job.prefix) - 4) :])
        return [(row.job, row.out) for row in ready if row.done]

    def _plan(self) -> None:
        """Oldest problems first. When the cache is full the last row gives way, so the first finishes."""
        budget, index = self.network.setup.batch_tokens, 0
        self._running.sort(key=self._rank)
        while index < len(self._running) or (budget > 0 and self._admit_next()):
            row = self._running[index]
            try:
                row.note(self.runner.extend(row.cursor, row.ids, max(budget, 1)))
            except CacheFull:
                last = self._running[-1]
                self._stop(last)
                insort_left(self._waiting, last, key=self._rank)
                budget = 0
                continue
            budget -= row.planned
            index += 1

    def _admit_next(self) -> bool:
        """Move the first waiting row into the batch, if there is a place for it."""
        if not self._waiting or len(self._running) >= self.runner.max_rows:
            return False
        row = self._waiting[0]
        if self._running and not self.runner.fits(row.ids, _ROW_GROWTH * (len(self._running) + 1)):
            return False
        row.cursor, row.reached = self.runner.open(row.job.problem), 0
        self._running.append(self._waiting.pop(0))
        return True

    def _plan_drafts(self) -> None:
        """Fill the width of the pass that would otherwise be idle with the likeliest guesses of any row."""
        spare = self.draft_width - sum(row.planned for row in self._running)
        rows = [row for row in self._running if isinstance(row, StepRow) and row.ready and row.planned]
        if spare <= 0 or self.runner.crowded(spare):
            return
        streams = (zip(self._guesses(row), repeat(index)) for index, row in enumerate(rows))
        chosen = [(index, guess) for (_, guess), index in islice(heapq.merge(*streams), spare)]
        stems = {(index, guess[:-1]) for index, guess in chosen}
        for index, guess in chosen:
            if (index, guess) not in stems:
                row = rows[index]
                self._drafts.append(self.runner.open(row.job.problem, at=row.cursor))
                self.runner.extend(self._drafts[-1], row.ids + array("q", guess), len(guess))

    def _guesses(self, row: StepRow) -> Iterator[tuple[float, Ids]]:
        room = row.job.limit - len(row.out.token_ids) - 1
        return self._admission[row.job.problem].drafter.guesses(row.ids, room)

    def _follow_drafts(self) -> bool:
        """Move rows over what is cached already. True if that lets any go on without a pass."""
        behind = {row for row in self._running if not row.ready}
        while self._waiting and not self.runner.uncached(self._waiting[0].ids) and self._admit_next():
            behind.add(self._running[-1])
        for row in self._running:
            row.note(self.runner.extend(row.cursor, row.ids, 0))
        return any(row.ready for row in behind)

    def _drop_drafts(self) -> None:
        while self._drafts:
            self.runner.discard(self._drafts.pop())

    def _study(self) -> Ended:
        """Run one whole-trace scorer. It writes nothing to the cache, so its failure is its own."""
        row = next((r for r in self._running if isinstance(r, StudyRow) and r.ready), None)
        if row is None:
            return []
        began = time.perf_counter()
        try:
            found = self.reader.study(row.job, row.cursor)
        except Exception as error:
            return [(row.job, error)]
        finally:
            self._stop(row)
        found.reprefilled, found.seconds = row.reprefilled, row.seconds + time.perf_counter() - began
        return [(row.job, found)]

    def _probe(self) -> Ended:
        """Score a batch of steps, once it is full, or has waited, or nothing else is to be done."""
        ready = [r for r in self._running if isinstance(r, ProbeRow) and r.ready]
        if not ready:
            return []
        ready[0].waited += 1
        scorer = ready[0].job.scorer
        alike = [row for row in ready if row.job.scorer is scorer]
        sizes = accumulate(len(row.job.ids) - row.job.start for row in alike)
        batch = [row for row, size in zip(alike, sizes, strict=True) if size <= self.runner.window_tokens]
        if batch == alike and len(ready) < len(self._running) and ready[0].waited < _PROBE_PATIENCE:
            return []
        batch, began = batch or alike[:1], time.perf_counter()
        with torch.set_grad_enabled(scorer.needs == "gradients"), self.network.relative():
            window = self.runner.window([(row.cursor, row.job) for row in batch])
            values = scorer.compute(window).split([len(row.job.ids) - row.job.start for row in batch])
        _share_time(began, batch, window.costs)
        for row in batch:
            self._stop(row)
        return [
            (row.job, Probed(own.tolist(), cost * scorer.passes, row.reprefilled, row.seconds))
            for row, own, cost in zip(batch, values, window.costs, strict=True)
        ]

    def _rank(self, row: Row) -> int:
        return self._admission[row.job.problem].rank

    def _stop(self, row: Row) -> None:
        self._running.remove(row)
        self.runner.close(row.cursor)


def _share_time(began: float, rows: Sequence[Row], tokens: Sequence[float]) -> None:
    elapsed, total = time.perf_counter() - began, sum(tokens)
    for row, count in zip(rows, tokens, strict=True):
        row.seconds += elapsed * count / total
