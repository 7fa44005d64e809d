"""Random embedding perturbation (arXiv 2602.02427, as a third party describes it).

    score_t = Var over draws of log p(x_t | H + Δ),   Δ ~ N(0, σ² I)

While decoding, Δ covers the step's own window. Noise is drawn by position, so a step gets the same noise
after a rollback and in any batch. σ is relative to the embeddings' root mean square.
"""

from __future__ import annotations

import torch
from torch import Tensor

from demur.protocols import PassScorer, Window

SIGMA = 0.01
DRAWS = 20


def noise(positions: list[int], width: int) -> Tensor:
    """[draws, tokens, width] of unit normal noise."""
    columns = [torch.randn(DRAWS, width, generator=torch.Generator().manual_seed(p)) for p in positions]
    return torch.stack(columns, dim=1)


def random_perturbation(window: Window, sigma: float = SIGMA) -> Tensor:
    clean = window.embeddings  # [tokens, width]
    shifts = sigma * window.scale * noise(window.positions, clean.shape[-1]).to(clean.device)
    return window.log_probs(clean + shifts).var(dim=0)


SCORER = PassScorer("random-perturbation", random_perturbation, passes=DRAWS, needs="embeddings")
