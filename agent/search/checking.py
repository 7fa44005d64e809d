"""Validating a typed reply and running the task's checks, as each step arrives."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from demur.core.checks import Attempt, CannotCheck, Check, Reject
from demur.core.json_fields import Leaf, leaves, partial_value
from demur.core.trajectory import CheckResult, Step, Trajectory, last_attempt, reply_of
from demur.errors import DemurError
from demur.search.calling import Caller
from demur.search.fields import places_of, read_field
from demur.search.places import Place, Text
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
        reply = _Reply(self.t.path(step.id))
        if self.output:
            self._read_value(reply, step)
        results = list(self._results(reply, step))
        failed = [result for result in results if result.outcome != "passed"]
        names = {result.name for result in failed}
        passes = {result.name: result for result in results if step.end and result.name not in names}
        step.checks = [*failed, *passes.values()]
        if failed:
            first = min(failed, key=lambda result: result.outcome == "unchecked")
            step.fault = first.message
            step.fault_kind = "check" if first.outcome == "rejected" else "unchecked"

    def _read_value(self, reply: _Reply, step: Step) -> None:
        """JSON that was written freely is read only once the reply has ended."""
        assert self.output
        if step.in_value:
            written = Text.of_value(reply.path)
        elif step.end:
            written = reply.prose.part(*self.output.find(reply.prose.text))
        else:
            return
        reply.value = written.part(*self.output.inside(written.text, finished=bool(step.end)))
        text = reply.value.text
        with suppress(ValueError, RecursionError):  # it is not JSON, which validation will say
            (json.loads if step.end else _readable)(text)
            reply.leaves = leaves(text, finished=bool(step.end))
        known = sum(len(earlier.fields) for earlier in last_attempt(reply.path))
        reply.new_leaves = reply.leaves[known:]
        step.fields = [read_field(reply.value, leaf, self.output.schema) for leaf in reply.new_leaves]

    def _results(self, reply: _Reply, step: Step) -> Iterator[CheckResult]:
        text = reply_of(reply.path)
        so_far = partial_value(reply.value.text) if reply.value else None
        complaints = self._validate(reply, step) if self.output and step.end else []
        attempt = Attempt(self.t.question, text, step, step.answer, so_far, None, self.row, bool(step.end))
        for leaf in reply.new_leaves:
            about_field = self._about(reply, leaf, attempt)
            yield from self._run("field", reply, about_field, at=leaf.path)
        yield from (reply.rejected(SCHEMA, complaint) for complaint in complaints)
        yield from self._run("step", reply, attempt)
        if step.end and not complaints:
            if self.output:
                yield CheckResult(SCHEMA, "passed")
            yield from self._run("reply", reply, replace(attempt, value=self.values.get(step.id)))

    def _validate(self, reply: _Reply, step: Step) -> list[Reject]:
        assert self.output and reply.value
        try:
            validated = self.output.validate(reply.value.text)
        except Invalid as invalid:
            return invalid.complaints
        except Exception as error:
            raise DemurError(f"A validator of the output raised {describe(error)}. Correct it.") from error
        self.values[step.id] = validated.value
        step.answer = validated.json
        return []

    def _about(self, reply: _Reply, leaf: Leaf, attempt: Attempt) -> Attempt:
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

    def _run(self, on: str, reply: _Reply, attempt: Attempt, at: str | None = None) -> Iterator[CheckResult]:
        for check in self.checks:
            if check.on == on:
                yield self._result(check, reply, attempt, at)

    def _result(self, check: Check, reply: _Reply, attempt: Attempt, at: str | None) -> CheckResult:
        try:
            rejection = self.caller.rejection(check, attempt)
        except CannotCheck as obstacle:
            return CheckResult(check.name, "unchecked", f"Could not check: {obstacle}"[:MAX_MESSAGE])
        if rejection is None:
            return CheckResult(check.name, "passed")
        if rejection.at is None:
            rejection = replace(rejection, at=at)
        result = reply.rejected(check.name, rejection)
        if result.step is None and not attempt.finished:
            result.step = reply.path[-1].id
        return result


def _readable(text: str) -> None:
    """Raises `ValueError` unless the text could begin some JSON."""
    if partial_value(text) is None:
        raise ValueError(text)


class _Reply:
    """A branch as its checks see it."""

    def __init__(self, path: list[Step]) -> None:
        self.path = path
        self.prose = Text.of_prose(path)
        self.value: Text | None = None
        self.leaves: list[Leaf] = []
        self.new_leaves: list[Leaf] = []

    def rejected(self, name: str, rejection: Reject) -> CheckResult:
        result = CheckResult(name, "rejected", str(rejection.message)[:MAX_MESSAGE])
        if rejection.at is None:
            return result
        at = str(rejection.at)
        found = self._in_fields(at, rejection.fix) or self._in_text(at, rejection.fix)
        if found:
            place, result.rewrite = found
            result.step = place.step.id
            result.tokens = (place.tokens.start, place.tokens.stop)
        return result

    def _in_fields(self, path: str, fix: Any) -> tuple[Place, str | None] | None:
        """The path of a list or an object stands for its first field, and takes no fix."""
        leaf = next((leaf for leaf in self.leaves if f"{leaf.path}.".startswith(f"{path}.")), None)
        places = places_of(self.value, leaf) if self.value and leaf else []
        if not (self.value and leaf and places):
            return None
        if fix is None or leaf.path != path:
            return places[0], None
        text = self.value.text
        exact = self.value.places(leaf.start, leaf.end)[0]
        ending = self.value.part(leaf.end, leaf.end + 1).text  # so that the model cannot add digits
        written = _as_json(fix, text[leaf.start : leaf.end])
        return exact, exact.step.own_text[: exact.start] + written + ending

    def _in_text(self, piece: str, fix: Any) -> tuple[Place, str | None] | None:
        for text in filter(None, (self.value, self.prose)):
            start = text.text.rfind(piece)
            places = text.places(start, start + len(piece)) if start >= 0 else []
            if places:
                first = places[0]
                return first, None if fix is None else first.step.own_text[: first.start] + str(fix)
        return None


def _as_json(fix: Any, replaced: str) -> str:
    """A number's fix may be given as its digits."""
    if isinstance(fix, str) and replaced[-1].isdigit() and isinstance(partial_value(f"{fix} "), int | float):
        return fix
    return json.dumps(to_jsonable_python(fix), ensure_ascii=False)
