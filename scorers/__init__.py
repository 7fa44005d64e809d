"""The signals. Each is a module that defines `SCORER`, imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module

from demur.errors import InputError
from demur.protocols import Encoder, PathScorer, Scorer, TraceScorer

__all__: list[str] = []

NAMES = (
    "adversarial",
    "arithmetic",
    "committal",
    "effective-vocabulary",
    "entropy",
    "logit-margin",
    "loop",
    "margin",
    "nll",
    "profile",
    "random-perturbation",
    "self-certainty",
    "tcb",
    "top-confidence",
    "top-entropy",
)


def find_scorer(name: str) -> Scorer:
    if name not in NAMES:
        raise InputError(f"Unknown signal {name!r}. Choose from: {', '.join(NAMES)}.")
    return import_module(f"demur.scorers.{name.replace('-', '_')}").SCORER


def find_scorers(names: Iterable[str]) -> list[Scorer]:
    """The named scorers and those that they build on."""
    found = {name: find_scorer(name) for name in names}
    for scorer in list(found.values()):
        if isinstance(scorer, PathScorer | TraceScorer):
            found |= {name: find_scorer(name) for name in scorer.requires}
    return [found[name] for name in sorted(found)]


def refuse_offline(scorers: Iterable[Scorer]) -> None:
    for scorer in scorers:
        if isinstance(scorer, TraceScorer) and scorer.when == "offline":
            raise InputError(f"The signal {scorer.name} cannot run while decoding. Use it in `demur score`.")


def check_support(scorers: Iterable[Scorer], backend: Encoder) -> None:
    """Refuse scorers that need more than the backend gives, or that cannot run on its model."""
    info = backend.info
    for scorer in scorers:
        if not info.gives(scorer.needs):
            usable = [name for name in NAMES if all(info.gives(s.needs) for s in find_scorers([name]))]
            remedy = "another dtype" if info.backend == "local" else "--scoring-model"
            raise InputError(
                f"The signal {scorer.name} needs {scorer.needs}, which the {info.backend} backend cannot "
                f"give for this model in {info.dtype}. Use {remedy}, or a policy without that signal, such "
                f"as self-correct:perturb=never. These signals would work: {', '.join(usable)}."
            )
        if isinstance(scorer, TraceScorer) and scorer.check:
            scorer.check(getattr(backend, "reader", None))
