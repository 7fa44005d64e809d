"""The baseline for the layer probe: the last hidden state itself, at the prompt's last token."""

from demur.backends.local.reader import Reader
from demur.protocols import TraceScorer
from demur.traces import Studied, Trace, Twig


def raw(trace: Trace, reader: Reader) -> Studied:
    (reading,) = reader.passes(trace, [Twig(len(trace.prompt) - 1, trace.prompt[-1:], [0])])
    seen = []
    with reader.twin.hooked(
        [(reader.twin.model.get_output_embeddings(), lambda x, _: seen.append(x[0, -1]))]
    ):
        reader.logits(reading)
    return Studied(steps={f"raw-{i}": [round(value, 4)] for i, value in enumerate(seen[0].tolist())})


Raw = TraceScorer("raw", raw)
