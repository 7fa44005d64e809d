"""Turning the steps that a policy asked for into steps of the tree, within the budget."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any

from demur import prompts
from demur.core.actions import ROOT
from demur.core.backend import Encoder, Prompt
from demur.core.clock import dated
from demur.core.events import Draft, Progress
from demur.core.jobs import GRAMMAR_NLL, Decode, Decoded, Grammar, Job
from demur.core.json_fields import partial_value
from demur.core.plain_turns import without_next_question
from demur.core.scorer import InlineScorer
from demur.core.seeds import derive_seed
from demur.core.step_rule import LONGEST, Span
from demur.core.thinking import FORMATS, format_in, spoken, still_thinking
from demur.core.trajectory import Ids, Step, Trajectory, written
from demur.errors import PolicyError
from demur.planning.plan import Plan
from demur.search.context import context_ids, spent
from demur.search.moves import StepRequest
from demur.search.prompting import make_prompt, retry_messages
from demur.search.values import ValueWriter

ATTEMPTS = 6
"""Draws at an alternative before concluding that there is none."""

_MEND_ATTEMPTS = 2
_LAST_NUMBER = re.compile(r"\d+(\.\d+)?\Z")
_MORE_DIGITS = re.compile(r"[.,]?\d+")
_FULL_STOP = ".\n"


@dataclass
class _Draw:
    """A request on its way: the step to fill in, and the job for it."""

    step: Step
    job: Decode
    room: int
    rejected: list[Step]
    lineage: int
    attempts: int = 0


class Expander:
    """Draws the steps of one trajectory."""

    def __init__(
        self,
        t: Trajectory,
        plan: Plan,
        backend: Encoder,
        prompt: Prompt,
        emit: Callable[[Progress], None] | None,
    ) -> None:
        self.t = t
        self.plan = plan
        self.settings = plan.settings
        self.task = plan.task
        self.backend = backend
        self.prompt = prompt
        self.emit = emit
        self.scorers = tuple(scorer for scorer in plan.scorers if isinstance(scorer, InlineScorer))
        spellings = (each for label in plan.task.labels for each in (label, label[0].upper() + label[1:]))
        self.options = tuple(map(backend.encode, dict.fromkeys(spellings)))
        self.whole = not backend.info.continues
        self.values = ValueWriter(t, plan.task, backend.info, prompt.thinking)
        self.draws: Counter[tuple[int | None, float]] = Counter()
        self.branches = 0

    def grow(self, requests: list[StepRequest]) -> Generator[list[Job], list[Any], list[Step]]:
        """Draw as many as the budget allows. Near its end they go in waves, so it is never overdrawn."""
        t, first = self.t, len(self.t.steps)
        tips = {tip.id for tip in t.open}
        waiting = deque(self._prepare(request, tips) for request in requests)
        while waiting and t.tokens_left:
            wave = self._next_wave(waiting)
            for draw, decoded in zip(wave, (yield [draw.job for draw in wave]), strict=True):
                t.usage.discarded_tokens += len(decoded.token_ids)  # until the verdict says what is kept
                t.usage.reprefilled_tokens += decoded.reprefilled
                waiting += self._receive(draw, decoded)
        return t.steps[first:]

    def _receive(self, draw: _Draw, decoded: Decoded) -> list[_Draw]:
        """Add the step to the tree, or else return the draw to be made in its place."""
        step = draw.step
        reasoning = None if step.in_value else self.values.reasoning_in(decoded, draw.job.thinking)
        if reasoning and (step.reused or step.preface or "".join(reasoning.tokens).strip()):
            self._attach(draw, reasoning)
            self.values.lead_with(step)
            return []
        if reasoning:
            self._open_value(step)
            draw.job, draw.room = self._job(step, banned=())
            return [draw]
        opening = self._unwanted_opening(draw, decoded)
        if not opening:
            self._attach(draw, decoded)
            return []
        if step.rewritten and draw.attempts == _MEND_ATTEMPTS:
            return [self._closed(draw)]
        draw.job = replace(draw.job, banned=(*draw.job.banned, opening))
        return [draw] if draw.attempts < ATTEMPTS else []

    def thinking_after(self, tip: int | None) -> bool:
        return spent(self.t, tip, self.prompt.thinking).thinking

    def _prepare(self, request: StepRequest, tips: set[int]) -> _Draw:
        t, settings = self.t, self.settings
        temperature = float(settings.temperature if request.temperature is None else request.temperature)
        step = Step(
            -1,
            request.parent,
            round=t.round,
            origin=request.origin,
            replaces=request.replaces,
            temperature=temperature,
        )
        if request.parent in tips and request.origin == "continue":
            tips.remove(request.parent)
            step.branch = t.steps[request.parent].branch
        else:
            step.branch = self.branches
            self.branches += 1
        self._write_prompt(step, request)
        if request.fork is None:
            self._write_preface(step, request)
        else:
            _reuse(step, t.steps[request.replaces or 0], request.fork)
        if self.values.is_due(step):
            self._open_value(step)
        banned = () if request.fork is None else _tried(step, request.rejected)
        job, room = self._job(step, banned)
        return _Draw(step, job, room, [] if banned else request.rejected, self._lineage(step))

    def _job(self, step: Step, banned: tuple[Ids, ...]) -> tuple[Decode, int]:
        """The request for the rest of a step, and the room that its branch has."""
        t, settings = self.t, self.settings
        before = spent(t, step.parent, self.prompt.thinking)
        context = tuple(step.prompt_ids) or context_ids(t, step.parent)
        prefix = self._as_turns(step) if self.whole else context + tuple(step.preface_ids + step.token_ids)
        thinking = before.thinking and not step.forced and not step.in_value
        said = 0 if thinking or step.origin == "reflect" else before.said
        allowance = settings.max_branch_tokens - said - step.reused
        room = max(0, min(LONGEST + 1 if thinking else allowance, self.backend.info.longest - len(prefix)))
        seen = len(context) + step.reused if t.steps and not step.prompt_ids else 0
        grammar = self.values.grammar(step) if step.in_value else None
        job = Decode(
            problem=t.id,
            prefix=prefix,
            limit=room if self.whole else min(room, LONGEST),
            seen=seen,
            temperature=step.temperature,
            top_p=settings.top_p,
            thinking=still_thinking(step.text, thinking) and not grammar,
            previous=None if step.preface or step.reused or grammar else self._span(step.parent),
            banned=banned,
            options=self._options(step),
            scorers=self.scorers,
            on_text=partial(_report_draft, self.emit, step, grammar) if self.emit else None,
            grammar=grammar,
            stop=None if grammar or thinking else self.values.opening,
        )
        return job, room

    def _options(self, step: Step) -> tuple[Ids, ...]:
        """What is left of the labels, after the tokens that a fork kept."""
        kept = tuple(step.token_ids)
        return tuple(ids[len(kept) :] for ids in self.options if ids[: len(kept)] == kept)

    def _open_value(self, step: Step) -> None:
        step.in_value = True
        cue = "" if step.preface or step.reused else self.values.cue(step)
        if cue:
            step.preface = cue
            step.preface_kind = "hint"
            step.preface_ids = list(self.backend.encode(cue))

    def _write_prompt(self, step: Step, request: StepRequest) -> None:
        """A retry has a prompt of its own, unless that would leave no room for a reply."""
        if request.retries is None:
            return
        ids = make_prompt(self.plan, self.backend, retry_messages(self.t, request.retries)).ids
        if len(ids) < self.backend.info.longest:
            step.retries = request.retries
            step.prompt_ids = list(ids)

    def _as_turns(self, step: Step) -> Ids:
        """For a backend that writes only whole replies: each step is a turn, and each preface the user's."""
        if step.parent is not ROOT and not step.preface:
            raise PolicyError(
                f"The policy asked to go on from step {step.parent}, but {self.backend.info.model} is on a "
                "server that cannot continue a prefix. There, start at ROOT, or Reflect on a whole reply."
            )
        path = [*self.t.path(step.parent), step]
        messages = self.t.messages if path[0].retries is None else retry_messages(self.t, path[0].retries)
        turns = [dict(turn) for turn in self.task.prompt(messages)]
        for earlier in path:
            if earlier.parent is not ROOT:
                turns.append({"role": "user", "content": earlier.preface.strip()})
            elif earlier.preface:
                turns[-1]["content"] += f"\n\n{earlier.preface.strip()}"
            if earlier is not step:
                turns.append({"role": "assistant", "content": spoken(earlier.text)})
        with dated(self.settings.date):
            return self.backend.encode_chat(turns, None).ids

    def _write_preface(self, step: Step, request: StepRequest) -> None:
        before = spent(self.t, request.parent, self.prompt.thinking)
        if request.origin == "reflect":
            doubted = request.doubted.text.strip() if request.doubted else None
            step.preface = prompts.render("reflect_turn" if self.whole else "reflect", step=doubted)
        elif request.preface:
            seam = (
                "\n"
                if request.parent is ROOT
                else self.t.steps[request.parent].text[-1:] + request.preface[0]
            )
            spaced = any(map(str.isspace, seam)) or self.values.is_due(step)
            step.preface = request.preface if spaced else f" {request.preface}"
        step.preface_kind = request.preface_kind
        step.rewritten = request.rewritten
        if step.preface:
            step.preface_ids = list(self.backend.encode(step.preface))
        if before.thinking and before.thought >= self.settings.thinking_budget:
            closing = prompts.render("stop_thinking") + FORMATS[self._format(request.parent)].closing
            step.preface += closing
            step.forced = True
            step.preface_ids += self.backend.encode(closing, control=True)

    def _format(self, tip: int | None) -> str:
        return self.prompt.thought_format or format_in(written(self.t.path(tip))) or "think"

    def _span(self, tip: int | None) -> Span | None:
        if tip is ROOT:
            return None
        step = self.t.steps[tip]
        return Span(step.text, len(step.token_ids), self.thinking_after(step.parent) and not step.forced)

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

    def _lineage(self, step: Step) -> int:
        """The k-th step drawn from a point of the tree has the same seeds under every policy."""
        lineage = self.t.seed if step.parent is ROOT else self.t.steps[step.parent].seed
        self.draws[step.parent, step.temperature] += 1
        return derive_seed(lineage, step.temperature, self.draws[step.parent, step.temperature])

    def _unwanted_opening(self, draw: _Draw, decoded: Decoded) -> Ids:
        """If the step must be drawn again, the tokens that it may not open with next time.

        A mended number must stand. An alternative must part from a rejected step, and does so
        where the model was least sure.
        """
        text = "".join(decoded.tokens)
        if not (draw.step.reused or draw.step.in_value) and _changes_number(draw.step.rewritten, text):
            place = next(i for i, token in enumerate(decoded.tokens) if any(map(str.isdigit, token)))
            return tuple(decoded.token_ids[: place + 1])
        words = text.split()
        repeats = any(words == rejected.text.split() for rejected in draw.rejected)
        if draw.step.preface or not words or not repeats:
            return ()
        by_preference = (decoded.signals.get(name) for name in (GRAMMAR_NLL, "entropy", "nll"))
        doubt = next(filter(None, by_preference), [0.0])
        places = [i for i, token in enumerate(decoded.tokens[: len(doubt)]) if token.strip()]
        place = 0 if self.options else max(places, key=doubt.__getitem__, default=0)
        return tuple(decoded.token_ids[: place + 1])

    def _closed(self, draw: _Draw) -> _Draw:
        """A model that keeps adding digits to a mended number has the sentence ended for it."""
        step = draw.step
        ids = self.backend.encode(_FULL_STOP)
        step.preface += _FULL_STOP
        step.rewritten += _FULL_STOP
        step.preface_ids += ids
        draw.job = replace(draw.job, prefix=draw.job.prefix + ids, banned=())
        return draw

    def _attach(self, draw: _Draw, decoded: Decoded) -> None:
        t, step = self.t, draw.step
        step.id = len(t.steps)
        step.end = decoded.end
        tokens = list(decoded.tokens)
        if step.end == "stop" and tokens and tokens[-1] and not self.whole:  # no token ended it
            tokens = without_next_question(tokens, draw.job.previous)
        step.token_ids += decoded.token_ids
        step.tokens += tokens
        step.text = "".join(step.tokens)
        step.working = self.task.is_working(step.own_text)
        step.refusal = decoded.refusal
        kept = step.token_signals
        step.token_signals = {name: kept.get(name, []) + values for name, values in decoded.signals.items()}
        if step.end == "budget" and len(decoded.token_ids) == LONGEST < draw.room and not self.whole:
            step.end = None  # only the step is at its cap; the branch goes on
        opens_afresh = step.preface.endswith("\n") if step.preface else step.parent is ROOT
        if step.end == "stop" and not step.text.strip() and opens_afresh and not step.rewritten.strip():
            step.end = "empty"
        t.usage.prompt_tokens += len(step.preface_ids) + _unread(t, step.prompt_ids)
        t.steps.append(step)


def _reuse(step: Step, replaced: Step, place: int) -> None:
    """Begin a step as the one that it replaces began. A character that `place` would split is left out."""
    while place and not replaced.tokens[place - 1]:
        place -= 1
    step.preface = replaced.preface
    step.preface_ids = list(replaced.preface_ids)
    step.preface_kind = replaced.preface_kind
    step.rewritten = replaced.rewritten
    step.forced = replaced.forced
    step.reused = place
    step.token_ids = replaced.token_ids[:place]
    step.tokens = replaced.tokens[:place]
    step.text = "".join(step.tokens)
    step.token_signals = {name: values[:place] for name, values in replaced.token_signals.items()}


def _tried(step: Step, rejected: list[Step]) -> tuple[Ids, ...]:
    """The tokens that followed what a fork keeps, in the steps drawn at its place."""
    alike = (other for other in rejected if (other.preface, other.retries) == (step.preface, step.retries))
    rests = (
        other.token_ids[step.reused :] for other in alike if other.token_ids[: step.reused] == step.token_ids
    )
    return tuple(dict.fromkeys((rest[0],) for rest in rests if rest))


def _unread(t: Trajectory, prompt: list[int]) -> int:
    """How many tokens of a retry's prompt come after those that it shares with the problem's."""
    if not prompt or any(step.prompt_ids == prompt for step in t.steps):
        return 0
    differing = (place for place, (a, b) in enumerate(zip(prompt, t.prompt_ids, strict=False)) if a != b)
    return len(prompt) - next(differing, min(len(prompt), len(t.prompt_ids)))


def _report_draft(emit: Callable[[Progress], None], step: Step, grammar: Grammar | None, text: str) -> None:
    value = partial_value(grammar.written + text) if grammar else None
    emit(Draft(step.branch, step.text + text, value))


def _changes_number(mended: str, following: str) -> bool:
    """Whether digits follow that make another number of it. Those of "49.5" + "0" do not."""
    number = _LAST_NUMBER.search(mended[-60:])
    more = _MORE_DIGITS.match(following)
    if not (number and more):
        return False
    try:
        return abs(Decimal(number[0] + more[0]) - Decimal(number[0])) >= Decimal("1e-4")
    except InvalidOperation:
        return True
