"""The plans of one agent: its own, and those of calls that change a setting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from demur.core.backend import Backend
from demur.planning.plan import Plan, make_plan
from demur.planning.settings import Effort
from demur.planning.spec import Spec, completed
from demur.tasks.task import Task


class Planner:
    """A policy is made for an effort, so `at_effort` makes the spec again for each new one."""

    def __init__(self, spec: Spec, at_effort: Callable[[Effort], Spec], backend: Backend) -> None:
        self.default = make_plan(spec, backend)
        self._at_effort = at_effort
        self._backend = backend
        self._specs: dict[Effort | None, Spec] = {None: spec}
        self._plans: dict[Effort | None, Plan] = {None: self.default}

    def plan(self, effort: Effort | None = None, task: Task | None = None, **settings: Any) -> Plan:
        if effort is not None and effort not in self._plans:
            self._specs[effort] = self._at_effort(effort)
            self._plans[effort] = self._make(self._specs[effort])
        plan = self._plans[effort]
        if task is not None:
            spec = self._specs[effort]
            plan = self._make(replace(spec, task=completed(task, spec.calibration)))
        return plan.changed(settings) if settings else plan

    def _make(self, spec: Spec) -> Plan:
        spec.check_calibration()
        return replace(make_plan(spec, self._backend), watch=self.default.watch)
