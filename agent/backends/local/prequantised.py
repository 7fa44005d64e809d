"""Checkpoints that another library has quantised, such as GPTQ, AWQ and FP8 ones."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import torch

from demur.errors import InputError

_FEWEST_BITS = 4


def weight_bytes(config: Any) -> float | None:
    """For each weight of the matrices that are quantised. None if the checkpoint is not."""
    given = getattr(config, "quantization_config", None)
    if not given:
        return None
    settings = given if isinstance(given, dict) else given.to_dict()
    eight = settings.get("load_in_8bit") or "fp8" in str(settings.get("quant_method")).lower()
    return (settings.get("bits") or (8 if eight else _FEWEST_BITS)) / 8


def load_options(name: str, config: Any, device: torch.device) -> dict[str, Any]:
    """Keywords for `from_pretrained`. Such a model runs as it is, so it must be loaded where it runs."""
    if weight_bytes(config) is None or device.type == "cpu":
        return {}
    if find_spec("accelerate") is None:
        raise InputError(
            f"{name} is quantised, and needs accelerate to load on {device}: pip install accelerate"
        )
    return {"device_map": {"": str(device)}}
