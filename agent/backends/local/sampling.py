"""Choosing tokens. A choice is a function of the logits and one uniform number, whatever the batch."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import torch
from torch import Tensor


def choose(
    log_probs: Tensor, temperatures: Sequence[float], top_ps: Sequence[float], uniforms: Sequence[float]
) -> Tensor:
    """[n, vocabulary] → [n]"""
    chosen = log_probs.argmax(-1)
    if hot := [row for row, temperature in enumerate(temperatures) if temperature > 0]:
        temperature, top_p, u = (
            log_probs.new_tensor([x[i] for i in hot]) for x in (temperatures, top_ps, uniforms)
        )
        weights = _weights(log_probs[hot], temperature, top_p if min(top_ps) < 1 else None)
        chosen[hot] = _invert(weights, u)
    return chosen


def choose_again(
    log_probs: Tensor,
    temperature: float,
    top_p: float,
    uniform: float,
    *,
    among: Collection[int] | None,
    but: Collection[int],
) -> int:
    """One more choice from one row's distribution, given that it is `among` some tokens and not others."""
    allowed = torch.full_like(log_probs, among is None, dtype=torch.bool)
    allowed[list(among or ())] = True
    allowed[list(but)] = False
    rest = log_probs.clamp(min=-1e30).masked_fill(~allowed, -math.inf)
    if temperature <= 0:
        return int(rest.argmax())
    heat, u = log_probs.new_tensor([temperature]), log_probs.new_tensor([uniform])
    weights = _weights(log_probs[None], heat, log_probs.new_tensor([top_p]) if top_p < 1 else None) * allowed
    if weights.sum() < 1e-20:  # truncation or underflow left nothing
        weights = _weights(rest[None], heat, None)
    return int(_invert(weights, u))


def _weights(log_probs: Tensor, temperature: Tensor, top_p: Tensor | None) -> Tensor:
    shifted = log_probs - log_probs.amax(-1, keepdim=True)
    weights = (shifted / temperature.clamp(min=1e-6)[:, None]).softmax(-1)
    if top_p is None:
        return weights
    ranked, order = weights.sort(descending=True)
    beyond = (ranked.cumsum(-1) - ranked >= top_p[:, None]) & (top_p[:, None] < 1)
    return weights.masked_fill(torch.zeros_like(beyond).scatter(-1, order, beyond), 0.0)


def _invert(weights: Tensor, u: Tensor) -> Tensor:
    """The inverse of the cumulative distribution. As u > 0, it never lands on a token of weight zero."""
    cumulative = weights.cumsum(-1)
    return torch.searchsorted(cumulative, cumulative[:, -1:] * u[:, None])[:, 0].clamp(
        max=weights.shape[-1] - 1
    )
