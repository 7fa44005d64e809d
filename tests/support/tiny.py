"""Tiny models with random weights, and a byte-level tokenizer, built without the network."""

import os
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from demur.backends import ModelOptions
from demur.backends.local import borrow, kernels
from demur.core.jobs import Decode

DEVICE = os.environ.get("DEMUR_TEST_DEVICE", "cpu")
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking %}<think>{% endif %}{% endif %}"
)
VOCABULARY = 264

_SHAPE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
_GROUPED = {**_SHAPE, "num_key_value_heads": 2, "max_position_embeddings": 1024}
_MIXED = {"head_dim": 8, "sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
FAST = {
    "llama": _GROUPED,
    "qwen2": _GROUPED,
    "qwen3": {**_GROUPED, "head_dim": 16},
    "mistral": {**_GROUPED, "sliding_window": 8},
    "gemma2": {**_GROUPED, **_MIXED, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
    "gemma3_text": {**_GROUPED, **_MIXED},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "olmo2": _GROUPED,
    "phi3": _GROUPED,
    "smollm3": {**_GROUPED, "no_rope_layers": [1, 0]},
}
GENERAL = {
    "gpt_neox": {**_SHAPE, "max_position_embeddings": 1024},
    "starcoder2": {**_GROUPED, "sliding_window": 8},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "lfm2": {**_GROUPED, "layer_types": ["conv", "full_attention"]},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "qwen3_next": {
        **_GROUPED,
        "head_dim": 8,
        "layer_types": ["linear_attention", "full_attention"],
        **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim", "moe_intermediate_size"], 8),
        **dict.fromkeys(["linear_num_key_heads", "linear_num_value_heads", "num_experts"], 2),
        "num_experts_per_tok": 2,
        "shared_expert_intermediate_size": 8,
    },
}
ARCHITECTURES = FAST | GENERAL


def make_tokenizer(template=TEMPLATE):
    names = ["<s>", "<|im_end|>", "<|im_start|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    merges = [("Ċ", "Ċ"), (".", "ĊĊ"), ("Ġ", "T")]
    vocabulary = {name: i for i, name in enumerate([*names, *map("".join, merges)])}
    inner = Tokenizer(models.BPE(vocabulary, merges))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    inner.decoder = decoders.ByteLevel()
    inner.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="<|im_end|>", chat_template=template
    )
    tokenizer.add_tokens(["<|im_start|>"], special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def make_model(kind="llama", **changes):
    torch.manual_seed(0)
    ids = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    config = AutoConfig.for_model(kind, **ARCHITECTURES[kind] | ids | {"initializer_range": 0.2} | changes)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval().to(DEVICE)


model = cache(make_model)
tokenizer = cache(make_tokenizer)


def engine(kind="llama", **options):
    lent = model(kind) if isinstance(kind, str) else kind
    backend = borrow(lent, tokenizer(), ModelOptions(**options))
    backend.start()
    return backend


def complete(backend, jobs):
    """The outcomes of the jobs, in their order."""
    outcomes = {}
    for job in jobs:
        backend.submit(job)
    for _ in range(20_000):
        outcomes.update(backend.advance())
        if len(outcomes) == len(jobs):
            break
    for outcome in outcomes.values():
        if isinstance(outcome, Exception):
            raise outcome
    return [outcomes[job] for job in jobs]


def step(backend, prefix, limit=12, problem="p", **more):
    return complete(backend, [Decode(problem, tuple(prefix), limit, **more)])[0]


def fresh_log_probs(lent, ids):
    """[tokens, vocabulary] from one plain pass of transformers."""
    with torch.no_grad():
        logits = lent(torch.tensor([list(ids)], device=DEVICE), use_cache=False).logits[0]
    return logits.cpu().double().log_softmax(-1)


class Puppet:
    """Stands in for an engine's runner, and makes the model say `reply` and then stop."""

    def __init__(self, backend, reply, stop=1):
        self.runner, self.ids = backend.runner, [*backend.encode(reply, control=True), stop]
        self.start, self.lengths = None, {}
        backend.runner, backend.draft_width = self, 0

    def __getattr__(self, name):
        return getattr(self.runner, name)

    def extend(self, cursor, ids, budget):
        self.start = self.start or len(ids)
        self.lengths[cursor] = len(ids)
        return self.runner.extend(cursor, ids, budget)

    def forward(self, wanted):
        logits = self.runner.forward(wanted)
        for row, cursor in enumerate(wanted):
            logits[row, self.ids[min(self.lengths[cursor] - self.start, len(self.ids) - 1)]] = 60.0
        return logits


def int8_noise():
    """How coarsely oneDNN's inputs are rounded here, against 8 bits. Without VNNI they have 7."""
    return 128 / kernels._input_zero() if kernels.cpu_has("avx2") else 1
