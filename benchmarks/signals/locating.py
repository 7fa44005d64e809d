"""How often a ranking of steps, or of tokens, puts the first wrong step on top."""

from collections import Counter
from collections.abc import Sequence
from math import comb
from typing import Any

import numpy as np
from figures import held_out, logistic, mean, risky
from labelled import Case
from scipy.stats import rankdata

from demur.core.defaults import SCORE_SIGNALS
from demur.scorers.registry import find_scorers
from demur.search.given_reasoning import doubts

_UNRANKED = ("profile-", "layer-depth", "layer-shape", "layer-end", "layer-eff", "layer-msp", "loop")


def hit(risk: np.ndarray, is_wrong: np.ndarray, top: int) -> float:
    """Whether the top items hold one of the wrong step's; with ties, the chance that they do."""
    best = risk[is_wrong].max()
    room, tied = top - int((risk > best).sum()), risk == best
    if room <= 0:
        return 0.0
    room = min(room, int(tied.sum()))
    return 1 - comb(int((tied & ~is_wrong).sum()), room) / comb(int(tied.sum()), room)


def step_hits(cases: Sequence[Case], risks: Sequence[Any], top: int = 1) -> np.ndarray:
    pairs = zip(cases, map(np.asarray, risks), strict=True)
    return np.array([hit(risk, np.arange(len(risk)) == case.wrong, top) for case, risk in pairs])


def of_steps(cases: Sequence[Case], risks: Sequence[Any]) -> dict[str, Any]:
    return {f"step top-{top}": mean(step_hits(cases, risks, top)) for top in (1, 3)}


def of_tokens(cases: Sequence[Case], risks: Sequence[np.ndarray]) -> dict[str, Any]:
    marks = [_owners(case) == case.wrong for case in cases]
    return {
        f"token top-{top}": mean([hit(risk, mark, top) for risk, mark in zip(risks, marks, strict=True)])
        for top in (1, 3)
    }


def analyse(cases: Sequence[Case]) -> dict[str, Any]:
    everywhere = set.intersection(*(set(step.signals) for case in cases for step in case.steps))
    names = sorted(name for name in everywhere if not name.startswith(_UNRANKED))
    by_step = {n: [risky(n, [step.signals[n] for step in case.steps]) for case in cases] for n in names}
    lengths = [np.array([len(step.token_ids) for step in case.steps], float) for case in cases]
    places = [_places(len(case.steps)) for case in cases]
    baselines = {"random": [0 * n for n in lengths], "longest": lengths, "position": _fitted(cases, places)}
    own = [np.column_stack([_standard(by_step[n][i]) for n in names]) for i in range(len(cases))]
    with_place = [np.column_stack([x, p, _standard(n)]) for x, p, n in zip(own, places, lengths, strict=True)]
    default = find_scorers(name for name in SCORE_SIGNALS if name in names)
    mixes = {
        "demur score's pick": [doubts(case.steps, default) for case in cases],
        "fitted mix": _fitted(cases, own),
        "fitted mix without arithmetic": _fitted(
            cases, [np.delete(x, names.index("arithmetic"), 1) for x in own]
        ),
        "fitted mix with position and length": _fitted(cases, with_place),
    }
    best = max(baselines, key=lambda name: step_hits(cases, baselines[name]).mean())
    figures = {name: of_steps(cases, risks) for name, risks in baselines.items()}
    figures["random"] |= of_tokens(cases, [0.0 * _owners(case) for case in cases])
    for name, risks in (by_step | mixes).items():
        figures[name] = of_steps(cases, risks)
        figures[name][f"over {best}"] = mean(step_hits(cases, risks) - step_hits(cases, baselines[best]))
        if all(name in step.token_signals for case in cases for step in case.steps):
            series = [risky(name, [v for s in case.steps for v in s.token_signals[name]]) for case in cases]
            left = _residuals(cases, series)
            means = [np.bincount(_owners(c), r) / n for c, r, n in zip(cases, left, lengths, strict=True)]
            figures[name] |= of_tokens(cases, series)
            figures[name]["regressed"] = of_steps(cases, means) | of_tokens(cases, left)
    return {"rows": len(cases), "mean steps": round(np.mean([len(c.steps) for c in cases]), 1), **figures}


def tcb_around_errors(cases: Sequence[Case]) -> dict[str, Any]:
    """Mean log δ, less the trace's own mean, in the first wrong step and in the one before."""

    def gap(case: Case, place: int) -> float:
        return case.steps[place].signals["tcb"] - np.mean([step.signals["tcb"] for step in case.steps])

    return {
        "step before": mean([gap(case, case.wrong - 1) for case in cases if case.wrong]),
        "wrong step": mean([gap(case, case.wrong) for case in cases]),
    }


def _owners(case: Case) -> np.ndarray:
    return np.repeat(np.arange(len(case.steps)), [len(step.token_ids) for step in case.steps])


def _places(count: int) -> np.ndarray:
    index = np.arange(count)
    share = index / max(1, count - 1)
    return np.column_stack([share, share**2, index == 0, index == 1, index == count - 1])


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _fitted(cases: Sequence[Case], features: Sequence[np.ndarray]) -> list[np.ndarray]:
    owner = np.repeat(np.arange(len(cases)), [len(case.steps) for case in cases])
    wrong = np.concatenate([np.arange(len(case.steps)) == case.wrong for case in cases])
    scores = held_out(logistic, np.vstack(features), wrong, owner)
    return [scores[owner == i] for i in range(len(cases))]


def _residuals(cases: Sequence[Case], series: Sequence[np.ndarray]) -> list[np.ndarray]:
    """What is left of each token's rank after its rarity in these traces, and its position, are fitted."""
    ids = [[token for step in case.steps for token in step.token_ids] for case in cases]
    counts = Counter(token for own in ids for token in own)
    rarity = np.array([-np.log(counts[token]) for own in ids for token in own])
    share = np.concatenate([np.linspace(0, 1, len(own)) for own in ids])
    index = np.concatenate([np.log1p(np.arange(len(own))) for own in ids])
    x, y = (
        np.column_stack([np.ones(len(share)), rarity, share, share**2, index]),
        rankdata(np.concatenate(series)),
    )
    return np.split(y - x @ np.linalg.lstsq(x, y)[0], np.cumsum([len(own) for own in ids])[:-1])
