"""Fitting step risk on plain rollouts: from the branch so far, will the trace end in a wrong answer?"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from demur.calibration.regression import Array, Labels, Table, best_penalty, fit, predict, rounded
from demur.calibration.splits import check_classes, question_hash
from demur.calibration.worth import Worth, auroc, costs_of, worths
from demur.core.risk_rule import is_faulty, perturbation_scale, rule_log_odds
from demur.core.trajectory import Step, Trajectory
from demur.errors import InputError
from demur.risk.features import step_features
from demur.risk.models import StepRisk

Same = Callable[[str, str], bool]

_PENALTIES = (1.0, 0.2, 0.04, 0.008)
_KNOTS = 41


@dataclass(frozen=True)
class StepFigures:
    """Out of fold, over steps without a hard fault. Each trace weighs the same."""

    labelled: bool
    """Otherwise a trace's error is the share of the problem's other traces that disagree with it."""
    problems: int
    traces: int
    auroc: float | None
    unfitted_auroc: float | None
    signals: list[Worth]


@dataclass(frozen=True)
class _Trace:
    problem: str
    path: list[Step]
    error: float


def fit_step_risk(trajectories: Sequence[Trajectory], same: Same) -> tuple[StepRisk, StepFigures]:
    """A ridge, which drops no signal: each keeps a say in the risk."""
    problems: dict[str, list[Trajectory]] = {}
    for t in trajectories:
        problems.setdefault(question_hash(t.question), []).append(t)
    labelled = any(t.trial and t.trial.correct is not None for t in trajectories)
    traces = [trace for key in sorted(problems) for trace in _traces(key, problems[key], same, labelled)]
    rows = [
        (trace, trace.path[: end + 1])
        for trace in traces
        for end, step in enumerate(trace.path)
        if step.signals and not is_faulty(step)
    ]
    if not rows:
        raise InputError(
            "No plain trace has signals and an answer to compare. Give the problems as DATA, with a --task "
            "that asks for a short answer; --replay reuses a run's rollouts."
        )
    sound = {id(trace): trace for trace, _ in rows}.values()
    wrong = sum(trace.error > 0.5 for trace in sound)
    check_classes(len(sound) - wrong, wrong, "traces" if labelled else "traces, going by agreement")
    weights = np.array([1 / len(trace.path) for trace, _ in rows])
    labels = Labels.of([trace.error for trace, _ in rows], [trace.problem for trace, _ in rows], weights)
    table = Table.of([step_features(path) for _, path in rows])
    penalty, held_out = best_penalty(table.z, labels, _PENALTIES, l1=0)
    fitted = fit(table.z, labels, penalty, l1=0)
    scale = perturbation_scale(trajectories[0].model, trajectories[0].settings.get("rule_version", 1))
    rule = np.array([rule_log_odds(path[-1].signals, scale) for _, path in rows])
    greedy = np.array([not (path[-1].temperature or path[0].preface) for _, path in rows])
    sample = greedy if greedy.any() else ~greedy  # the thresholds act on the greedy trace
    knots = _knots(predict(fitted, table.z)[sample], rule[sample])
    costs = costs_of(trajectories, [trace.path for trace in traces])
    figures = StepFigures(
        labelled,
        len({trace.problem for trace in traces}),
        len(traces),
        auroc(labels, held_out),
        auroc(labels, rule),
        worths(table, labels, penalty, 0, held_out, costs),
    )
    return StepRisk(model=table.linear(fitted), knots=knots, problems=sorted(problems)), figures


def _traces(problem: str, trajectories: list[Trajectory], same: Same, labelled: bool) -> Iterable[_Trace]:
    """A problem's finished traces that nothing steered. A draw that several policies share counts once."""
    draws: dict[object, tuple[list[Step], bool]] = {}
    for t in sorted(trajectories, key=lambda t: (len(t.settings.get("scorers", ())), repr(t.trial))):
        for tip in t.finished:
            path = t.path(tip.id)
            if all(step.origin == "continue" for step in path):
                draw = tuple((step.text, step.temperature and step.seed) for step in path)
                draws[draw] = path, bool(t.trial and tip.id in t.trial.right_tips)
    if labelled:
        return [_Trace(problem, path, float(not right)) for path, right in draws.values()]
    paths = [path for path, _ in draws.values()]
    if len(paths) < 2 or all(path[-1].answer is None for path in paths):
        return []

    def differ(a: str | None, b: str | None) -> bool:
        return a is None or b is None or not (a == b or same(a, b))

    return [
        _Trace(problem, path, fmean(differ(path[-1].answer, p[-1].answer) for p in paths if p is not path))
        for path in paths
    ]


def _knots(fitted: Array, rule: Array) -> list[tuple[float, float]]:
    """The slight tilt keeps the model's ranking where the rule has ties."""
    levels = np.linspace(0.005, 0.995, _KNOTS)
    xs = np.quantile(fitted, levels)
    ys = np.quantile(rule, levels) + 0.01 * (levels - 0.5)
    return list({rounded(x): rounded(y) for x, y in zip(xs, ys, strict=True)}.items())
