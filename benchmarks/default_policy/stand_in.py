"""A recorded model's tokenizer around a tiny random network, so that a recording replays with no weights."""

from dataclasses import replace

from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from demur.backends import ModelOptions
from demur.backends.local import borrow
from demur.backends.local.engine import Engine
from demur.core.backend import ModelInfo
from demur.errors import NotRecordedError

SHAPE = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def tiny_engine(info: ModelInfo) -> Engine:
    tokenizer = AutoTokenizer.from_pretrained(info.model)
    sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": info.context}
    config = AutoConfig.for_model("llama", **SHAPE, **sizes, eos_token_id=tokenizer.eos_token_id)
    engine = borrow(AutoModelForCausalLM.from_config(config).eval(), tokenizer, ModelOptions())
    engine.info = replace(info, takes_noise=engine.info.takes_noise)
    return engine


def tokenizer_only(info: ModelInfo) -> Engine:
    """It lays out prompts, and refuses to write."""

    def refuse(job: object) -> None:
        raise NotRecordedError("The recording lacks a step. Run the model for it.")

    engine = tiny_engine(info)
    engine.submit = refuse
    return engine
