"""How many parameters a run's model has, without loading it or using the network."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError, safe_open

from demur.errors import InputError

_INDEX = "model.safetensors.index.json"
_MISLEADING = ("num_experts", "num_local_experts", "n_routed_experts", "quantization_config", "vision_config")
"""With these in its config, a model has weights that a token does not pass through, or packs them."""


def given_sizes(given: Sequence[str], models: set[str]) -> dict[str, int]:
    """From `COUNT` or `MODEL=COUNT`, by model."""
    listed = ", ".join(sorted(models))
    sizes = {}
    for item in given:
        model, _, count = item.rpartition("=")
        if not model and len(models) > 1:
            raise InputError(
                f"The runs have several models. Write --parameters MODEL={count}, for: {listed}."
            )
        if model and model not in models:
            raise InputError(f"--parameters names {model!r}, which no run used. Choose from: {listed}.")
        sizes[model or listed] = _count(count)
    return sizes


def _count(text: str) -> int:
    try:
        count = float(text.strip().upper().replace("B", "e9").replace("M", "e6"))
    except ValueError:
        count = math.nan
    if not 1000 <= count < 1e15:
        raise InputError(f"{text!r} is not a model's size. Write --parameters as 1.7e9, 1.7B or 135M.")
    return round(count)


def stored_size(model: str, revision: str | None = None) -> int | None:
    """From the headers of the weights in the model's folder or the hub's cache. None if they cannot tell."""
    try:
        folder = _folder(model, revision)
        if folder is None or any(map(json.loads((folder / "config.json").read_bytes()).get, _MISLEADING)):
            return None
        return sum(map(_elements, _weight_files(folder)))
    except (OSError, ValueError, KeyError, SafetensorError):
        return None


def _folder(model: str, revision: str | None) -> Path | None:
    folder = Path(model).expanduser()
    if folder.is_dir():
        return folder
    config = try_to_load_from_cache(model, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _weight_files(folder: Path) -> set[Path]:
    if not (folder / _INDEX).is_file():
        return {folder / "model.safetensors"}
    return {folder / name for name in json.loads((folder / _INDEX).read_bytes())["weight_map"].values()}


def _elements(file: Path) -> int:
    with safe_open(file, framework="numpy") as tensors:
        names = tensors.keys()
        return sum(math.prod(tensors.get_slice(name).get_shape()) for name in names)
