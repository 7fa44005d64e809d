"""How often a ranking of steps, or of tokens, puts the first wrong step on top."""

from collections.abc import Sequence
from math import comb
from typing import Any

import jobs
import numpy as np
from figures import held_out, logistic, mean, risky
from labelled import Case

ON_DIGITS = "entropy on digits"
BASELINES = ("random", "position", "longest", "entropy", "committal", ON_DIGITS)

Hits = dict[str, np.ndarray]
"""By the way of counting, for each trace."""


def hit(risk: np.ndarray, is_wrong: np.ndarray, top: int) -> float:
    """Whether the top items hold one of the wrong step's; with ties, the chance that they do."""
    best = risk[is_wrong].max()
    room, tied = top - int((risk > best).sum()), risk == best
    if room <= 0:
        return 0.0
    room = min(room, int(tied.sum()))
    return 1 - comb(int((tied & ~is_wrong).sum()), room) / comb(int(tied.sum()), room)


def step_hits(cases: Sequence[Case], risks: Sequence[Any], top: int) -> np.ndarray:
    pairs = zip(cases, map(np.asarray, risks), strict=True)
    return np.array([hit(risk, np.arange(len(risk)) == case.wrong, top) for case, risk in pairs])


def of_steps(cases: Sequence[Case], risks: Sequence[Any]) -> dict[str, Any]:
    return {f"step top-{top}": mean(step_hits(cases, risks, top)) for top in (1, 3)}


def token_hits(cases: Sequence[Case], risks: Sequence[np.ndarray], top: int) -> np.ndarray:
    return np.array([hit(risk, _owners(c) == c.wrong, top) for c, risk in zip(cases, risks, strict=True)])


def hits(cases: Sequence[Case], steps: Sequence[Any], tokens: Sequence[np.ndarray] | None = None) -> Hits:
    """A ranking of steps alone gives each token its step's place, so its top tokens are all in one step."""
    tokens = tokens or [np.asarray(risk)[_owners(case)] for case, risk in zip(cases, steps, strict=True)]
    found = {f"step top-{top}": step_hits(cases, steps, top) for top in (1, 3)}
    return found | {f"token top-{top}": token_hits(cases, tokens, top) for top in (1, 3)}


def analyse(cases: Sequence[Case]) -> dict[str, Any]:
    """Each perturbation is also paired against each baseline."""
    lengths = [np.array([len(step.token_ids) for step in case.steps], float) for case in cases]
    found = {
        "random": hits(cases, [0 * each for each in lengths]),
        "position": hits(cases, _fitted(cases, [_places(len(case.steps)) for case in cases])),
        "longest": hits(cases, lengths),
        ON_DIGITS: _on_digits(cases),
    }
    for name in sorted(set.intersection(*(set(step.signals) for case in cases for step in case.steps))):
        steps = [risky(name, [step.signals[name] for step in case.steps]) for case in cases]
        has_tokens = name in cases[0].steps[0].token_signals
        found[name] = hits(cases, steps, [_series(case, name) for case in cases] if has_tokens else None)
    figures: dict[str, Any] = {name: {k: mean(v) for k, v in own.items()} for name, own in found.items()}
    for name in (name for name in found if name.startswith(("adversarial", "random-"))):
        figures[name]["minus"] = {
            base: {key: mean(own - found[base][key]) for key, own in found[name].items()}
            for base in BASELINES
        }
    return {"rows": len(cases), "mean steps": round(np.mean([len(c.steps) for c in cases]), 1), **figures}


def tcb_around_errors(cases: Sequence[Case]) -> dict[str, Any]:
    """A step's least log δ, less that of the earlier-than-wrong steps in the same place of other traces."""
    least = [[min(step.token_signals["tcb"]) for step in case.steps[: case.wrong + 1]] for case in cases]

    def gaps(back: int) -> list[float]:
        found = []
        for case, own in zip(cases, least, strict=True):
            place = case.wrong - back
            usual = [other[place] for other in least if 0 <= place < len(other) - 2]
            if usual:
                found.append(own[place] - np.mean(usual))
        return found

    return {"step before": mean(gaps(1)), "wrong step": mean(gaps(0))}


def _series(case: Case, name: str) -> np.ndarray:
    return risky(name, jobs.series(case.steps, name))


def _on_digits(cases: Sequence[Case]) -> Hits:
    """A step has the value of its highest token."""
    tokens = [np.where(jobs.has_digit(case.steps), _series(case, "entropy"), -1) for case in cases]
    steps = [
        [own[_owners(case) == step.id].max() for step in case.steps]
        for case, own in zip(cases, tokens, strict=True)
    ]
    return hits(cases, steps, tokens)


def _owners(case: Case) -> np.ndarray:
    return np.repeat(np.arange(len(case.steps)), [len(step.token_ids) for step in case.steps])


def _places(count: int) -> np.ndarray:
    index = np.arange(count)
    share = index / max(1, count - 1)
    return np.column_stack([share, share**2, index == 0, index == 1, index == count - 1])


def _fitted(cases: Sequence[Case], features: Sequence[np.ndarray]) -> list[np.ndarray]:
    owner = np.repeat(np.arange(len(cases)), [len(case.steps) for case in cases])
    wrong = np.concatenate([np.arange(len(case.steps)) == case.wrong for case in cases])
    scores = held_out(logistic, np.vstack(features), wrong, owner)
    return [scores[owner == i] for i in range(len(cases))]
