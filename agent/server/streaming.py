"""A reply as server-sent events. A client cannot take a step back, so the reply waits for the verdict."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

from fastapi.responses import StreamingResponse

from demur.core.events import in_words
from demur.core.trajectory import Decision, Step, Trajectory
from demur.server.answering import Reply
from demur.server.errors import ApiError
from demur.server.pending_requests import Event, PendingRequest, Update

KEEP_ALIVE_SECONDS = 10.0
KEEP_ALIVE = ": keep-alive\n\n"


@dataclass(frozen=True)
class Line:
    """Of progress on one choice."""

    choice: int
    text: str


News = AsyncIterator[Line | list[Reply] | ApiError | None]
"""Lines of progress, and then the replies or an error. None is a long silence."""


async def stream(
    pending: PendingRequest, write: Callable[[Trajectory, News], AsyncIterator[str]]
) -> StreamingResponse:
    """The status line waits until the model has taken the prompt, so that a refusal is still an HTTP error.

    The first decision shows that the prompt fits. Another server gives its own verdict with the first step.
    """
    event: Event | None = await pending.events.get()
    while isinstance(event, Update) and isinstance(event.event, Decision):
        event = await _next(pending)
    if isinstance(event, ApiError):
        raise event
    headers = {**pending.headers, "cache-control": "no-cache", "x-accel-buffering": "no"}
    return StreamingResponse(write(pending.first, _news(pending, event)), 200, headers, "text/event-stream")


async def _next(pending: PendingRequest) -> Event | None:
    """None when it is time for a keep-alive."""
    with suppress(TimeoutError):
        async with asyncio.timeout(KEEP_ALIVE_SECONDS):
            return await pending.events.get()
    return None


async def _news(pending: PendingRequest, event: Event | None) -> News:
    so_far: dict[int, Trajectory] = defaultdict(Trajectory)
    while event is None or isinstance(event, Update):
        if event is None:
            yield None
        else:
            text = _progress(event.event, so_far[event.problem])
            if text:
                yield Line(event.choice, text)
        event = await _next(pending)
    yield event


def _progress(event: Step | Decision, so_far: Trajectory) -> str | None:
    """A line of progress. Branches grow side by side, so each line starts with its branch's number."""
    if isinstance(event, Step):
        so_far.steps.append(event)
        text = event.text.strip()
        return f"[{event.branch + 1}] {text}\n" if text else None
    if event.action not in ("backtrack", "reflect", "drop") or event.step is None or event.tip is None:
        return None
    branch = so_far.steps[event.tip].branch
    return f"[{branch + 1}] ({in_words(event, so_far)})\n"
