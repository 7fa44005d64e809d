"""From what a request asks to the plans that run. With a schema this takes a while, so it has a thread."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from demur.backends.tool_templates import tool_encoder_of
from demur.core.backend import Backend
from demur.core.jobs import Decode
from demur.core.trajectory import Message
from demur.errors import InputError
from demur.planning.plan import Plan
from demur.planning.planner import Planner
from demur.server.asks import Ask
from demur.server.errors import ApiError
from demur.server.schema_trial import check_schema
from demur.tasks.conversation import as_messages
from demur.tasks.output import load_output
from demur.tasks.task import Task
from demur.tasks.tool_task import ToolTask
from demur.tasks.tools import CallFormat, Tool, call_schema, in_plain_words

PLAIN_TOOLS = (
    "The model was told of the tools in plain words: its chat template has no JSON format for calls, or is "
    "applied by another server."
)


@dataclass(frozen=True)
class RequestPlans:
    messages: list[Message]
    free: Plan | None
    """For a reply that is text. The model may break it off to begin a call."""
    typed: Plan | None
    """For a reply that follows the request's schema."""
    call: Plan | None


def plan_request(ask: Ask, planner: Planner, backend: Backend) -> RequestPlans:
    with _blaming(ask, "messages"):
        messages = as_messages([message for message, _ in in_plain_words(ask.turns)])
    tools = ask.allowed_tools()
    native = tool_encoder_of(backend) if tools else None
    call_format = (native and native.call_format) or CallFormat()
    own = planner.default.task

    def in_view(task: Task, tools: Sequence[Tool]) -> Task:
        has_tools = tools or any(turn.uses_tools for turn in ask.turns)
        return ToolTask.around(task, ask.turns, tools, call_format) if has_tools else task

    schema = None if ask.must_call else ask.schema
    typed = None
    if schema is not None:
        with _blaming(ask, "schema"):
            check_schema(schema)
            typed = _plan(ask, planner, in_view(own.asking(output=schema), ()), "schema")
    if not tools:
        free = None if typed else _plan(ask, planner, in_view(own, ()), "messages")
        return RequestPlans(messages, free, typed, None)
    if own.typed and not (typed or ask.must_call):
        typed = _plan(ask, planner, in_view(own, ()), "messages")
    choosing = ToolTask.around(replace(own, output=None), ask.turns, tools, call_format)
    _check_tools(ask, tools, call_format)
    call = _plan(ask, planner, choosing.calling(required=ask.must_call), "tools")
    free = None if ask.must_call else _plan(ask, planner, choosing, "tools")
    if native is None:
        call = call.noting(PLAIN_TOOLS)
        free = free and free.noting(PLAIN_TOOLS)
    return RequestPlans(messages, free, typed, call)


def warm_up(backend: Backend) -> None:
    """A backend reads its whole vocabulary for its first grammar. No request should have to wait for that."""
    if backend.info.constrains and backend.info.continues:
        grammar = load_output({"type": "object"}).grammar
        backend.submit(Decode("warm-up", backend.encode("a"), 1, grammar=grammar))
        backend.release("warm-up")


def _check_tools(ask: Ask, tools: Sequence[Tool], call_format: CallFormat) -> None:
    with _blaming(ask, "tools"):
        schema = call_schema(tools, call_format.key)
        check_schema(schema)
        try:
            load_output(schema)
        except InputError:
            for tool in tools:
                _check_tool(tool, call_format)
            raise


def _check_tool(tool: Tool, call_format: CallFormat) -> None:
    try:
        load_output(call_schema([tool], call_format.key))
    except InputError as error:
        raise InputError(f"{tool.name}: {error}") from None


def _plan(ask: Ask, planner: Planner, task: Task, changed_by: str) -> Plan:
    """A request can only lower the server's cap on tokens. `changed_by` is what made the task another."""
    settings = {name: value for name, value in ask.settings.items() if value is not None}
    if "max_tokens" in settings:
        settings["max_tokens"] = min(settings["max_tokens"], planner.default.settings.max_tokens)
    other = None if task is planner.default.task else task
    try:
        return planner.plan(task=other, **settings)
    except InputError as error:
        named = next((name for name in settings if name in str(error)), changed_by if other else None)
        if named is None:
            raise ApiError(400, str(error)) from None
        raise ask.refusal(named, error, "unsupported_value") from None


@contextmanager
def _blaming(ask: Ask, name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ask.refusal(name, error) from None
