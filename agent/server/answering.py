"""One choice of a reply: text, a typed value or a call. The model first chooses whether to call a tool."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Literal

from demur.core.events import Result
from demur.core.trajectory import Step, Trajectory, reply_of, standing_fault, value_text
from demur.planning.plan import Plan
from demur.server.asks import Ask
from demur.server.request_plans import RequestPlans
from demur.server.stops import Stopper
from demur.tasks.task import Task
from demur.tasks.tool_task import ToolTask
from demur.tasks.tools import ToolCall

FinishReason = Literal["stop", "length", "content_filter", "tool_calls"]
_FINISH_REASONS: dict[str | None, FinishReason] = {"budget": "length", "refusal": "content_filter"}
"""By the reason for abstaining."""

Solve = Callable[[Plan, Stopper], Awaitable[Result]]


@dataclass(frozen=True)
class Reply:
    results: list[Result]
    """Of the problems that it took. The last one decided it."""
    finish: FinishReason
    content: str | None = None
    refusal: str | None = None
    call: ToolCall | None = None


async def answer(ask: Ask, plans: RequestPlans, index: int, solve: Solve) -> Reply:
    """Each choice of a request has a seed of its own."""

    def seeded(plan: Plan, used: int = 0) -> Plan:
        """What the first problem has `used` comes out of the same cap, which was checked when it was set."""
        own = {"seed": plan.settings.seed + index, "max_tokens": plan.settings.max_tokens - used}
        return replace(plan, settings=plan.settings.model_copy(update=own))

    results = []
    preamble = "" if ask.must_call else None
    if plans.free:
        stopper = _stopper(plans.free.task, ask)
        results.append(await solve(seeded(plans.free), stopper))
        preamble = _preamble(results[0].trajectory, stopper)
    plan = plans.typed if preamble is None else plans.call
    if plan is None:
        return _text_reply(results[0], stopper)
    used = sum(result.usage.generated_tokens for result in results)
    if used >= plan.settings.max_tokens:
        return Reply(results, "length", preamble or "")
    if isinstance(plan.task, ToolTask) and preamble:
        plan = replace(plan, task=replace(plan.task, preamble=preamble))
    results.append(await solve(seeded(plan, used), Stopper()))
    return _typed_reply(results, ask) if preamble is None else _call_reply(results, plan, ask)


def _stopper(task: Task, ask: Ask) -> Stopper:
    """A stop string would break JSON, so it ends only free text."""
    call_start = task.call_format.start(task.tools) if isinstance(task, ToolTask) and task.tools else None
    return Stopper(() if task.typed else ask.stop, call_start)


def _preamble(t: Trajectory, stopper: Stopper) -> str | None:
    """If the model began a call, what it said first. With no answer, any attempt's call will do."""
    tips = [t.tip] if t.status == "answered" else [tip.id for tip in t.finished]
    preambles = (stopper.before_call(t.path(tip)) for tip in tips)
    return next((preamble for preamble in preambles if preamble is not None), None)


def _text_reply(result: Result, stopper: Stopper) -> Reply:
    t = result.trajectory
    path = t.path(t.tip) if result.status == "answered" else _cut_off(result)
    as_written = path and (result.status != "answered" or result.text == reply_of(path))
    return Reply([result], _finish(result), stopper.said(path) if as_written else result.text)


def _typed_reply(results: list[Result], ask: Ask) -> Reply:
    """A client would take any content for JSON, so an abstention is a refusal."""
    result = results[-1]
    if result.status == "answered":
        return Reply(results, "stop", result.answer)
    path = _cut_off(result)
    if path:
        return Reply(results, "length", value_text(path) or reply_of(path))
    if ask.schema is None:  # the schema is the server's own
        return Reply(results, _finish(result), result.text)
    return Reply(results, _finish(result), refusal=result.text)


def _call_reply(results: list[Result], plan: Plan, ask: Ask) -> Reply:
    """A client that left the choice to the model can take an abstention in words."""
    result = results[-1]
    assert isinstance(plan.task, ToolTask)
    if result.answer is None and (ask.must_call or ask.schema is not None):
        return Reply(results, _finish(result), refusal=result.text)
    if result.answer is None:
        return Reply(results, _finish(result), result.text)
    written = json.loads(result.answer)
    call = ToolCall(f"call_{result.trajectory.id}", written["name"], written[plan.task.call_format.key])
    return Reply(results, "tool_calls", plan.task.preamble or None, call=call)


def _finish(result: Result) -> FinishReason:
    return "stop" if result.status == "answered" else _FINISH_REASONS.get(result.reason, "stop")


def _cut_off(result: Result) -> list[Step]:
    """If the tokens ran out before any answer: the longest attempt that was cut off and has no fault."""
    t = result.trajectory
    if result.reason != "budget" or result.best_guess is not None:
        return []
    paths = [t.path(tip.id) for tip in t.finished if tip.end == "budget" and not tip.thinking]
    sound = [path for path in paths if not standing_fault(path) and reply_of(path)]
    return max(sound, key=lambda path: len(reply_of(path)), default=[])
