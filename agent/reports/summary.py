"""From run folders to a report, in one pass over their logs."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from demur.errors import InputError
from demur.reports.arms import Arm, Run, open_runs, read_arms
from demur.reports.cautions import cautions
from demur.reports.clusters import Clustering, assign_clusters, check_assigned
from demur.reports.conclusion import conclusion
from demur.reports.costs import Cost
from demur.reports.curves import find_curves
from demur.reports.equal_cost import EqualCost, at_equal_cost
from demur.reports.figures import Figures, measure
from demur.reports.frontier import Standing, Standings
from demur.reports.intervals import LEVEL
from demur.reports.model_size import given_sizes, stored_size
from demur.reports.paired import baseline_of, choose_baseline
from demur.reports.ranking import Ranking, rankings
from demur.reports.stability import median_tcb


@dataclass(frozen=True)
class Report:
    """As a dict, and without `arms`, it is what `demur report --json` prints."""

    conclusion: str
    baseline: str
    level: float
    cluster: str | None
    cost: Cost
    budget: float | None
    runs: list[dict[str, Any]]
    warnings: list[str]
    policies: dict[str, Figures]
    curves: dict[str, list[str]]
    """The arms of each curve that joins several, in the order of its parameter."""
    best: Standing | None
    frontier: list[Standing]
    equal_cost: list[EqualCost]
    prompts: list[Ranking]
    arms: list[Arm]


def summarise(
    folders: Iterable[str | os.PathLike[str]],
    baseline: str | None = None,
    *,
    cost: Cost = "total_tokens",
    budget: float | None = None,
    parameters: Sequence[str] = (),
    clustering: Clustering | None = None,
) -> Report:
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"A budget of {budget:g} allows no comparison. Give --budget a number above 0.")
    runs = open_runs(folders)
    if clustering:
        assign_clusters(runs, clustering)
    arms = read_arms(runs)
    _assign_sizes(runs, parameters, needed=cost == "flops")
    if clustering:
        check_assigned(arms)
    name, baselines = choose_baseline(arms, baseline)
    for arm in arms:
        arm.baseline = baseline_of(arm, baselines)
    found = find_curves(arms)
    curves = {arm: found[arm] for arm in arms}
    medians = {run: median_tcb(arm for arm in arms if arm.run is run) for run in runs}
    standings = Standings(arms, cost)
    frontier = standings.frontier()
    best = standings.best(budget)
    return Report(
        conclusion=conclusion(arms, frontier, best, cost, budget),
        baseline=name,
        level=LEVEL,
        cluster=clustering.column if clustering else None,
        cost=cost,
        budget=budget,
        runs=list(map(_described, runs)),
        warnings=list(cautions(runs, arms, swept={curve.parameter for curve in curves.values()})),
        policies={arm.key: measure(arm, curves[arm], medians[arm.run]) for arm in arms},
        curves={c.name: [arm.key for arm in c.points] for c in curves.values() if c.parameter},
        best=best,
        frontier=frontier,
        equal_cost=at_equal_cost(curves, cost),
        prompts=rankings(arms),
        arms=arms,
    )


def _assign_sizes(runs: list[Run], given: Sequence[str], *, needed: bool) -> None:
    sizes = given_sizes(
        given, {model for run in runs for model in (run.manifest.model, *run.other_parameters)}
    )
    for run in runs:
        own = run.manifest.model
        run.parameters = sizes.get(own) or stored_size(own, run.manifest.revision)
        run.other_parameters = {
            model: sizes.get(model) or stored_size(model) for model in run.other_parameters
        }
        for model, size in {own: run.parameters, **run.other_parameters}.items():
            if needed and size is None:
                raise InputError(
                    f"FLOPs need the size of {model}, which cannot be told from the files on this machine. "
                    f"Give the parameters that a token passes through, as in --parameters {model}=1.7e9."
                )


def _described(run: Run) -> dict[str, Any]:
    manifest = run.manifest.model_dump(mode="json")
    return {"folder": str(run.folder), **manifest, "rows": len(run.rows), "parameters": run.parameters}
