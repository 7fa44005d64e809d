"""What the model reads before a step, and the job that asks for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from demur import prompts
from demur.core.actions import ROOT, Way
from demur.core.backend import Encoder, Prompt
from demur.core.clock import dated
from demur.core.events import Draft, Progress
from demur.core.jobs import Decode, Grammar
from demur.core.scorer import InlineScorer
from demur.core.steadiness import has_concluded
from demur.core.step_rule import LONGEST, Span
from demur.core.thinking import FORMATS, format_in, spoken, still_thinking
from demur.core.trajectory import Ids, Step, Trajectory, written
from demur.errors import PolicyError
from demur.planning.plan import Plan
from demur.search.context import context_ids, spent
from demur.search.labels import spellings
from demur.search.moves import StepRequest
from demur.search.prompt_ledger import already_read
from demur.search.prompting import make_prompt, retry_messages
from demur.search.values import ValueWriter
from demur.tasks.task import Task


class JobBuilder:
    """Gives a step its prompt and preface, and makes the job for the rest of it."""

    def __init__(
        self,
        t: Trajectory,
        plan: Plan,
        backend: Encoder,
        prompt: Prompt,
        emit: Callable[[Progress], None] | None,
        way: Way | None = None,
    ) -> None:
        self.t = t
        self.way = way
        self.plan = plan
        self.settings = plan.settings
        self.task = plan.task
        self.output = plan.task.typed
        self.backend = backend
        self.prompt = prompt
        self.emit = emit
        self.scorers = tuple(scorer for scorer in plan.scorers if isinstance(scorer, InlineScorer))
        self.options = label_options(plan.task, backend)
        self.ranked: list[Ids] = []
        """Each label's tokens, the likeliest first, if they have been weighed."""
        self.whole = not backend.info.continues
        self.values = ValueWriter(t, plan.task, backend.info, prompt.thinking)

    def may_close(self, step: Step) -> bool:
        """A model that was put into a thought may end its turn there. That thought is closed for it, once."""
        if self.whole or self.settings.thinking_version == 1:
            return False
        return self.prompt.thinking and not any(each.forced for each in self.t.path(step.id))

    def thinking_after(self, tip: int | None) -> bool:
        return spent(self.t, tip, self.prompt.thinking).thinking

    def write_prompt(self, step: Step, request: StepRequest) -> None:
        """A way has a prompt of its own. So has a retry, unless that would leave no room for a reply."""
        if self.way:
            step.noise = self.way.noise
            step.model = self.way.model and self.backend.info.model
        if step.parent is ROOT and step.way is not None:
            step.prompt_ids = list(self.prompt.ids)
        if request.retries is None:
            return
        ids = make_prompt(self.plan, self.backend, retry_messages(self.t, request.retries)).ids
        if len(ids) < self.backend.info.longest:
            step.retries = request.retries
            step.prompt_ids = list(ids)

    def write_preface(self, step: Step, request: StepRequest) -> None:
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
        if not before.thinking:
            return
        concluded = has_concluded(self.t.path(request.parent))
        if concluded or request.conclude or before.thought >= self.settings.thinking_budget:
            closing = ("" if concluded else prompts.render("stop_thinking")) + self.closing(request.parent)
            step.preface += closing
            step.forced = True
            step.preface_ids += self.backend.encode(closing, control=True)

    def closing(self, tip: int | None) -> str:
        """What ends the branch's thought."""
        found = self.prompt.thought_format or format_in(written(self.t.path(tip)))
        return FORMATS[found or "think"].closing

    def open_value(self, step: Step) -> None:
        step.in_value = True
        cue = "" if step.preface or step.reused else self.values.cue(step)
        if cue:
            step.preface = cue
            step.preface_kind = "hint"
            step.preface_ids = list(self.backend.encode(cue))

    def job(self, step: Step, banned: tuple[Ids, ...]) -> tuple[Decode, int]:
        """The request for the rest of a step, and the room that its branch has."""
        t, settings = self.t, self.settings
        before = spent(t, step.parent, self.prompt.thinking)
        context = tuple(step.prompt_ids) or context_ids(t, step.parent)
        prefix = self._as_turns(step) if self.whole else context + tuple(step.preface_ids + step.token_ids)
        thinking = before.thinking and not step.forced and not step.in_value
        said = 0 if thinking or step.origin == "reflect" else before.said
        allowance = settings.max_branch_tokens - said - step.reused
        room = max(0, min(LONGEST + 1 if thinking else allowance, self.backend.info.longest - len(prefix)))
        seen = (
            already_read(t, context, model=step.model) if step.parent is ROOT else len(context)
        ) + step.reused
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
            on_text=partial(self._report_draft, step, grammar) if self.emit else None,
            grammar=grammar,
            stop=None if grammar or thinking else self.values.opening,
            begun=Span(step.text, step.reused, thinking) if step.reused else None,
            model=self.way.model if self.way else None,
        )
        return job, room

    def _options(self, step: Step) -> tuple[Ids, ...]:
        """The next label in rank. Or else what is left of them all, after the tokens that a fork kept."""
        if self.ranked and _is_greedy_attempt(step):
            tried = sum(map(_is_greedy_attempt, self.t.steps))
            return (self.ranked[tried % len(self.ranked)],)
        kept = tuple(step.token_ids)
        return tuple(ids[len(kept) :] for ids in self.options if ids[: len(kept)] == kept)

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

    def _span(self, tip: int | None) -> Span | None:
        if tip is ROOT:
            return None
        step = self.t.steps[tip]
        return Span(step.text, len(step.token_ids), self.thinking_after(step.parent) and not step.forced)

    def _report_draft(self, step: Step, grammar: Grammar | None, text: str) -> None:
        assert self.emit
        value = self.output.so_far(grammar.written + text) if grammar and self.output else None
        self.emit(Draft(step.branch, step.text + text, value))


def label_options(task: Task, backend: Encoder) -> tuple[Ids, ...]:
    """The tokens of each reply that the task allows, if it limits them."""
    return tuple(backend.encode(each) for label in task.labels for each in spellings(label))


def _is_greedy_attempt(step: Step) -> bool:
    fresh = step.parent is ROOT and step.origin == "continue"
    return fresh and not (step.temperature or step.preface or step.prompt_ids)
