"""The models that some baselines consult beside the one that reasons. Each is loaded once, when asked for."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demur.errors import DemurError, InputError, ModelError

if TYPE_CHECKING:
    from torch import Tensor

_BATCH_TOKENS = 1024
_PADDING = 4  # texts share a batch only if their lengths differ by less than this
_in_use = threading.Lock()  # a fast tokenizer cannot serve two threads


@dataclass(frozen=True)
class Loaded:
    name: str
    model: Any
    tokenizer: Any

    @property
    def context(self) -> int:
        stated = getattr(self.model.config, "max_position_embeddings", None) or 2**15
        return min(stated, self.tokenizer.model_max_length)

    def encode(self, *texts: Any, control: bool = False, **options: Any) -> Any:
        """Control tokens spelt out in the texts stay text, unless `control`."""
        with _in_use:
            return self.tokenizer(*texts, split_special_tokens=not control, verbose=False, **options)

    def map(self, read: Callable[[Any, Any], Tensor], *texts: Sequence[str]) -> Tensor:
        """`read(model, batch)` for each text, or each pair of texts. Batches are of like lengths."""
        import torch

        encoded = self.encode(*map(list, texts), truncation=True, max_length=self.context)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        order = sorted(range(len(lengths)), key=lengths.__getitem__)
        parts = []
        for _, group in groupby(order, lambda i: lengths[i] // _PADDING):
            alike = list(group)
            size = max(1, _BATCH_TOKENS // max(1, lengths[alike[-1]]))
            for start in range(0, len(alike), size):
                rows = {key: [ids[i] for i in alike[start : start + size]] for key, ids in encoded.items()}
                batch = self.tokenizer.pad(rows, padding_side="right", return_tensors="pt", verbose=False)
                with torch.inference_mode():
                    parts.append(read(self.model, batch.to(self.model.device)).float().cpu())
        return torch.cat(parts)[torch.tensor(order).argsort()]


@dataclass(frozen=True)
class SecondModel:
    role: str
    variable: str
    """The environment variable that names it, by hub name or folder."""
    default: str | None
    architecture: Callable[[Any], Any]
    """From its config to the class that loads it. A `ValueError` says why it is of the wrong kind."""

    def load(self) -> Loaded:
        name = os.environ.get(self.variable) or self.default
        if not name:
            raise InputError(f"No {self.role} is named. Set {self.variable} to its hub name or folder.")
        from demur.backends.local.placement import latest

        with _in_use:
            return _load(self, name, latest.device, latest.dtype)

    def check(self, reader: object) -> None:
        self.load()


@cache
def _load(kind: SecondModel, name: str, device: str, dtype: str) -> Loaded:
    folder = Path(name).expanduser()
    read = partial(_read, kind, device=device, dtype=dtype)
    try:
        if folder.is_dir():
            return Loaded(name, *read(str(folder), local=True))
        try:
            # The cache first: with no network, asking the hub about each file takes minutes.
            return Loaded(name, *read(name, local=True))
        except OSError:
            return Loaded(name, *read(name, local=False))
    except DemurError:
        raise
    except Exception as error:  # the hub, safetensors, torch and tokenizers share no base error
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        if "trust_remote_code" in str(error):
            cause = "it runs code of its own, which is not allowed for a second model"
        raise ModelError(
            f"Could not load the {kind.role} {name}: {cause}. Check its name and the network, or set "
            f"{kind.variable} to another hub name or folder."
        ) from error


def _read(kind: SecondModel, source: str, *, local: bool, device: str, dtype: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoConfig, AutoTokenizer

    from demur.backends.local.hardware import pick_device

    fetch: dict[str, Any] = {"local_files_only": local, "trust_remote_code": False}
    config = AutoConfig.from_pretrained(source, **fetch)
    architecture = kind.architecture(config)
    tokenizer = AutoTokenizer.from_pretrained(source, **fetch)
    if not set(tokenizer.encode("a")) - set(tokenizer.all_special_ids):
        raise OSError("it has no tokenizer files")
    place = pick_device(device)
    usual = torch.float32 if place.type == "cpu" else config.dtype or torch.float32
    precision = getattr(torch, dtype) if "float" in dtype else usual
    _check_memory(kind, source, architecture, config, place, precision)
    model, report = architecture.from_pretrained(
        source, config=config, dtype=precision, output_loading_info=True, **fetch
    )
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ValueError(f"it lacks weights, such as {missing[0]}")
    return model.to(place).eval(), tokenizer


def _check_memory(
    kind: SecondModel, name: str, architecture: Any, config: Any, device: Any, dtype: Any
) -> None:
    import torch

    from demur.backends.local.memory import GB, free_memory

    with torch.device("meta"):
        outline = getattr(architecture, "from_config", architecture)(copy.deepcopy(config))
    needed = outline.num_parameters() * dtype.itemsize
    free = free_memory(device)
    if needed > free:
        raise ModelError(
            f"The {kind.role} {name} needs {needed / GB:.1f} GB of memory on {device}, and "
            f"{free / GB:.1f} GB is free. Give --dtype bfloat16, or set {kind.variable} to a smaller model."
        )
