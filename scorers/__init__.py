"""The signals. Each is a module that defines `SCORER`, imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module

from demur.errors import InputError
from demur.protocols import ModelInfo, PathScorer, Scorer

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
        if isinstance(scorer, PathScorer):
            found |= {name: find_scorer(name) for name in scorer.requires}
    return [found[name] for name in sorted(found)]


def check_support(scorers: Iterable[Scorer], info: ModelInfo) -> None:
    """Refuse scorers that need more than the backend gives."""
    refused = [scorer for scorer in scorers if scorer.needs not in info.provides]
    if refused:
        usable = [name for name in NAMES if all(s.needs in info.provides for s in find_scorers([name]))]
        raise InputError(
            f"The signal {refused[0].name} needs {refused[0].needs}, which the {info.backend} backend cannot "
            f"give for this model in {info.dtype}. Use another dtype, or a policy without that signal, such "
            f"as self-correct:perturb=never. These signals would work: {', '.join(usable)}."
        )
