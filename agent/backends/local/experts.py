"""A mixture's experts, where they would not fit in float32: each is widened only while it is used.

The arithmetic is the same as if all were held in float32.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from demur.backends.local.memory import free_memory

_WIDENED_SHARE = 1 / 3  # of the free memory


def stacks(module: nn.Module) -> dict[str, nn.Parameter]:
    """A layer's weights that hold a matrix for each expert, in less than float32."""
    if not type(module).__name__.endswith("Experts"):
        return {}
    own = module.named_parameters(recurse=False)
    return {name: p for name, p in own if p.ndim == 3 and p.is_floating_point() and p.itemsize < 4}


def all_stacks(model: nn.Module) -> list[nn.Parameter]:
    return [stack for module in model.modules() for stack in stacks(module).values()]


def fit_widened(model: nn.Module, device: torch.device) -> bool:
    return 4 * sum(stack.numel() for stack in all_stacks(model)) <= _WIDENED_SHARE * free_memory(device)


def widen_in_use(model: nn.Module) -> None:
    """Changes the model, which must be the engine's own copy."""
    for module in model.modules():
        narrow = stacks(module)
        for name, stack in narrow.items():
            delattr(module, name)
            setattr(module, name, _Stack(stack))
        if narrow:
            config: Any = getattr(module, "config", None)
            if config is not None:
                config._experts_implementation = "eager"  # the others take all experts at once
            module.forward = partial(_without_keeping_weights, module.forward)


def _without_keeping_weights(forward: Callable[..., Any], *inputs: Any, **named: Any) -> Any:
    """A backward pass widens the experts again, since keeping them would hold the whole model in float32."""
    if torch.is_grad_enabled():
        return checkpoint(forward, *inputs, use_reentrant=False, **named)
    return forward(*inputs, **named)


class _Stack:
    """Stands in for the weight in float32. An index widens one expert, and any other use widens them all."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight

    def __getitem__(self, index: Any) -> Tensor:
        return self._weight[index].float()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._weight if name in ("shape", "device", "size") else self[:], name)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return function(*(each[:] if isinstance(each, cls) else each for each in args), **kwargs or {})
