"""Turning the steps that a policy asked for into steps of the tree, within the budget."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from demur.core.actions import ROOT
from demur.core.jobs import Decode, Decoded, Job
from demur.core.plain_turns import without_next_question
from demur.core.seeds import derive_seed
from demur.core.step_rule import LONGEST
from demur.core.trajectory import Step, Trajectory, prompt_of
from demur.search.alternatives import reuse, tried, unwanted_opening
from demur.search.moves import StepRequest
from demur.search.prompt_ledger import charge_prompt
from demur.search.step_jobs import JobBuilder
from demur.search.ways import Ways

ATTEMPTS = 6
"""Draws at an alternative before concluding that there is none."""

_MEND_ATTEMPTS = 2
_FULL_STOP = ".\n"


@dataclass
class _Draw:
    """A request on its way: the step to fill in, and the job for it."""

    step: Step
    builder: JobBuilder
    job: Decode
    room: int
    rejected: list[Step]
    lineage: int
    attempts: int = 0


class Expander:
    """Draws the steps of one trajectory."""

    def __init__(self, t: Trajectory, ways: Ways) -> None:
        self.t = t
        self.ways = ways
        self.draws: Counter[tuple[object, ...]] = Counter()
        self.branches = 0

    def grow(self, requests: list[StepRequest]) -> Generator[list[Job], list[Any], list[Step]]:
        """Draw as many as the budget allows. Near its end they go in waves, so it is never overdrawn."""
        t, first = self.t, len(self.t.steps)
        tips = {tip.id for tip in t.open}
        waiting = deque(self._prepare(r, tips) for r in requests if r.way not in self.ways.unreachable)
        for request in requests:
            if request.way in self.ways.unreachable:
                self._leave_empty(request)
        while waiting and t.tokens_left:
            wave = self._next_wave(waiting)
            for draw, decoded in zip(wave, (yield [draw.job for draw in wave]), strict=True):
                before = t.usage.total_tokens
                self._charge(draw, decoded)
                waiting += self._receive(draw, decoded)
                if draw.step.model:
                    others = t.usage.other_models
                    others[draw.step.model] = others.get(draw.step.model, 0) + t.usage.total_tokens - before
        return t.steps[first:]

    def new_branch(self) -> int:
        self.branches += 1
        return self.branches - 1

    def lineage(self, step: Step) -> int:
        """The k-th step drawn from a point of the tree has the same seeds under every policy.

        Each way and each side question is counted apart, so it changes the seeds of no other.
        """
        start = self.t.seed if step.parent is ROOT else self.t.steps[step.parent].seed
        if step.aside:
            start = derive_seed(start, "aside", step.way, step.preface)
        elif step.parent is ROOT and step.way is not None:
            start = derive_seed(start, "way", step.way)
        kind = (step.parent, start, step.temperature)
        self.draws[kind] += 1
        return derive_seed(start, step.temperature, self.draws[kind])

    def _charge(self, draw: _Draw, decoded: Decoded) -> None:
        t = self.t
        t.usage.discarded_tokens += len(decoded.token_ids)  # until the verdict says what is kept
        t.usage.reprefilled_tokens += decoded.reprefilled
        if draw.step.parent is ROOT and draw.job.limit:
            charge_prompt(t, prompt_of(t, draw.step), model=draw.step.model)

    def _leave_empty(self, request: StepRequest) -> None:
        step = Step(len(self.t.steps), request.parent, end="empty", round=self.t.round, way=request.way)
        step.branch = self.new_branch()
        step.model = self.ways.unreachable[request.way]
        self.t.steps.append(step)

    def _receive(self, draw: _Draw, decoded: Decoded) -> list[_Draw]:
        """Add the step to the tree, or else return the draw to be made in its place."""
        step, builder = draw.step, draw.builder
        reasoning = None if step.in_value else builder.values.reasoning_in(decoded, draw.job.thinking)
        if reasoning and (step.reused or step.preface or "".join(reasoning.tokens).strip()):
            self._attach(draw, reasoning)
            builder.values.lead_with(step)
            return []
        if reasoning:
            builder.open_value(step)
            draw.job, draw.room = builder.job(step, banned=())
            return [draw]
        opening = unwanted_opening(step, decoded, draw.rejected, labelled=bool(builder.options))
        if not opening:
            self._attach(draw, decoded)
            return []
        if step.rewritten and draw.attempts == _MEND_ATTEMPTS:
            return [self._closed(draw)]
        draw.job = replace(draw.job, banned=(*draw.job.banned, opening))
        return [draw] if draw.attempts < ATTEMPTS else []

    def _prepare(self, request: StepRequest, tips: set[int]) -> _Draw:
        t, builder = self.t, self.ways.builder(request.way)
        settings = builder.settings
        temperature = float(settings.temperature if request.temperature is None else request.temperature)
        step = Step(
            -1,
            request.parent,
            round=t.round,
            origin=request.origin,
            replaces=request.replaces,
            temperature=temperature,
            way=request.way,
        )
        if request.parent in tips and request.origin == "continue":
            tips.remove(request.parent)
            step.branch = t.steps[request.parent].branch
        else:
            step.branch = self.new_branch()
        builder.write_prompt(step, request)
        if request.fork is None:
            builder.write_preface(step, request)
        else:
            reuse(step, t.steps[request.replaces or 0], request.fork)
        if builder.values.is_due(step):
            builder.open_value(step)
        banned = () if request.fork is None else tried(step, request.rejected)
        job, room = builder.job(step, banned)
        return _Draw(step, builder, job, room, [] if banned else request.rejected, self.lineage(step))

    def _next_wave(self, waiting: deque[_Draw]) -> list[_Draw]:
        """Take draws while each can have its whole limit; the first always goes, with what is left."""
        wave: list[_Draw] = []
        left = self.t.tokens_left
        while waiting and (not wave or waiting[0].job.limit <= left):
            draw = waiting.popleft()
            draw.step.seed = derive_seed(draw.lineage, draw.attempts)
            draw.job = replace(draw.job, seed=draw.step.seed, limit=min(draw.job.limit, left))
            draw.attempts += 1
            left -= draw.job.limit
            wave.append(draw)
        return wave

    def _closed(self, draw: _Draw) -> _Draw:
        """A model that keeps adding digits to a mended number has the sentence ended for it."""
        step = draw.step
        ids = draw.builder.backend.encode(_FULL_STOP)
        step.preface += _FULL_STOP
        step.rewritten += _FULL_STOP
        step.preface_ids += ids
        draw.job = replace(draw.job, prefix=draw.job.prefix + ids, banned=())
        return draw

    def _attach(self, draw: _Draw, decoded: Decoded) -> None:
        t, step, builder = self.t, draw.step, draw.builder
        step.id = len(t.steps)
        step.end = decoded.end
        tokens = list(decoded.tokens)
        if step.end == "stop" and tokens and tokens[-1] and not builder.whole:  # no token ended it
            tokens = without_next_question(tokens, draw.job.previous)
        step.token_ids += decoded.token_ids
        step.tokens += tokens
        step.text = "".join(step.tokens)
        step.working = builder.task.is_working(step.own_text)
        step.refusal = decoded.refusal
        t.note(*decoded.notes)
        kept = step.token_signals
        step.token_signals = {name: kept.get(name, []) + values for name, values in decoded.signals.items()}
        if step.end == "budget" and len(decoded.token_ids) == LONGEST < draw.room and not builder.whole:
            step.end = None  # only the step is at its cap; the branch goes on
        opens_afresh = step.preface.endswith("\n") if step.preface else step.parent is ROOT
        if step.end == "stop" and not step.text.strip() and opens_afresh and not step.rewritten.strip():
            step.end = "empty"
        t.usage.prompt_tokens += len(step.preface_ids)
        t.steps.append(step)
        step.thinking = builder.thinking_after(step.id)
