"""Adversarial perturbation of a finished attempt and of its question, in one go (arXiv 2602.02427).

Most errors are misreadings, which a step's own window cannot show. The backward pass takes memory for each
token, so the question gives way first, and an attempt that alone is too long gets no values.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, PositiveInt

from demur.core.scorer import Studied, Trace, TraceScorer
from demur.scorers.adversarial import ALPHA

if TYPE_CHECKING:
    from demur.backends.local.reader import Reader

NAME = "adversarial-trace"
TOKENS = 320

_TEMPLATE_TAIL = 16  # tokens that a chat template may put after the question


def adversarial_trace(
    trace: Trace, reader: Reader, alpha: NonNegativeFloat = ALPHA, tokens: PositiveInt = TOKENS
) -> Studied:
    import torch  # the default policy names this scorer even on a server, where it never runs

    from demur.backends.local.passes import Continuation

    question = len(trace.prompt) - len(reader.text.encode(trace.question)) - _TEMPLATE_TAIL
    start = max(0, question, len(trace.ids) - 1 - tokens)
    if start >= trace.spans[0].start:
        return Studied()
    kept = [place - 1 - start for span in trace.spans for place in span]
    (reading,) = reader.passes(trace, [Continuation(start, trace.ids[start:-1], kept)])
    targets = reader.targets(trace)[:, None]
    embeddings = reader.network.embed(reading.ids).detach().requires_grad_()
    perturbed = torch.tensor(reading.positions, device=embeddings.device)[:, None] >= start
    with torch.enable_grad(), reader.network.relative():
        clean = reader.logits(reading, embeddings).log_softmax(-1).gather(1, targets)
        (gradient,) = torch.autograd.grad(clean.sum(), embeddings)
        attacked = embeddings.detach() - alpha * reader.network.embedding_scale * gradient.sign() * perturbed
        drops = clean.detach() - reader.logits(reading, attacked).log_softmax(-1).gather(1, targets)
    return Studied({NAME: trace.by_step(drops[:, 0].tolist())})


SCORER = TraceScorer(NAME, adversarial_trace, "finished", needs="gradients", whole=True)
