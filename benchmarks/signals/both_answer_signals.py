"""`answer-entropy` and `answer-committal` as one scorer, so that they share their passes."""

from torch import Tensor

from demur.backends.local.passes import Pass
from demur.backends.local.reader import Reader
from demur.core.scorer import Studied, Trace, TraceScorer
from demur.scorers import committal, entropy
from demur.scorers.answer_channel import STRIDE, on_answer


def both(trace: Trace, reader: Reader) -> Studied:
    committals = []

    def entropies(reading: Pass, targets: Tensor) -> Tensor:
        log_probs = reader.logits(reading).log_softmax(-1)
        committals.append(committal.SCORER.compute(log_probs, targets))
        return entropy.SCORER.compute(log_probs, targets)

    first = on_answer("answer-entropy", trace, reader, STRIDE, entropies)
    second = on_answer("answer-committal", trace, reader, STRIDE, lambda *_: committals.pop(0))
    return Studied(first.tokens | second.tokens)


Both = TraceScorer("both-answer-signals", both, "finished")
