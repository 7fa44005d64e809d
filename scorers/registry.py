"""Finding a scorer by name, or in a user's file. A built-in one is a module that defines `SCORER`."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from demur.core.backend import ModelInfo
from demur.core.scorer import (
    PassScorer,
    PathScorer,
    Scorer,
    Signal,
    Signals,
    TraceScorer,
    When,
    signal_of,
)
from demur.core.scorer_version import version_of
from demur.errors import InputError
from demur.scorers.guard import guarded, unguarded
from demur.utils.plugins import Reference, assignments, parse_reference
from demur.utils.validation import checking

NAMES = (
    "adversarial",
    "adversarial-trace",
    "answer-committal",
    "answer-entropy",
    "answer-epistemic",
    "arithmetic",
    "ccp",
    "committal",
    "effective-vocabulary",
    "entropy",
    "epistemic",
    "evidence-drop",
    "graph",
    "grounding",
    "layer-geometry",
    "logit-margin",
    "loop",
    "margin",
    "nll",
    "prm",
    "profile",
    "random-perturbation",
    "self-certainty",
    "tcb",
    "token-sar",
    "tokur",
    "top-confidence",
    "top-entropy",
)


def find_scorer(spec: Signal) -> Scorer:
    """From `name`, `name:key=value:key=value`, `file.py:Name` or a user's object."""
    if not isinstance(spec, str):
        return _own(spec)
    reference = parse_reference(spec)
    if reference and not reference.parameters:
        return _own(reference.load("scorer"), reference)
    name, *parameters = spec.split(":")
    if name not in NAMES:
        raise InputError(f"Unknown signal {name!r}. Give file.py:Name, or one of: {', '.join(NAMES)}.")
    scorer = import_module(f"demur.scorers.{name.replace('-', '_')}").SCORER
    if not parameters:
        return scorer
    given = assignments(parameters, "signal parameter", "adversarial:alpha=0.01")
    return replace(scorer, name=spec, compute=partial(scorer.compute, **_checked(scorer, given)))


def as_signals(given: Signals) -> frozenset[Signal]:
    """From a list of names and scorers, one scorer, or names with commas between."""
    if isinstance(given, str):
        given = given.split(",")
    elif not isinstance(given, Iterable):
        given = [given]
    return frozenset(map(_as_signal, given))


def _as_signal(given: Any) -> Signal:
    if isinstance(given, str | os.PathLike):
        return str(given).strip()
    _own(given)
    return given


def find_scorers(signals: Iterable[Signal]) -> list[Scorer]:
    """The named scorers and those that they build on. One with parameters stands in for the plain one.

    A user's scorer that is among them can also be asked for by its name alone.
    """
    asked = set(signals)
    found: dict[str, Scorer] = {}
    for scorer in map(find_scorer, sorted(filter(_is_own, asked), key=str)):
        if not _is_same(found.setdefault(scorer.name, scorer), scorer):
            raise InputError(f"Two different scorers are named {scorer.name}. Give each a name of its own.")
    names = {name for name in asked if isinstance(name, str) and not _is_own(name)} - found.keys()
    for scorer in map(find_scorer, sorted(names)):
        other = found.get(signal_of(scorer), scorer)
        if ":" in other.name and other is not scorer:
            raise InputError(f"{other.name} and {scorer.name} are one signal. Keep one of them.")
        found[signal_of(scorer)] = scorer
    for scorer in list(found.values()):
        found |= {name: find_scorer(name) for name in scorer.requires if name not in found}
    return [found[name] for name in sorted(found)]


def is_built_in(scorer: Scorer) -> bool:
    return signal_of(scorer) in NAMES


def refuse_offline(scorers: Iterable[Scorer]) -> None:
    for scorer in scorers:
        if scorer.when == "offline":
            raise InputError(f"The signal {scorer.name} cannot run while decoding. Use it in `demur score`.")


def check_support(scorers: Iterable[Scorer], info: ModelInfo) -> None:
    """Refuse scorers that need more than the backend gives."""
    for scorer in scorers:
        if not info.gives(scorer.needs):
            usable = [
                name
                for name in NAMES
                if all(info.gives(s.needs) and s.when != "offline" for s in find_scorers([name]))
            ]
            remedy = "another dtype" if info.backend == "local" else "--scoring-model"
            raise InputError(
                f"The signal {scorer.name} needs {scorer.needs}, which the {info.backend} backend cannot "
                f"give for this model in {info.dtype}. Use {remedy}, or a policy without that signal, such "
                f"as self-correct:perturb=never. These signals would work: {', '.join(usable)}."
            )


def check_model(scorers: Iterable[Scorer], reader: Any) -> None:
    """Refuse scorers that cannot run on this model, or that need a second one which cannot be had."""
    for scorer in scorers:
        if isinstance(scorer, TraceScorer) and scorer.check:
            scorer.check(reader)


def _checked(scorer: Scorer, given: dict[str, Any]) -> dict[str, Any]:
    """A scorer's parameters are those of its function that have defaults."""
    accepted = []
    if isinstance(scorer, PassScorer | PathScorer | TraceScorer):
        parameters = list(inspect.signature(scorer.compute).parameters.values())
        given_to_it = 2 if isinstance(scorer, PathScorer) and scorer.reads_question else 1
        accepted = [p.name for p in parameters[given_to_it:] if p.default != p.empty]
    unknown = given.keys() - set(accepted)
    if unknown:
        takes = ", ".join(accepted) or "none"
        raise InputError(f"The signal {scorer.name} has no parameter {min(unknown)!r}. It has: {takes}.")
    types = get_type_hints(scorer.compute, localns={"Reader": Any, "Tensor": Any}, include_extras=True)
    finite = ConfigDict(allow_inf_nan=False)
    checked = {}
    for key, value in given.items():
        with checking(f"The signal {scorer.name}, {key}"):
            checked[key] = TypeAdapter(types[key], config=finite).validate_python(value)
    return checked


def _own(scorer: Any, reference: Reference | None = None) -> Scorer:
    called = f"{reference.path}:{reference.name}" if reference else f"{scorer!r:.60}"
    if type(scorer) not in get_args(Scorer):
        raise InputError(
            f"{called} is not a scorer. Make it a TokenScorer, PathScorer or TraceScorer of demur.scorers."
        )
    called = called if reference else f"The scorer {scorer.name!r:.60}"
    if not isinstance(scorer.name, str) or scorer.name in NAMES or not re.fullmatch(r"[\w-]+", scorer.name):
        raise InputError(f"{called} needs a name of its own, of letters, digits and hyphens.")
    if not callable(scorer.compute):
        raise InputError(f"{called} needs a function as its second argument.")
    if scorer.riskier not in ("higher", "lower"):
        raise InputError(f"{called}: riskier is 'higher' or 'lower', not {scorer.riskier!r:.60}.")
    if scorer.when not in get_args(When):
        raise InputError(f"{called}: when is 'step', 'finished' or 'offline', not {scorer.when!r:.60}.")
    return guarded(scorer, reference.path if reference else None)


def _is_own(signal: Signal) -> bool:
    return not isinstance(signal, str) or parse_reference(signal) is not None


def _is_same(a: Scorer, b: Scorer) -> bool:
    """A file that is named twice is loaded twice."""
    return type(a) is type(b) and version_of(unguarded(a)) == version_of(unguarded(b))
