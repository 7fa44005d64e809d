"""The short request made on connecting, to see what a server really does."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass

from demur.backends.remote.client import RefusedError
from demur.backends.remote.source import Chunk, Request, Vocabulary

KEY = "zq"
SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {KEY: {"type": "boolean"}},
        "required": [KEY],
        "additionalProperties": False,
    }
)
"""No model answers a greeting in this form, unless it is held to it."""


@dataclass(frozen=True)
class Trial:
    reply: Chunk
    constrains: bool = False


def greet(vocabulary: Vocabulary, draw: Callable[[Request], Chunk]) -> Trial:
    """For a source that continues a prefix. Some take a schema and ignore it, so the reply decides."""
    prompt = vocabulary.encode_chat([{"role": "user", "content": "Hi"}], False).ids
    try:
        reply = draw(Request(prompt, 2, schema=SCHEMA))
    except RefusedError:
        return Trial(draw(Request(prompt, 2)))
    return Trial(reply, reply.text.lstrip().startswith("{"))
