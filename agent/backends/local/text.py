"""Between text and token ids."""

from __future__ import annotations

import copy
import json
import re
import uuid
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import Any

from jinja2 import TemplateError

from demur import prompts
from demur.backends.templates import ChatTemplate, without_system_role
from demur.backends.tool_templates import Native, find_call_format, native_message, native_tools
from demur.core.backend import Prompt
from demur.core.clock import fixed_date
from demur.core.trajectory import Ids, Message
from demur.errors import InputError
from demur.tasks.tools import CallFormat, Tool, Turn

_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
"""A template's call for the date. It can be given only plain data, so the call is replaced by its result."""
_PARTS_AT_ONCE = 512
"""The tokenizer holds Python's lock while it hands a batch over, so a huge one would stall other threads."""


class Text:
    def __init__(self, tokenizer: Any, stop_ids: int | Sequence[int] | None, *, own: bool = False) -> None:
        # Encoding resets a fast tokenizer's padding and truncation, which its owner may rely on.
        self.tokenizer = tokenizer if own else copy.deepcopy(tokenizer)
        stops = [tokenizer.eos_token_id, *([stop_ids] if isinstance(stop_ids, int) else stop_ids or ())]
        self.stop_ids = frozenset(token for token in stops if token is not None)
        self.plain = not tokenizer.chat_template
        """With no chat template the model has no way to end its turn, so the next question does."""
        self._template = ChatTemplate(self._render, str(tokenizer.chat_template))
        controls = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._controls = re.compile(f"(?={'|'.join(map(re.escape, controls))})." if controls else "(?!)")
        self._seam = uuid.uuid4().hex
        self._anchor = self._tokenise("a")
        self._anchor_length = len(self._decode(self._anchor))
        self.piece = lru_cache(maxsize=2**14)(self._piece)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self._tokenise(text if control else self._defuse(text))

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        safe = [{**message, "content": self._defuse(message["content"])} for message in messages]
        if self.plain:
            bos = self.tokenizer.bos_token_id
            wants_bos = self.tokenizer.encode("a")[:1] == [bos] and self._anchor[:1] != (bos,)
            ids = self._tokenise(prompts.render("plain", messages=safe))
            return Prompt((bos, *ids) if wants_bos else ids)
        return self._template.prompt(safe, thinking, self._tokenise)

    @cached_property
    def call_format(self) -> CallFormat | None:
        if self.plain:
            return None
        return find_call_format(lambda messages, tools: self._render(messages, None, tools))

    def encode_tool_chat(self, turns: Sequence[Turn], tools: Sequence[Tool], thinking: bool | None) -> Prompt:
        render = partial(self._render, tools=self._defuse_all(native_tools(tools)))
        template = ChatTemplate(render, str(self.tokenizer.chat_template))
        try:
            return template.prompt([self._tool_message(turn) for turn in turns], thinking, self._tokenise)
        except (TypeError, RecursionError) as error:
            raise InputError(f"The model's chat template cannot write these tools: {error}.") from None

    def _tool_message(self, turn: Turn) -> dict[str, Any]:
        form = self.call_format
        assert form
        if form.templated or not turn.calls:
            return self._defuse_all(native_message(turn))
        calls = [form.opening + self._defuse(call.json) + form.closing for call in turn.calls]
        return {"role": turn.role, "content": "\n".join(filter(None, [self._defuse(turn.content), *calls]))}

    def _render(self, messages: Native, thinking: bool | None, tools: Native | None = None) -> str:
        variables: dict[str, Any] = {} if thinking is None else {"enable_thinking": thinking}
        if tools:
            variables["tools"] = tools
        day = fixed_date()
        if day:
            source = self.tokenizer.get_chat_template(tools=tools or None)
            variables["chat_template"] = _CLOCK.sub(lambda call: json.dumps(day.strftime(call[2])), source)
        try:
            return self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **variables
            )
        except TemplateError as error:
            if messages[0]["role"] != "system":
                raise InputError(f"The model's chat template refuses this conversation: {error}") from None
        return self._render(without_system_role(messages), thinking, tools)

    def _defuse(self, text: str) -> str:
        """Put a seam after the first character of anything that spells a control token."""
        return self._controls.sub(lambda first: first[0] + self._seam, text)

    def _defuse_all(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self._defuse(key): self._defuse_all(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._defuse_all(each) for each in data]
        return self._defuse(data) if isinstance(data, str) else data

    def _tokenise(self, text: str) -> Ids:
        parts = text.split(self._seam)
        ids: list[int] = []
        for start in range(0, len(parts), _PARTS_AT_ONCE):
            batch = parts[start : start + _PARTS_AT_ONCE]
            encoded = self.tokenizer(batch, add_special_tokens=False, verbose=False)
            ids.extend(chain.from_iterable(encoded["input_ids"]))
        return tuple(ids)

    def _piece(self, ids: Ids) -> str:
        """The text that these tokens add in mid-reply. Decoded alone, they could lose a leading space."""
        return self._decode(self._anchor + ids)[self._anchor_length :]

    def _decode(self, ids: Ids) -> str:
        return self.tokenizer.decode(list(ids), skip_special_tokens=False, clean_up_tokenization_spaces=False)
