"""vLLM in this process. Every waiting branch is a request in its engine, and each poll is one of its passes.

`scripts/check_vllm.py` checks the names used here against vLLM's source.
"""

from __future__ import annotations

import json
import os
from functools import partial
from itertools import count
from typing import Any

from demur.backends import ModelOptions, local
from demur.backends.local.revision import find_revision
from demur.backends.local.text import Text
from demur.backends.local.tokenizer import load_tokenizer
from demur.backends.paired import pair
from demur.backends.registry import NO_SCORING_MODEL
from demur.backends.remote.client import RefusedError
from demur.backends.remote.source import TOP, Chunk, LogProbs, Request, to_tokens
from demur.backends.remote.stepper import Stepper
from demur.backends.remote.trial import greet
from demur.backends.remote.vllm_server import sampling, stopped
from demur.core.backend import Backend, ModelInfo
from demur.errors import InputError, ModelError

_SHARE_BESIDE_A_COPY = 0.45  # of the GPU's memory
_LEFT_TO_VLLM = ("auto", "unquantised")


class Engine:
    width = 256

    def __init__(self, llm: Any, text: Text) -> None:
        self.llm = llm
        self.text = text
        self._names = map(str, count())
        self._requests: dict[str, Request] = {}
        self._refused: list[tuple[Request, Chunk | Exception]] = []

    def send(self, request: Request) -> None:
        from vllm import SamplingParams
        from vllm.inputs import tokens_input
        from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams

        shape = StructuredOutputsParams(json=json.loads(request.schema)) if request.schema else None
        params = SamplingParams(
            **sampling(request),
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
            structured_outputs=shape,
        )
        name = next(self._names)
        try:
            self.llm.llm_engine.add_request(name, tokens_input(list(request.prefix)), params)
        except Exception as error:  # each of its grammar libraries has errors of its own
            if shape is None:
                raise
            refused = RefusedError(f"vLLM refuses the schema: {error}")
            refused.status = 400
            self._refused.append((request, refused))
        else:
            self._requests[name] = request

    def draw(self, request: Request) -> Chunk:
        """Wait for a request, while there is no other."""
        self.send(request)
        ended = self.poll(0)
        while not ended:
            ended = self.poll(0)
        reply = ended[0][1]
        if isinstance(reply, Exception):
            raise reply
        return reply

    def poll(self, wait: float) -> list[tuple[Request, Chunk | Exception]]:
        outputs = self.llm.llm_engine.step() if self._requests else []
        ended = [output for output in outputs if output.finished and output.request_id in self._requests]
        refused = self._refused
        self._refused = []
        return refused + [(self._requests.pop(output.request_id), self._chunk(output)) for output in ended]

    def cancel(self, request: Request) -> None:
        names = [name for name, sent in self._requests.items() if sent is request]
        for name in names:
            del self._requests[name]
        try:
            self.llm.llm_engine.abort_request(names)
        except Exception:  # the engine has died, which is why its problems are being released
            self._requests.clear()

    def close(self) -> None:
        vars(self).pop("llm").llm_engine.engine_core.shutdown()

    def _chunk(self, output: Any) -> Chunk | Exception:
        reply = output.outputs[0]
        ids = list(reply.token_ids)
        try:
            ended = stopped(reply.finish_reason)
        except ModelError as error:
            return error
        log_probs = [
            LogProbs.of(top[token].logprob, [(other, entry.logprob) for other, entry in top.items()])
            for token, top in zip(ids, reply.logprobs, strict=True)
        ]
        return Chunk(to_tokens(ids, log_probs, ended, self.text.piece), len(ids), output.num_cached_tokens)


def engine_settings(options: ModelOptions, beside_a_copy: bool) -> dict[str, Any]:
    """The keywords of `vllm.LLM`. The user's come last."""
    settings = {
        "revision": options.revision,
        "dtype": "auto" if options.dtype in _LEFT_TO_VLLM else options.dtype,
        "trust_remote_code": options.trust_remote_code,
        "enable_prefix_caching": True,
        "max_model_len": -1,  # the longest that fits; left to the model's own, it may refuse to start
        "max_logprobs": TOP,
        "logprobs_mode": "raw_logprobs",
    }
    share = {"gpu_memory_utilization": _SHARE_BESIDE_A_COPY} if beside_a_copy else {}
    return settings | share | options.backend_options


def load(name: str, options: ModelOptions) -> Backend:
    """vLLM decodes. Unless the user declines one, a local copy of the model scores."""
    if options.scoring_model == NO_SCORING_MODEL:
        return _launch(name, options, beside_a_copy=False)
    decoder = _launch(name, options, beside_a_copy=options.device != "cpu")
    copy = options.scoring_model or name
    if copy != name:  # the revision is the decoder's
        options = options.model_copy(update={"revision": None})
    return pair(decoder, partial(local.load, copy, options))


def _launch(model: str, options: ModelOptions, beside_a_copy: bool) -> Stepper:
    if options.dtype == "int8":
        raise InputError(
            "vLLM has no int8 dtype. Give a quantised model, or the backend option quantization."
        )
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")  # standard output is for results
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    try:
        from vllm import LLM
    except ImportError as error:
        raise InputError(
            f"vLLM cannot be imported ({error}). With a GPU, run in Demur's folder: pip install '.[vllm]'"
        ) from None

    try:
        llm = LLM(model, **engine_settings(options, beside_a_copy))
        config = llm.llm_engine.model_config
        tokenizer = load_tokenizer(
            config.tokenizer, revision=config.tokenizer_revision, trust_remote_code=options.trust_remote_code
        )
    except Exception as error:
        kind = InputError if isinstance(error, TypeError | ValueError) else ModelError
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise kind(
            f"vLLM could not load {model}: {cause}. Check the model and the backend options."
        ) from error
    text = Text(tokenizer, None, own=True)
    engine = Engine(llm, text)
    info = ModelInfo(
        model=model,
        revision=options.revision or find_revision(model),
        backend="vllm",
        dtype=str(config.dtype).removeprefix("torch."),
        context=config.max_model_len,
        provides=frozenset({"text", "top-log-probs"}),
        engine="vLLM",
        constrains=greet(text, engine.draw).constrains,
    )
    return Stepper(engine, text, info, sends_schemas=True)
