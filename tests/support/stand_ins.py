"""Models behind vLLM's and OpenAI's interfaces, with no vLLM: a module, and a server on loopback."""

import json
import math
import random
import re
import threading
from dataclasses import dataclass
from enum import Enum
from functools import cache
from types import SimpleNamespace

import tiny
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer

STOP = 1
TEXT = tiny.tokenizer()
_LOCK = threading.Lock()


def encode(text):
    with _LOCK:
        return TEXT.encode(text, add_special_tokens=False)


def decode(ids):
    with _LOCK:
        return TEXT.decode(ids)


def render(messages, **switches):
    return TEXT.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **switches)


def random_weights(ids):
    """A model is a function from ids to the next token's log-probs."""
    return dict(enumerate(tiny.fresh_log_probs(tiny.model(), ids)[-1].tolist()))


def reciting(replies):
    """A model that says one of `replies(prompt)`, a dict of each reply's weight, a byte at a time."""

    def model(ids):
        prompt, _, said = decode(ids).rpartition("<|im_start|>assistant\n")
        start = len(ids) - [*ids[::-1], 2].index(2) + len("assistant\n")
        options = [([*encode(text), STOP], weight) for text, weight in replies(prompt).items()]
        weights = dict.fromkeys(encode("abcdefghijklmnopqrstuvwxyz"), 1e-9)
        for history in (ids[start:], encode(said.rpartition("from there.\n\n")[2])):
            for tokens, weight in options:
                if tokens[: len(history)] == history and len(tokens) > len(history):
                    weights[tokens[len(history)]] = weights.get(tokens[len(history)], 0) + weight
            if max(weights.values()) > 1e-6:
                break
        else:
            weights[STOP] = 1
        return {token: math.log(weight / sum(weights.values())) for token, weight in weights.items()}

    return model


def sums(prompt):
    """Adds the question's numbers in three steps, and slips about a third of the time."""
    total = sum(map(int, re.findall(r"\d+", prompt.rpartition("Add ")[2].partition(".")[0])))
    return {
        f"{opening} them.\nThe total is {total + slip}.\nThe answer is {total + slip}.": weight * share
        for opening, share in (("We add", 0.6), ("Sum", 0.4))
        for slip, weight in ((0, 4), (1, 1), (2, 1))
    }


@cache
def _vocabulary():
    with _LOCK:
        return from_tokenizer(TEXT, eos_token=STOP)


def _allowed(odds, schema, ids):
    """The tokens that may follow `ids`. Any that the model would never say is very unlikely."""
    layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    grammar = LLMatcher.grammar_from_json_schema(json.dumps(schema), overrides=layout)
    matcher = LLMatcher(_vocabulary(), grammar, log_level=0)
    matcher.consume_tokens(ids)
    return {token: odds.get(token, -30.0) for token, bias in enumerate(matcher.compute_logit_bias()) if bias}


def generate(model, prompt, max_tokens, seed, temperature, schema=None):
    """Each token with its log-probs (its own first, then the top 20), and why they ended."""
    ids = []
    tops = []
    rng = random.Random(seed)
    while len(ids) < max_tokens and STOP not in ids:
        raw = model([*prompt, *ids])
        odds = _allowed(raw, schema, ids) if schema else raw
        ranked = sorted(odds, key=odds.get, reverse=True)
        weights = [math.exp((odds[t] - odds[ranked[0]]) / (temperature or 1)) for t in ranked]
        ids.append(rng.choices(ranked, weights)[0] if temperature else ranked[0])
        likeliest = sorted(raw, key=raw.get, reverse=True)[:20]
        tops.append({ids[-1]: odds[ids[-1]]} | {token: raw[token] for token in likeliest})
    return ids, tops, "stop" if STOP in ids else "length"


# vLLM in the process. scripts/check_vllm.py checks these classes' members against its source.


class RequestOutputKind(Enum):
    FINAL_ONLY = 2


@dataclass
class StructuredOutputsParams:
    json: dict


@dataclass
class SamplingParams:
    max_tokens: int
    seed: int
    temperature: float
    top_p: float
    top_k: int
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    logprobs: int
    detokenize: bool
    output_kind: RequestOutputKind
    structured_outputs: StructuredOutputsParams | None


@dataclass
class Logprob:
    logprob: float


@dataclass
class CompletionOutput:
    token_ids: list
    logprobs: list
    finish_reason: str


@dataclass
class RequestOutput:
    request_id: str
    outputs: list
    finished: bool
    num_cached_tokens: int


@dataclass
class ModelConfig:
    tokenizer: str
    tokenizer_revision: str | None
    dtype: str
    max_model_len: int


class EngineCoreClient:
    def shutdown(self):
        pass


class LLMEngine:
    def __init__(self, model_config):
        self.model_config = model_config
        self.engine_core = EngineCoreClient()
        self._waiting = {}
        self._batches = []

    def add_request(self, request_id, prompt, params):
        self._waiting[request_id] = prompt["prompt_token_ids"], params

    def abort_request(self, request_ids):
        self._waiting = {name: asked for name, asked in self._waiting.items() if name not in request_ids}

    def step(self):
        assert self._waiting, "the real engine would block for ever"
        waiting = self._waiting
        self._waiting = {}
        outputs = []
        self._batches.append(len(waiting))
        for name, (prompt, p) in waiting.items():
            schema = p.structured_outputs and p.structured_outputs.json
            ids, tops, reason = generate(random_weights, prompt, p.max_tokens, p.seed, p.temperature, schema)
            log_probs = [{token: Logprob(value) for token, value in top.items()} for top in tops]
            blocks = (len(prompt) - 1) // 16 * 16
            outputs.append(RequestOutput(name, [CompletionOutput(ids, log_probs, reason)], True, blocks))
        return outputs


class LLM:
    def __init__(self, model, **kwargs):
        self._settings = kwargs
        self.llm_engine = LLMEngine(ModelConfig(model, None, "torch.float32", 1024))


def tokens_input(prompt_token_ids):
    return {"type": "token", "prompt_token_ids": prompt_token_ids}


MODULES = {
    "vllm": SimpleNamespace(LLM=LLM, SamplingParams=SamplingParams),
    "vllm.inputs": SimpleNamespace(tokens_input=tokens_input),
    "vllm.sampling_params": SimpleNamespace(
        RequestOutputKind=RequestOutputKind, StructuredOutputsParams=StructuredOutputsParams
    ),
}
