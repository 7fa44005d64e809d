"""The tokenizer of a server that speaks token ids, through its own routes."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

from demur.backends.remote.client import RefusedError
from demur.backends.templates import ChatTemplate, without_system_role
from demur.core.backend import Prompt
from demur.core.trajectory import Ids, Message

CONTROL = re.compile(r"<[^\s<>]{1,60}>|\[/?[A-Za-z_]{2,30}\]")
"""What control tokens look like."""

_MOST_ASKED = 64


class ServerTemplate(ChatTemplate):
    """One that has no system role may refuse such a message, or silently leave it out."""

    def prompt(
        self, messages: Sequence[Message], thinking: bool | None, tokenise: Callable[[str], Ids]
    ) -> Prompt:
        if messages[0]["role"] == "system" and not self._has_system_role:
            messages = without_system_role(messages)
        return super().prompt(messages, thinking, tokenise)

    @cached_property
    def _has_system_role(self) -> bool:
        messages = [{"role": "system", "content": "Marker"}, {"role": "user", "content": "Hello"}]
        try:
            return "Marker" in self._render(messages, None)
        except RefusedError as error:
            if not error.blames_request:
                raise
            return False


class ServerTokenizer:
    """No server lists its control tokens, so each thing that looks like one is put to it."""

    plain = False
    vocabulary_size: int | None = None

    def __init__(self) -> None:
        self.piece = lru_cache(maxsize=2**16)(self._piece)
        self._is_control = lru_cache(maxsize=2**10)(lambda text: len(self.tokenise(text)) == 1)
        self._seam = uuid.uuid4().hex
        self._template = ServerTemplate(self.render)

    def tokenise(self, text: str, *, opening: bool = False) -> Ids:
        """Control tokens are real. An `opening` text gets whatever the model needs before its template."""
        raise NotImplementedError

    def detokenise(self, ids: Ids) -> str:
        raise NotImplementedError

    def render(self, messages: list[Message], thinking: bool | None) -> str:
        raise NotImplementedError

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self._in_parts(text if control else self._escape(text), opening=False)

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        safe = [{**message, "content": self._escape(message["content"])} for message in messages]
        return self._template.prompt(safe, thinking, partial(self._in_parts, opening=True))

    def _escape(self, text: str) -> str:
        """Put a seam after the first character of anything that spells a control token."""
        found = set(CONTROL.findall(text))
        controls = found if len(found) > _MOST_ASKED else set(filter(self._is_control, found))
        return CONTROL.sub(lambda m: m[0][0] + self._seam + m[0][1:] if m[0] in controls else m[0], text)

    def _in_parts(self, text: str, *, opening: bool) -> Ids:
        first, *rest = text.split(self._seam)
        known = {part: self.tokenise(part) for part in dict.fromkeys(rest)}
        return self.tokenise(first, opening=opening) + tuple(t for part in rest for t in known[part])

    @cached_property
    def _anchor(self) -> tuple[Ids, int]:
        ids = self.tokenise("a")
        return ids, len(self.detokenise(ids))

    def _piece(self, ids: Ids) -> str:
        """Decoded alone, tokens could lose a leading space."""
        anchor, length = self._anchor
        return self.detokenise(anchor + ids)[length:]


def thinking_switch(thinking: bool | None) -> dict[str, object]:
    return {} if thinking is None else {"chat_template_kwargs": {"enable_thinking": thinking}}
