"""The ways in which one problem is attempted. Each has its own task, settings and prompt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from demur.core.actions import Way
from demur.core.backend import Encoder
from demur.core.events import Progress
from demur.core.trajectory import Trajectory
from demur.errors import InputError, PolicyError
from demur.planning.plan import NO_THINKING_SWITCH, Plan
from demur.search.prompting import CANNOT_THINK, make_prompt
from demur.search.step_jobs import JobBuilder
from demur.tasks.loading import load_task
from demur.tasks.task import Task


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
        self._builders: dict[str | None, JobBuilder] = {None: self._build(plan)}

    def add(self, way: Way) -> None:
        known = self._ways.setdefault(way.name, way)
        if known != way:
            raise PolicyError(f"The policy has two ways named {way.name!r}. Give each a name of its own.")
        if way.thinking is not None and not self.backend.info.continues:
            raise PolicyError(f"The way {way.name!r} sets thinking. {NO_THINKING_SWITCH}")
        if way.task is not None and way.name not in self._tasks:
            self._tasks[way.name] = _own_task(way)

    def builder(self, name: str | None) -> JobBuilder:
        """For the steps of an attempt."""
        if name not in self._builders:
            self._builders[name] = self._build(self._fitted(self._ways[name]))
            if len(self._builders[name].prompt.ids) >= self.backend.info.longest:
                self.t.note(f"The prompt of the way {name!r} leaves no room in the model's context.")
        return self._builders[name]

    def own_task(self, name: str) -> Task:
        """As the policy gave it, with nothing of the call's added."""
        return self._tasks.get(name, self.plan.task)

    def _build(self, plan: Plan) -> JobBuilder:
        prompt = make_prompt(plan, self.backend, self.t.messages)
        if plan.settings.thinking and not (prompt.thought_format or prompt.thinking):
            self.t.note(CANNOT_THINK)
        return JobBuilder(self.t, plan, self.backend, prompt, self.emit)

    def _fitted(self, way: Way) -> Plan:
        """The answer keeps the shape that the caller asked for."""
        asked = self.plan.task
        task = self.own_task(way.name)
        if task.choices and (asked.typed or (asked.choices and set(task.choices) != set(asked.choices))):
            raise PolicyError(
                f"The task of the way {way.name!r} has other choices than the agent's. Leave them out: "
                "every way takes the agent's choices and output."
            )
        if task is not asked:
            task = task.asking(asked.output, asked.checks)
        if asked.choices and not task.choices:
            task = replace(task, choices=asked.choices, reasoning=task.reasoning or task.expects_answer)
        if way.thinking and task.labels:
            task = replace(task, reasoning=True)
        changed = {} if way.thinking is None else {"thinking": way.thinking}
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
