"""Stock transformers, in bfloat16 or float32: whichever a brief trial finds faster for the work."""

from __future__ import annotations

import os
import time
from typing import Any

from workload import SAMPLES, TEMPERATURE, Work, serve, timed


def _load(work: Work, dtype: str) -> Any:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(work.model, dtype=dtype)


def _generate(model: Any, prompts: list[list[int]], cap: int, **settings: Any) -> int:
    """Tokens generated, counting each row's end-of-reply token and none of its padding."""
    import torch

    stop, longest = model.generation_config.eos_token_id, max(map(len, prompts))
    ids = torch.tensor([[stop] * (longest - len(prompt)) + prompt for prompt in prompts])
    mask = torch.tensor([[0] * (longest - len(prompt)) + [1] * len(prompt) for prompt in prompts])
    torch.manual_seed(0)
    rows = model.generate(ids, attention_mask=mask, max_new_tokens=cap, **{"do_sample": False} | settings)
    return sum(row.index(stop) + 1 if stop in row else len(row) for row in rows[:, longest:].tolist())


def trial(work: Work) -> dict[str, Any]:
    """Estimates each kind of work from a short prefill and a few decoding passes."""
    import torch

    estimates: dict[str, dict[str, float]] = {"one": {}, "samples": {}, "many": {}}
    shapes = {"one": 1, "samples": SAMPLES, "many": len(work.prompts)}
    for dtype in ("bfloat16", "float32"):
        model = _load(work, dtype)

        def seconds(rows: int, tokens: int, model: Any = model) -> float:
            ids = torch.ones(rows, tokens, dtype=torch.long)
            with torch.no_grad():
                return min(timed(lambda: len(model(ids, logits_to_keep=1)))["seconds"] for _ in range(2))

        per_prompt_token = seconds(1, 96) / 96
        for kind, rows in shapes.items():
            passes = work.answer_tokens * 2 / 3 if kind == "one" else work.batch_tokens
            estimates[kind][dtype] = rows * len(work.prompts[0]) * per_prompt_token + passes * seconds(
                rows, 1
            )
    return {kind: min(times, key=times.__getitem__) for kind, times in estimates.items()}


def _warm(work: Work) -> Any:
    model = _load(work, os.environ["PEER_DTYPE"])
    _generate(model, [work.prompts[0][:4]], 2)
    return model


def one(work: Work) -> dict[str, Any]:
    model = _warm(work)
    return timed(lambda: sum(_generate(model, [p], work.answer_tokens) for p in work.prompts[: work.singles]))


def samples(work: Work) -> dict[str, Any]:
    model = _warm(work)
    sampling = {"do_sample": True, "temperature": TEMPERATURE, "top_k": 0, "num_return_sequences": SAMPLES}
    return timed(lambda: _generate(model, work.prompts[:1], work.batch_tokens, **sampling))


def many(work: Work) -> dict[str, Any]:
    model = _warm(work)
    return timed(lambda: _generate(model, work.prompts, work.batch_tokens))


def continuous(work: Work) -> dict[str, Any]:
    from transformers import ContinuousBatchingConfig, GenerationConfig

    model = _warm(work)
    stop = model.generation_config.eos_token_id
    greedy = GenerationConfig(max_new_tokens=work.batch_tokens, do_sample=False, eos_token_id=stop)
    # Small pages let it share the instructions; its default of 256 is longer than the prompts.
    paging = ContinuousBatchingConfig(page_size=32, max_batch_tokens=256, max_memory_percent=0.4)

    def run() -> int:
        outputs = model.generate_batch(work.prompts, greedy, continuous_batching_config=paging, warmup=False)
        return sum(len(output.generated_tokens) for output in outputs.values())

    return timed(run)


def cold(work: Work) -> dict[str, Any]:
    import torch
    from transformers import AutoTokenizer

    began, marks = float(os.environ["BEGAN"]), []
    AutoTokenizer.from_pretrained(work.model).apply_chat_template(work.chats[0])

    def mark(ids: Any, scores: Any, **_: Any) -> Any:
        marks.append(time.time() - began)
        return torch.zeros(1, dtype=torch.bool)

    _generate(
        _load(work, os.environ["PEER_DTYPE"]), work.prompts[:1], work.answer_tokens, stopping_criteria=[mark]
    )
    return {"first": marks[0], "whole": marks[-1]}


if __name__ == "__main__":
    serve({measure.__name__: measure for measure in (trial, one, samples, many, continuous, cold)})
