"""What the server sends: OpenAI's objects, with a `demur` field. Those of /v1/responses have a file."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from demur.core.trajectory import Trajectory
from demur.server.answering import FinishReason, Reply
from demur.tasks.tools import ToolCall


def _is_none(value: object) -> bool:
    return value is None


class Outcome(BaseModel):
    """What OpenAI's protocol has no place for."""

    trajectory_id: str
    status: Literal["answered", "abstained"]
    answer: str | None
    best_guess: str | None
    reason: str | None
    confidence: float | None
    certificate: dict[str, Any] | None
    notes: list[str]
    doubtful: list[str]
    failed_checks: list[str]
    risk: float | None
    usage: dict[str, int | float] = Field(description="The whole ledger, scoring passes included.")

    @classmethod
    def of(cls, reply: Reply) -> Outcome:
        result = reply.results[-1]
        counts = [each.usage.counts for each in reply.results]
        return cls(
            trajectory_id=result.trajectory.id,
            status=result.status,
            answer=result.answer,
            best_guess=result.best_guess,
            reason=result.reason,
            confidence=result.confidence,
            certificate=result.certificate,
            notes=result.notes,
            doubtful=result.doubtful,
            failed_checks=result.failed_checks,
            risk=result.risk,
            usage={name: sum(each[name] for each in counts) for name in counts[0]},
        )


class CompletionDetails(BaseModel):
    reasoning_tokens: int = Field(description="Those that were discarded.")


class TokenUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int = Field(description="Kept and discarded.")
    total_tokens: int
    completion_tokens_details: CompletionDetails

    @classmethod
    def of(cls, replies: Sequence[Reply]) -> TokenUsage:
        """The prompt counts once, however many problems shared it."""
        ledgers = [result.usage for reply in replies for result in reply.results]
        prompt = max(usage.prompt_tokens for usage in ledgers)
        generated = sum(usage.generated_tokens for usage in ledgers)
        discarded = sum(usage.discarded_tokens for usage in ledgers)
        return cls(
            prompt_tokens=prompt,
            completion_tokens=generated,
            total_tokens=prompt + generated,
            completion_tokens_details=CompletionDetails(reasoning_tokens=discarded),
        )


class FunctionCall(BaseModel):
    name: str
    arguments: str = Field(description="JSON that follows the tool's schema.")

    @classmethod
    def of(cls, call: ToolCall) -> FunctionCall:
        return cls(name=call.name, arguments=json.dumps(call.arguments, ensure_ascii=False))


class ChatToolCall(BaseModel):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall


class Said(BaseModel):
    """The assistant's message."""

    role: Literal["assistant"] = "assistant"
    content: str | None
    refusal: str | None = None
    tool_calls: list[ChatToolCall] | None = Field(None, exclude_if=_is_none)

    @classmethod
    def of(cls, reply: Reply) -> Said:
        call = reply.call
        calls = [ChatToolCall(id=call.id, function=FunctionCall.of(call))] if call else None
        return cls(content=reply.content, refusal=reply.refusal, tool_calls=calls)


class Choice(BaseModel):
    index: int = 0
    message: Said
    logprobs: None = None
    finish_reason: FinishReason
    demur: Outcome | None = Field(None, exclude_if=_is_none, description="If there are several choices.")


class ChatCompletion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: TokenUsage
    demur: Outcome = Field(description="Of the first choice.")

    @classmethod
    def of(cls, t: Trajectory, replies: Sequence[Reply]) -> ChatCompletion:
        choices = [
            Choice(
                index=index,
                message=Said.of(reply),
                finish_reason=reply.finish,
                demur=Outcome.of(reply) if len(replies) > 1 else None,
            )
            for index, reply in enumerate(replies)
        ]
        return cls(
            **common_fields(t), choices=choices, usage=TokenUsage.of(replies), demur=Outcome.of(replies[0])
        )


class Model(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "demur"


class Models(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def created(t: Trajectory) -> int:
    return int(datetime.fromisoformat(t.created).timestamp())


def common_fields(t: Trajectory) -> dict[str, Any]:
    """The fields that a completion shares with each of its chunks. `t` is the request's first problem."""
    return {"id": f"chatcmpl-{t.id}", "created": created(t), "model": t.model}
