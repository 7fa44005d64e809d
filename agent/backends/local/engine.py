"""Continuous batching: each call plans a pass over whatever is waiting, runs it, and returns what ended."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from demur.backends.local.drafts import Drafter
from demur.backends.local.rows import ProbeRow, Row, StepRow
from demur.backends.local.runner import CacheFull, Runner
from demur.backends.local.sampling import choose
from demur.backends.local.text import Text
from demur.backends.local.twin import Twin
from demur.protocols import Decode, Ids, Job, ModelInfo, Outcome, Probed, Prompt
from demur.trajectory import Message

Ended = list[tuple[Job, Outcome | Exception]]

_PROBE_PATIENCE = 8  # passes that a probe waits for others to share its batch
_ROW_GROWTH = 24  # slots set aside for each row to grow into


class Engine:
    """The local backend."""

    def __init__(self, twin: Twin, runner: Runner[Any], text: Text, info: ModelInfo) -> None:
        self.twin, self.runner, self.text, self.info = twin, runner, text, info
        self.draft_width = twin.setup.free_width if runner.verifies_drafts else 0
        self._waiting: deque[Row] = deque()
        self._running: list[Row] = []
        self._drafters: defaultdict[str, Drafter] = defaultdict(Drafter)
        self._has_spoken = False

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        return self.text.encode_chat(messages, thinking)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.text.encode(text, control=control)

    def start(self) -> None:
        while self.twin.unpacked:
            self.twin.pack_some()

    def has_room(self) -> bool:
        rows = len(self._running) + len(self._waiting)
        backlog = sum({tuple(row.ids): len(row.ids) for row in self._waiting}.values())
        return (
            rows < self.runner.max_rows
            and backlog < 3 * self.twin.setup.batch_tokens
            and not self.runner.crowded(backlog + 2 * _ROW_GROWTH * rows)
        )

    def submit(self, job: Job) -> None:
        row = StepRow(job, self.text) if isinstance(job, Decode) else ProbeRow(job, self.runner.context(job))
        self._waiting.append(row)

    def advance(self) -> Ended:
        if self.twin.unpacked and not self.twin.setup.kernel.runs_unpacked:
            self.twin.pack_some()
            return []
        if self.twin.unpacked and self._has_spoken:
            self.twin.pack_some()
        if spent := [r for r in self._waiting if isinstance(r, StepRow) and r.job.limit < 1]:
            for row in spent:
                self._waiting.remove(row)
                row.out.end = "budget"
            return [(row.job, row.out) for row in spent]
        try:
            return self._probe() or self._decode()
        except Exception as error:
            failed, self._running = self._running, []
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
        self._drafters.pop(problem, None)
        return sum(len(row.out.token_ids) for row in rows if isinstance(row, StepRow))

    def close(self) -> None:
        for heavy in ("twin", "runner"):
            vars(self).pop(heavy, None)

    @torch.no_grad()
    def _decode(self) -> Ended:
        began = time.perf_counter()
        self._plan()
        ready = [r for r in self._running if isinstance(r, StepRow) and r.reached >= len(r.ids)]
        logits = self.runner.forward([(row.cursor, 1 + len(row.draft)) for row in ready])
        if logits is not None:
            self._write(ready, logits.log_softmax(-1))
            self._has_spoken = True
        _share_time(began, self._running, [row.planned + 1e-3 for row in self._running])
        ended = [row for row in ready if row.done]
        for row in ended:
            self._stop(row)
            row.out.reprefilled, row.out.seconds = row.reprefilled, row.seconds
            self._drafters[row.job.problem].remember(row.ids[max(0, len(row.job.prefix) - 4) :])
        return [(row.job, row.out) for row in ended]

    def _plan(self) -> None:
        """Oldest rows first. When the cache is full the newest gives way, so the oldest always finishes."""
        budget = self.twin.setup.batch_tokens
        self._draft()
        index = 0
        while index < len(self._running) or (budget > 0 and self._seat()):
            row = self._running[index]
            draft = row.draft if isinstance(row, StepRow) else []
            try:
                planned = self.runner.extend(row.cursor, row.ids + draft, max(budget, 1 + len(draft)))
            except CacheFull:
                newest = self._running[-1]
                self._stop(newest)
                self._waiting.appendleft(newest)
                budget = 0
                continue
            row.note(planned)
            budget -= len(planned)
            index += 1

    def _seat(self) -> bool:
        """Move the first waiting row into the batch, if there is a place for it."""
        if not self._waiting or len(self._running) >= self.runner.max_rows:
            return False
        row = self._waiting[0]
        if self._running and not self.runner.fits(row.ids, _ROW_GROWTH * (len(self._running) + 1)):
            return False
        row.cursor, row.reached = self.runner.open(row.job.problem), 0
        if isinstance(row, StepRow):
            row.draft = []
        self._running.append(self._waiting.popleft())
        return True

    def _draft(self) -> None:
        """Share out, as draft tokens, the width of the batch that would otherwise be idle."""
        rows = [row for row in self._running if isinstance(row, StepRow)]
        spare = self.draft_width - len(rows) - len(self._waiting)
        for index, row in enumerate(rows):
            share = -(-spare // (len(rows) - index))
            most = min(share, row.job.limit - len(row.out.token_ids) - 1)
            decoding = most > 0 and row.reached >= len(row.ids) - 1
            row.draft = self._drafters[row.job.problem].guess(row.ids, most) if decoding else []
            spare -= len(row.draft)

    def _write(self, rows: list[StepRow], log_probs: Tensor) -> None:
        """Choose the next tokens of all rows, and compute the signals of those that are kept."""
        jobs = [row.job for row in rows for _ in range(1 + len(row.draft))]
        broken = log_probs[:, 0].isnan().tolist()  # one NaN or +inf logit makes a whole row NaN
        if any(broken):
            log_probs = log_probs.nan_to_num(0.0)
        uniforms = [u for row in rows for u in row.uniforms()]
        picks = choose(log_probs, [j.temperature for j in jobs], [j.top_p for j in jobs], uniforms).tolist()
        chosen = [None if bad else pick for bad, pick in zip(broken, picks, strict=True)]
        kept: list[tuple[StepRow, int, int]] = []
        bounds = accumulate((1 + len(row.draft) for row in rows), initial=0)
        for row, (first, last) in zip(rows, pairwise(bounds), strict=True):
            before, draft = len(row.ids), row.draft
            taken = row.take(log_probs[first:last], chosen[first:last])
            kept += [(row, first + offset, token) for offset, token in enumerate(taken)]
            row.reached = before + sum(a == b for a, b in zip(taken, draft, strict=False))
            row.seen, row.draft = max(row.seen, row.reached), []
            self.runner.cut(row.cursor, row.reached)
            if taken and row.job.on_text:
                row.job.on_text(row.written)
        _add_signals(kept, log_probs)

    def _probe(self) -> Ended:
        """Score a batch of steps, once it is full, or has waited, or nothing else is to be done."""
        ready = [r for r in self._running if isinstance(r, ProbeRow) and r.reached >= len(r.ids)]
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
        with torch.set_grad_enabled(scorer.needs == "gradients"), self.twin.relative():
            window = self.runner.window([(row.cursor, row.job) for row in batch])
            values = scorer.compute(window).split([len(row.job.ids) - row.job.start for row in batch])
        _share_time(began, batch, window.costs)
        for row in batch:
            self._stop(row)
        return [
            (row.job, Probed(own.tolist(), cost * scorer.passes, row.reprefilled, row.seconds))
            for row, own, cost in zip(batch, values, window.costs, strict=True)
        ]

    def _stop(self, row: Row) -> None:
        self._running.remove(row)
        self.runner.close(row.cursor)


def _share_time(began: float, rows: Sequence[Row], tokens: Sequence[float]) -> None:
    elapsed, total = time.perf_counter() - began, sum(tokens)
    for row, count in zip(rows, tokens, strict=True):
        row.seconds += elapsed * count / total


def _add_signals(kept: list[tuple[StepRow, int, int]], log_probs: Tensor) -> None:
    """Each scorer runs once for the whole batch, on the device; only the numbers come back."""
    scorers = list(dict.fromkeys(scorer for row, _, _ in kept for scorer in row.job.scorers))
    if not scorers:
        return
    if len(kept) < len(log_probs):
        log_probs = log_probs[[index for _, index, _ in kept]]
    tokens = torch.tensor([token for _, _, token in kept], device=log_probs.device)
    table = torch.stack([scorer.compute(log_probs, tokens) for scorer in scorers]).tolist()
    for scorer, values in zip(scorers, table, strict=True):
        for (row, _, _), value in zip(kept, values, strict=True):
            if scorer.name in row.out.signals:
                row.out.signals[scorer.name].append(value)
