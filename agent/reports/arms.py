"""Reading run folders into arms: one policy on one task at one budget, in one run."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from statistics import fmean

from demur.errors import InputError
from demur.experiments.folder import Manifest, read_manifest
from demur.reports.costs import Cost
from demur.reports.intervals import Clusters
from demur.reports.outcome import Outcome
from demur.runtime.log import read_trajectories

Row = tuple[str, int]
"""The hash of a question and its answer, and which repeat of them it is. Ids can differ between runs."""


@dataclass(eq=False)
class Run:
    folder: Path
    manifest: Manifest
    repeats: int = 0
    """Trajectories left out because an earlier one had the same arm, row and seed."""
    without_trial: int = 0
    """Trajectories left out because they belong to no experiment."""
    parameters: int | None = None
    """The model's, if they are known."""
    clusters: dict[str, int] | None = None
    """By the hash of a row, if intervals are clustered."""
    signals: set[str] = field(default_factory=set)
    """The names of all those that its steps have."""
    other_parameters: dict[str, int | None] = field(default_factory=dict)
    """Those of each other model that its trajectories used."""

    def flops(self, outcome: Outcome) -> float | None:
        """A pass over a token takes about two operations for each parameter."""
        others = outcome.other_models
        work = [(self.parameters, outcome.total_tokens - sum(others.values()))]
        work += [(self.other_parameters.get(model), tokens) for model, tokens in others.items()]
        known = [2 * parameters * tokens for parameters, tokens in work if parameters]
        return sum(known) if len(known) == len(work) else None

    @cached_property
    def rows(self) -> dict[str, Row]:
        """By problem id."""
        seen: Counter[str] = Counter()
        rows = {}
        for problem, digest in self.manifest.rows.items():
            rows[problem] = (digest, seen[digest])
            seen[digest] += 1
        return rows

    def row_of(self, problem: str) -> Row:
        return self.rows.get(problem, (problem, -1))


@dataclass(eq=False)
class Arm:
    run: Run
    policy: str
    task: str
    budget: int | None
    key: str = ""
    qualifiers: dict[str, str] = field(default_factory=dict)
    """What tells it from its policy's other arms."""
    baseline: Arm | None = None
    """The arm that it is compared with."""
    outcomes: dict[Row, dict[int, Outcome]] = field(default_factory=dict)
    """By row, then by seed."""
    actions: Counter[str] = field(default_factory=Counter)

    @property
    def key_without_budget(self) -> str:
        return qualified(self.policy, {k: v for k, v in self.qualifiers.items() if k != "budget"})

    @cached_property
    def correct(self) -> dict[Row, float]:
        """How right it is on each graded row."""
        return self.per_problem(lambda outcome: outcome.correct)

    def costs(self, cost: Cost) -> dict[Row, float]:
        if cost != "flops":
            return self.per_problem(attrgetter(cost))
        return self.per_problem(self.run.flops)

    def clusters(self, rows: Iterable[Row]) -> Clusters:
        known = self.run.clusters
        return None if known is None else [known[digest] for digest, _ in rows]

    def per_problem(self, value: Callable[[Outcome], float | None]) -> dict[Row, float]:
        """Each problem's mean over the seeds that have a value."""
        means = {}
        for row, seeds in self.outcomes.items():
            values = [v for v in map(value, seeds.values()) if v is not None]
            if values:
                means[row] = sum(values) / len(values)
        return means

    def all_outcomes(self) -> list[Outcome]:
        return [outcome for seeds in self.outcomes.values() for outcome in seeds.values()]


def shared_rows(arms: Sequence[Arm]) -> list[Row]:
    """The graded rows that all have."""
    return [row for row in arms[0].correct if all(row in arm.correct for arm in arms[1:])]


def mean_on(rows: Sequence[Row], values: dict[Row, float]) -> float:
    return fmean(values[row] for row in rows)


def open_runs(folders: Iterable[str | os.PathLike[str]]) -> list[Run]:
    """A folder given twice counts once."""
    runs: dict[Path, Run] = {}
    for given in folders:
        folder = Path(given).expanduser()
        if not folder.exists():
            raise InputError(f"There is no folder {folder}. Give the --out folder of `demur run`.")
        runs.setdefault(folder.resolve(), Run(folder, read_manifest(folder)))
    return list(runs.values())


def read_arms(runs: Sequence[Run]) -> list[Arm]:
    """In the order that the runs name their policies and tasks, whichever finished first."""
    arms = [arm for run in runs for arm in sorted(_read(run), key=_sort_key)]
    for arm in arms:
        _name(arm, [other for other in arms if other.policy == arm.policy])
    return arms


def _read(run: Run) -> list[Arm]:
    arms: dict[tuple[str, str, int | None], Arm] = {}
    for t in read_trajectories(run.folder):
        trial = t.trial
        if trial is None:
            run.without_trial += 1
            continue
        key = (trial.policy, trial.task, trial.budget)
        if key not in arms:
            arms[key] = Arm(run, *key)
        arm = arms[key]
        seeds = arm.outcomes.setdefault(run.row_of(trial.problem), {})
        if trial.seed in seeds:
            run.repeats += 1
            continue
        seeds[trial.seed] = Outcome.of(t)
        arm.actions.update(decision.action for decision in t.decisions)
        run.signals.update(*(step.signals for step in t.steps))
        run.other_parameters |= dict.fromkeys(t.usage.other_models)
    if not arms:
        raise InputError(f"No problem has finished in {run.folder}. Wait for the run, or start it again.")
    return list(arms.values())


def _sort_key(arm: Arm) -> tuple[object, ...]:
    policies = [*arm.run.manifest.policies, arm.policy]
    tasks = [*arm.run.manifest.tasks, arm.task]
    return policies.index(arm.policy), arm.policy, tasks.index(arm.task), arm.task, not arm.budget, arm.budget


def _name(arm: Arm, same_policy: list[Arm]) -> None:
    """The policy as typed, followed by whatever tells the arm from that policy's others."""
    runs = {other.run for other in same_policy}
    if len(runs) > 1:
        if len({run.manifest.model for run in runs}) == len(runs):
            arm.qualifiers["model"] = arm.run.manifest.model
        else:
            arm.qualifiers["run"] = _run_name(arm.run, runs)
    if len({other.task for other in same_policy}) > 1:
        arm.qualifiers["task"] = arm.task
    if len({other.budget for other in same_policy}) > 1:
        arm.qualifiers["budget"] = str(arm.budget or "none")
    arm.key = qualified(arm.policy, arm.qualifiers)


def qualified(policy: str, qualifiers: dict[str, str]) -> str:
    listed = ", ".join(f"{name}={value}" for name, value in qualifiers.items())
    return f"{policy} [{listed}]" if listed else policy


def _run_name(run: Run, runs: set[Run]) -> str:
    distinct = len({other.folder.resolve().name for other in runs}) == len(runs)
    return run.folder.resolve().name if distinct else str(run.folder)
