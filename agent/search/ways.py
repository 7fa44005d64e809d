"""The ways in which one problem is attempted. Each has its own task, settings and prompt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from demur.core.actions import Way
from demur.core.backend import Encoder, encoder_of, failure_of
from demur.core.events import Progress
from demur.core.noise import noised
from demur.core.scorer import PathScorer, Scorer
from demur.core.seeds import derive_seed
from demur.core.trajectory import Ids, Trajectory
from demur.errors import DemurError, InputError, NotRecordedError, PolicyError
from demur.planning.plan import NO_THINKING_SWITCH, Plan
from demur.search.prompt_ledger import shared_start
from demur.search.prompting import CANNOT_THINK, make_prompt
from demur.search.step_jobs import JobBuilder
from demur.tasks.loading import load_task
from demur.tasks.task import BUILT_IN, Task, built_in_task


class Ways:
    """By name. The agent's own way has the name None."""

    def __init__(
        self, t: Trajectory, plan: Plan, backend: Encoder, emit: Callable[[Progress], None] | None
    ) -> None:
        self.t = t
        self.plan = plan
        self.backend = backend
        self.emit = emit
        self._ways: dict[str | None, Way] = {}
        self._tasks: dict[str | None, Task] = {}
        self._builders: dict[str | None, JobBuilder] = {None: self._build(plan, backend)}
        self.unreachable: dict[str | None, str] = {}
        """By way, the model that could not be opened."""

    def add(self, way: Way) -> None:
        known = self._ways.setdefault(way.name, way)
        if known != way:
            raise PolicyError(f"The policy has two ways named {way.name!r}. Give each a name of its own.")
        if way.thinking is not None and way.model is None and not self.backend.info.continues:
            raise PolicyError(f"The way {way.name!r} sets thinking. {NO_THINKING_SWITCH}")
        if way.noise and (way.model or not self.t.takes_noise):
            raise PolicyError(
                f"The way {way.name!r} has noise, which needs the agent's own model on the local engine's "
                "fast path. Use it only if t.takes_noise."
            )
        if way.name not in self._tasks:
            self._tasks[way.name] = _instructed(self.plan.task if way.task is None else _own_task(way), way)
        if way.model and way.name not in (*self._builders, *self.unreachable):
            self._open(way, way.model)

    def builder(self, name: str | None) -> JobBuilder:
        """For the steps of an attempt."""
        if name in self.unreachable:
            return self._builders[None]
        if name not in self._builders:
            way = self._ways[name]
            self._builders[name] = self._build(self._fitted(way), self.backend, way)
            if len(self._builders[name].prompt.ids) >= self.backend.info.longest:
                self.t.note(f"The prompt of the way {name!r} leaves no room in the model's context.")
        return self._builders[name]

    def own_task(self, name: str) -> Task:
        """As the policy gave it, with nothing of the call's added."""
        return self._tasks.get(name, self.plan.task)

    def _open(self, way: Way, model: str) -> None:
        """Its steps get only the scorers that read text, since risk is on another model's scale."""
        plan = self._fitted(way)
        scorers: list[Scorer] = [s for s in plan.scorers if isinstance(s, PathScorer) and not s.requires]
        try:
            encoder = encoder_of(self.backend, model, keyed=model == self.t.stronger_model)
            self._builders[way.name] = self._build(
                replace(plan, scorers=scorers, calibration=None), encoder, way
            )
        except NotRecordedError:
            raise
        except DemurError as error:
            self.unreachable[way.name] = model
            self.t.note(failure_of(model, error))

    def _build(self, plan: Plan, encoder: Encoder, way: Way | None = None) -> JobBuilder:
        prompt = make_prompt(plan, encoder, self.t.messages)
        if way and way.noise:
            prompt = replace(prompt, ids=self._with_noise(plan, prompt.ids, way))
        if plan.settings.thinking and not (prompt.thought_format or prompt.thinking):
            self.t.note(CANNOT_THINK)
        return JobBuilder(self.t, plan, encoder, prompt, self.emit, way)

    def _with_noise(self, plan: Plan, ids: Ids, way: Way) -> Ids:
        """The question is what differs from the prompt for an empty one."""
        *earlier, last = self.t.messages
        blank = make_prompt(plan, self.backend, [*earlier, {**last, "content": ""}]).ids
        question = range(shared_start(ids, blank), len(ids) - shared_start(ids[::-1], blank[::-1]))
        return noised(ids, question, way.noise, derive_seed(self.t.seed, "noise", way.name))

    def _fitted(self, way: Way) -> Plan:
        """The answer keeps the shape that the caller asked for."""
        asked = self.plan.task
        task = self.own_task(way.name)
        if task.choices and (asked.typed or (asked.choices and set(task.choices) != set(asked.choices))):
            raise PolicyError(
                f"The task of the way {way.name!r} has other choices than the agent's. Leave them out: "
                "every way takes the agent's choices and output."
            )
        if way.task is not None:
            task = task.asking(asked.output, asked.checks)
        if asked.choices and not task.choices:
            task = replace(task, choices=asked.choices, reasoning=task.reasoning or task.expects_answer)
        if way.thinking and task.labels:
            task = replace(task, reasoning=True)
        settings = {"thinking": way.thinking, "early_exit": way.early_exit}
        changed = {name: value for name, value in settings.items() if value is not None}
        return replace(self.plan, task=task, settings=self.plan.settings.model_copy(update=changed))


def _own_task(way: Way) -> Task:
    assert way.task is not None
    try:
        task = load_task(way.task)
    except (InputError, TypeError) as error:
        raise PolicyError(f"The task of the way {way.name!r} cannot be used: {error}") from None
    if task.is_checked:
        raise PolicyError(
            f"The task of the way {way.name!r} has an output or checks. Give those to the agent: they then "
            "hold for every way."
        )
    return task


def _instructed(task: Task, way: Way) -> Task:
    if not way.instructions:
        return task
    built_in = task.name in BUILT_IN and task.examples == built_in_task(task.name).examples
    instructions = "\n\n".join(filter(None, [task.instructions, way.instructions]))
    return replace(task, instructions=instructions, examples=() if built_in else task.examples)
