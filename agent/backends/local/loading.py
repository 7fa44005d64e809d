"""From a hub name, a folder or a model in memory to a running engine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from demur.backends import ModelOptions
from demur.backends.local import experts, fast, placement, prequantised
from demur.backends.local.engine import Engine
from demur.backends.local.general import GeneralRunner
from demur.backends.local.grammars import can_constrain
from demur.backends.local.hardware import Setup, default_cache_bytes, pick_device, pick_setup
from demur.backends.local.hub import download_weights, first_line, locate
from demur.backends.local.kernels import Kernel, release_threads
from demur.backends.local.memory import GB, free_memory
from demur.backends.local.network import Network, runs_as_it_is
from demur.backends.local.revision import find_revision
from demur.backends.local.runner import Runner
from demur.backends.local.text import Text
from demur.backends.local.tokenizer import check_tokenizer, load_tokenizer
from demur.backends.local.weight_cache import restore_or_quantise
from demur.core.backend import ModelInfo
from demur.core.defaults import DEFAULT_MODEL, SMALLER_MODEL
from demur.core.scorer import Need
from demur.errors import DemurError, InputError, ModelError

_UNSTATED_CONTEXT = 2**15
_SMALLER_MODEL_WEIGHTS = 1.8e9
_INT8_WORKING_SHARE = 0.3  # of the weights' size again, for a pass's activations and a short cache


def load(name: str, options: ModelOptions) -> Engine:
    device = pick_device(options.device)
    source = locate(name, options.revision)
    fetch: dict[str, Any] = {
        "revision": options.revision,
        "trust_remote_code": options.trust_remote_code,
        "local_files_only": source.complete,  # with no network, asking the hub about each file takes minutes
    }
    with _loading(name):
        config = AutoConfig.from_pretrained(source.path, **fetch)
        with torch.device("meta"):
            outline = AutoModelForCausalLM.from_config(config, trust_remote_code=options.trust_remote_code)
        stored, weights = config.dtype or torch.float32, outline.num_parameters()
        setup = pick_setup(device, _dtype(name, device, options), stored, weights)
        quantised_bytes = prequantised.weight_bytes(config)
        where = prequantised.load_options(name, config, device)
        _check_memory(name, outline, setup, quantised_bytes)
        tokenizer = load_tokenizer(source.path, **fetch)
        if not tokenizer.encode("a", add_special_tokens=False):
            raise InputError(f"{name} has no tokenizer files. Save the tokenizer beside the model.")
        if not source.complete:
            download_weights(source, int(weights * (quantised_bytes or stored.itemsize)))
        model = _read_model(name, source.path, fetch | where)
        if runs_as_it_is(model):
            setup = _own_setup(model)
        network = Network(model, setup, own=True)
        restore_or_quantise(network, source)
        return _engine(network, Text(tokenizer, _stop_ids(model), own=True), options, name, source.revision)


def borrow(model: Any, tokenizer: Any, options: ModelOptions) -> Engine:
    model = getattr(model, "_orig_mod", model)  # under torch.compile
    if hasattr(model, "peft_config") and hasattr(model, "get_base_model"):
        model = model.get_base_model()
    if not hasattr(model, "generate") or model.config.is_encoder_decoder or not hasattr(tokenizer, "decode"):
        raise InputError(
            "from_transformers takes a causal language model of transformers, then its tokenizer."
        )
    check_tokenizer(tokenizer)
    if runs_as_it_is(model):
        if model.training:
            raise InputError("A quantised or sharded model runs as it is. Call model.eval() first.")
        setup = _own_setup(model)
    else:
        device = model.device if options.device == "auto" else pick_device(options.device)
        setup = pick_setup(device, options.dtype, model.dtype, model.num_parameters())
    name = model.name_or_path or type(model).__name__
    revision = getattr(model.config, "_commit_hash", None) or find_revision(model.name_or_path)
    return _engine(Network(model, setup), Text(tokenizer, _stop_ids(model)), options, name, revision)


def _own_setup(model: Any) -> Setup:
    return Setup(model.device, str(model.dtype).removeprefix("torch."), Kernel)


def _dtype(name: str, device: torch.device, options: ModelOptions) -> str:
    """Only the default model is quantised unasked, since only its accuracy in int8 is known."""
    if options.dtype == "auto" and name == DEFAULT_MODEL and device.type == "cpu":
        return "int8"
    return options.dtype


def _read_model(name: str, path: str, fetch: dict[str, Any]) -> Any:
    """The weights are mapped from their files, and take up memory only when they are read."""
    loaded: Any = AutoModelForCausalLM.from_pretrained(path, dtype="auto", output_loading_info=True, **fetch)
    model, report = loaded
    if report["missing_keys"]:
        missing = min(report["missing_keys"])
        raise InputError(f"{name} lacks weights, such as {missing}. Give a whole causal language model.")
    return model


def _engine(network: Network, text: Text, options: ModelOptions, name: str, revision: str | None) -> Engine:
    setup = network.setup
    stated = (getattr(network.config, key, None) for key in ("max_position_embeddings", "max_seq_len"))
    context = next((length for length in stated if length and length > 0), _UNSTATED_CONTEXT)
    cache_bytes = options.cache_bytes or default_cache_bytes(setup.device)
    if cache_bytes > free_memory(setup.device):
        raise InputError(f"A cache of {cache_bytes / GB:.1f} GB is more than the free memory. Lower the cap.")
    runner: Runner[Any] = (
        fast.FastRunner(network, cache_bytes, context)
        if fast.knows(network)
        else GeneralRunner(network, cache_bytes)
    )
    provides: set[Need] = {"text", "top-log-probs", "logits", "weights"}
    if not network.shared or setup.precision == "float32":  # else rounding would drown the perturbation
        provides |= {"embeddings", "gradients"}
    how = f"{runner.name} path, {setup.kernel.name} kernel, {setup.precision} on {setup.device}"
    info = ModelInfo(
        name, revision, "local", setup.precision, context, frozenset(provides), runner.capacity, how
    )
    info = replace(info, constrains=can_constrain(text), takes_noise=isinstance(runner, fast.FastRunner))
    placement.latest = placement.Placement(str(setup.device), options.dtype)
    release_threads()
    return Engine(network, runner, text, info)


def _stop_ids(model: Any) -> Any:
    return getattr(model.generation_config, "eos_token_id", None)


def _least_bytes(outline: Any, setup: Setup, quantised_bytes: float | None) -> float:
    """Linear, embedding and expert weights can stay narrow; the network holds the rest in float32."""
    stored = outline.dtype.itemsize
    if quantised_bytes:
        tables = outline.get_input_embeddings().weight.numel()
        return tables * stored + (outline.num_parameters() - tables) * quantised_bytes
    narrow: float = stored if setup.on_cpu else setup.dtype.itemsize
    if setup.precision == "int8":
        narrow = 1 + _INT8_WORKING_SHARE
    saved = sum(stack.numel() * (4 - stack.itemsize) for stack in experts.all_stacks(outline))
    return sum(p.numel() * (narrow if p.ndim == 2 else 4) for p in outline.parameters()) - saved


def _check_memory(name: str, outline: Any, setup: Setup, quantised_bytes: float | None) -> None:
    needed = _least_bytes(outline, setup, quantised_bytes)
    free = free_memory(setup.device)
    if needed <= free:
        return
    smaller = "a smaller model"
    if outline.num_parameters() > _SMALLER_MODEL_WEIGHTS:
        smaller += f", such as --model {SMALLER_MODEL}"
    if setup.on_cpu and (setup.precision != "int8" or SMALLER_MODEL in smaller):
        smaller += " with --dtype int8"
    raise ModelError(
        f"{name} needs at least {needed / GB:.1f} GB of memory in {setup.precision} on {setup.device}, and "
        f"{free / GB:.1f} GB is free. Free some memory, or choose {smaller}."
    )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except DemurError:
        raise
    except Exception as error:
        cause = first_line(error)
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{name} runs code of its own. If you trust it, pass --trust-remote-code."
            ) from None
        if isinstance(error, ImportError):
            raise InputError(f"{name} needs a package that is not installed: {cause}.") from error
        if isinstance(error, ValueError):
            raise InputError(f"{name} cannot be used: {cause}. Give a causal language model.") from error
        raise ModelError(
            f"Could not load {name}: {cause}. Check its files, the network and the disk."
        ) from error
