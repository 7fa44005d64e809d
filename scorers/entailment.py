"""Whether one text follows from another, as a natural language inference (NLI) model judges."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from demur.scorers.second_model import SecondModel

if TYPE_CHECKING:
    from torch import Tensor

ENTAILS, CONTRADICTS = "entailment", "contradiction"
Pair = tuple[str, str]
"""A premise and a hypothesis."""

_REMEMBERED = 4096
_verdicts: dict[tuple[str, Pair], str] = {}
_judging = threading.Lock()


def _architecture(config: Any) -> Any:
    from transformers import AutoModelForSequenceClassification

    labels = [label.lower() for label in config.id2label.values()]
    if not {ENTAILS, CONTRADICTS} <= set(labels):
        raise ValueError(f"its labels are {', '.join(labels)}, where {ENTAILS} and {CONTRADICTS} are needed")
    config.use_cache = False
    return AutoModelForSequenceClassification


NLI = SecondModel("NLI model", "DEMUR_NLI", "facebook/bart-large-mnli", _architecture)


def judge(pairs: Sequence[Pair]) -> list[str]:
    """The likeliest label for each pair. One that was judged lately is not read again."""
    nli = NLI.load()
    with _judging:
        if new := [pair for pair in dict.fromkeys(pairs) if (nli.name, pair) not in _verdicts]:
            best = nli.map(_logits, *zip(*new, strict=True)).argmax(-1).tolist()
            for pair, label in zip(new, best, strict=True):
                _verdicts[nli.name, pair] = nli.model.config.id2label[label].lower()
        verdicts = [_verdicts[nli.name, pair] for pair in pairs]
        for oldest in list(_verdicts)[:-_REMEMBERED]:
            del _verdicts[oldest]
    return verdicts


def _logits(model: Any, batch: Any) -> Tensor:
    return model(**batch).logits
