"""Tiny stand-ins, with random weights, for the models that some baselines consult."""

import json

import tiny
import torch
from safetensors.torch import save_file
from tokenizers import processors
from transformers import BartConfig, BartForSequenceClassification, BertConfig, BertModel


def _save(folder, model):
    tokenizer = tiny.make_tokenizer()
    tokenizer.pad_token = "<|im_start|>"
    tokenizer.backend_tokenizer.post_processor = processors.RobertaProcessing(("<|im_end|>", 1), ("<s>", 0))
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return model.eval(), tokenizer


def save_nli(folder):
    torch.manual_seed(0)
    shape = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    config = BartConfig(
        vocab_size=tiny.VOCABULARY,
        d_model=16,
        init_std=1.0,
        eos_token_id=1,
        pad_token_id=2,
        decoder_start_token_id=1,
        id2label={0: "CONTRADICTION", 1: "NEUTRAL", 2: "ENTAILMENT"},
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in shape.items()},
    )
    return _save(folder, BartForSequenceClassification(config))


def save_embedder(folder):
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(
        vocab_size=tiny.VOCABULARY, initializer_range=0.5, max_position_embeddings=160, **shape
    )
    return _save(folder, BertModel(config))


def save_reward_model(folder):
    """In the layout of Qwen2.5-Math-PRM, with code of its own that must not run."""
    tokenizer = tiny.make_tokenizer()
    tokenizer.add_tokens(["<extra_0>"], special_tokens=True)
    body = tiny.make_model("qwen2", vocab_size=len(tokenizer)).cpu()
    head = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    tokenizer.save_pretrained(folder)
    weights = body.state_dict() | head.state_dict(prefix="score.")
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    own = {"architectures": ["Qwen2ForProcessRewardModel"]}
    own["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(body.config.to_dict() | own))
    (folder / "own.py").write_text("raise SystemExit('the code was run')")
    return lambda ids: head(body.model(ids).last_hidden_state), tokenizer
