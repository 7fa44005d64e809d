"""Validating a typed reply and running the task's checks, as each step arrives."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from demur.core.checks import Attempt, CannotCheck, Check, Reject
from demur.core.json_fields import Leaf, partial_value
from demur.core.trajectory import CheckResult, Step, Trajectory, reply_of
from demur.errors import DemurError
from demur.search.calling import Caller
from demur.search.fields import read_field
from demur.search.rejections import locate
from demur.search.replies import Reply
from demur.tasks.output import Invalid
from demur.tasks.schemas import field_schemas
from demur.tasks.task import Task
from demur.utils.plugins import describe

SCHEMA = "schema"
"""The name under which the output's own validation is logged."""
MAX_MESSAGE = 2000  # characters; the model may be shown it


class Checker:
    def __init__(self, t: Trajectory, task: Task, row: Mapping[str, Any] | None, caller: Caller) -> None:
        self.t = t
        self.output = task.typed
        self.checks = task.all_checks
        self.row = row
        self.caller = caller
        self.values: dict[int, Any] = {}
        """The validated values, by the last step of their branch."""

    def review(self, step: Step) -> None:
        """Give a step its fields and its checks' results, and a fault if one of them failed."""
        if step.end not in (None, "stop"):
            return
        reply = Reply(self.t.path(step.id), self.output)
        if self.output and reply.value:
            step.fields = [read_field(reply.value, leaf, self.output.schema) for leaf in reply.new_leaves]
        results = list(self._results(reply, step))
        failed = [result for result in results if result.outcome != "passed"]
        names = {result.name for result in failed}
        passes = {result.name: result for result in results if step.end and result.name not in names}
        step.checks = [*failed, *passes.values()]
        if failed:
            first = min(failed, key=lambda result: result.outcome == "unchecked")
            step.fault = first.message
            step.fault_kind = "check" if first.outcome == "rejected" else "unchecked"

    def _results(self, reply: Reply, step: Step) -> Iterator[CheckResult]:
        validation = self._validate(reply, step) if self.output and step.end else []
        attempt = Attempt(
            question=self.t.question,
            text=reply_of(reply.path),
            step=reply.newest(),
            answer=step.answer,
            row=self.row,
            finished=bool(step.end),
        )
        for leaf in reply.new_leaves:
            for check in self._on("field"):
                yield self._result(check, reply, self._about(reply, leaf, attempt), leaf)
        yield from (result for result in validation if result.outcome != "passed")
        for check in self._on("step"):
            so_far = partial_value(reply.value.text) if reply.value else None
            yield self._result(check, reply, replace(attempt, value=so_far))
        if step.end and all(result.outcome == "passed" for result in validation):
            yield from validation
            for check in self._on("reply"):
                yield self._result(check, reply, replace(attempt, value=self.values.get(step.id)))

    def _on(self, when: str) -> list[Check]:
        return [check for check in self.checks if check.on == when]

    def _validate(self, reply: Reply, step: Step) -> list[CheckResult]:
        assert self.output and reply.value
        try:
            validated = self.output.validate(reply.value.text)
        except Invalid as invalid:
            return [_rejected(SCHEMA, complaint, reply) for complaint in invalid.complaints]
        except CannotCheck as obstacle:
            return [_unchecked(SCHEMA, obstacle)]
        except Exception as error:
            raise DemurError(f"A validator of the output raised {describe(error)}. Correct it.") from error
        self.values[step.id] = validated.value
        step.answer = validated.json
        return [CheckResult(SCHEMA, "passed")]

    def _about(self, reply: Reply, leaf: Leaf, attempt: Attempt) -> Attempt:
        assert self.output and reply.value
        text = reply.value.text
        schemas, _ = field_schemas(self.output.schema, leaf.keys)
        return replace(
            attempt,
            value=partial_value(f"{text[: leaf.end]} "),
            field=leaf.path,
            field_value=json.loads(text[leaf.start : leaf.end]),
            field_schemas=tuple(schemas),
        )

    def _result(self, check: Check, reply: Reply, attempt: Attempt, leaf: Leaf | None = None) -> CheckResult:
        try:
            rejection = self.caller.rejection(check, attempt)
        except CannotCheck as obstacle:
            return _unchecked(check.name, obstacle)
        if rejection is None:
            return CheckResult(check.name, "passed")
        result = _rejected(check.name, rejection, reply, leaf)
        if result.step is None and not attempt.finished:
            result.step = reply.path[-1].id
        return result


def _rejected(name: str, rejection: Reject, reply: Reply, leaf: Leaf | None = None) -> CheckResult:
    """There is always a message, since it becomes the step's fault."""
    message = str(rejection.message or "") or f"The check {name} failed."
    result = CheckResult(name, "rejected", message[:MAX_MESSAGE])
    try:
        located = locate(rejection, reply, leaf)
    except ValueError as error:
        raise DemurError(
            f"The check {name} gave a fix that has no JSON form ({error}). Correct it."
        ) from None
    if located:
        place, result.rewrite = located
        result.step = place.step.id
        result.tokens = (place.tokens.start, place.tokens.stop)
    return result


def _unchecked(name: str, obstacle: CannotCheck) -> CheckResult:
    return CheckResult(name, "unchecked", f"Could not check: {obstacle}"[:MAX_MESSAGE])
