"""Holding a step to a grammar: which tokens may come next, and which must."""

from __future__ import annotations

import math
from functools import cached_property, lru_cache
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from torch import Tensor

from demur.backends.local.text import Text
from demur.core.jobs import Grammar

_NULLS = ("null", " null")


def can_constrain(text: Text) -> bool:
    """llguidance reads only the tokenizers of the `tokenizers` library, and needs a way to end."""
    return hasattr(text.tokenizer, "backend_tokenizer") and bool(text.stop_ids)


class Grammars:
    """One model's. Reading its vocabulary takes a second or two, so that waits for the first grammar."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._start = lru_cache(maxsize=32)(self._compile)
        self.nulls = [ids[0] for ids in map(text.encode, _NULLS) if len(ids) == 1]

    def matcher(self, grammar: Grammar) -> Matcher:
        state = self._start(grammar.compiled).deep_copy()
        state.consume_tokens(self._vocabulary.greedy_tokenize(grammar.written))
        return Matcher(state, self.nulls)

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        return from_tokenizer(self._text.tokenizer, eos_token=sorted(self._text.stop_ids))

    def _compile(self, compiled: str) -> Any:
        return LLMatcher(self._vocabulary, compiled, log_level=0)


class Matcher:
    """A place in a grammar."""

    def __init__(self, state: Any, nulls: list[int]) -> None:
        self._state = state
        self._nulls = nulls

    @property
    def broken(self) -> bool:
        """What was written for the model breaks the grammar, or the grammar is too costly to follow."""
        return bool(self._state.is_error())

    @property
    def complete(self) -> bool:
        """Nothing but the end of the reply can follow."""
        return bool(self._state.is_stopped()) and not self.broken

    def forced(self) -> list[int]:
        return list(self._state.compute_ff_tokens())

    def consume(self, token: int) -> None:
        self._state.consume_token(token)

    def restrict(self, log_probs: Tensor) -> tuple[Tensor, float]:
        """The log-probs among the tokens allowed, and the probability of a null that is not allowed."""
        bias = torch.frombuffer(bytearray(self._state.compute_logit_bias()), dtype=torch.uint8)
        allowed = torch.zeros(len(log_probs), dtype=torch.bool)  # a model may pad its vocabulary
        allowed[: len(bias)] = bias[: len(allowed)] > 0
        refused_null = sum(float(log_probs[token].exp()) for token in self._nulls if not allowed[token])
        among = log_probs.clamp(min=-1e30).masked_fill(~allowed.to(log_probs.device), -math.inf)
        return among.log_softmax(-1), refused_null
