"""Giving new steps their signals and risk: the cheap signals first, then the costly ones that are wanted."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from statistics import fmean
from typing import Any

from demur.growth import context_ids
from demur.protocols import Job, PassScorer, PathScorer, Probe
from demur.settings import Plan
from demur.trajectory import Step, Trajectory


def score(
    t: Trajectory, steps: list[Step], plan: Plan, wanted: Callable[[Step], bool]
) -> Generator[list[Job], list[Any], None]:
    for step in steps:
        _score_cheaply(t, step, plan)
    costly = [scorer for scorer in plan.scorers if isinstance(scorer, PassScorer)]
    requests = [
        (step, _probe(t, step, scorer))
        for step in steps
        for scorer in costly
        if step.token_ids and step.end != "nan" and (scorer.name in plan.always or wanted(step))
    ]
    if not requests:
        return
    for (step, probe), probed in zip(requests, (yield [probe for _, probe in requests]), strict=True):
        step.token_signals[probe.scorer.name] = probed.values
        step.signals[probe.scorer.name] = _mean(probed.values)
        step.risk = plan.risk(t.path(step.id))
        t.usage.scoring_tokens += probed.cost
        t.usage.reprefilled_tokens += probed.reprefilled


def _score_cheaply(t: Trajectory, step: Step, plan: Plan) -> None:
    if not step.token_ids or step.end == "nan":
        step.risk = 1.0
        return
    step.signals = {name: _mean(values) for name, values in step.token_signals.items()}
    for scorer in plan.scorers:
        if isinstance(scorer, PathScorer):
            reading = scorer.compute(t.path(step.id))
            step.signals |= reading.values
            step.fault = step.fault or reading.fault
            step.correction = step.correction or reading.correction
    step.risk = plan.risk(t.path(step.id))


def _probe(t: Trajectory, step: Step, scorer: PassScorer) -> Probe:
    prefix = context_ids(t, step.parent) + tuple(step.preface_ids)
    return Probe(t.id, prefix + tuple(step.token_ids), len(prefix), scorer)


def _mean(values: list[float]) -> float:
    return fmean(values) if all(map(math.isfinite, values)) else math.nan
