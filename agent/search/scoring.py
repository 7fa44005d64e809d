"""Giving new steps their signals and risk: the cheap signals first, then the costly ones that are wanted."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from statistics import fmean

from demur.core.faults import Fault
from demur.core.jobs import Job, Probe, Rounds, Study
from demur.core.noise import without_noise
from demur.core.policy import traits_of
from demur.core.scorer import PassScorer, PathScorer, Scorer, Studied, Trace, TraceScorer, signal_of
from demur.core.trajectory import Step, Trajectory, attempt_start, prompt_of
from demur.planning.plan import Plan
from demur.risk.features import RUNNING_FEATURES
from demur.scorers.registry import is_built_in
from demur.search.context import context_ids


def score(
    t: Trajectory, steps: list[Step], plan_of: Callable[[Step], Plan], wanted: Callable[[Step], bool]
) -> Rounds:
    if not steps:
        return
    plan = plan_of(steps[0])
    for step in steps:
        score_cheaply(t, step, plan_of(step), plan_of(step).scorers)
    optional = {
        signal if isinstance(signal, str) else signal.name for signal in traits_of(plan.policy).signals
    }
    optional -= set(map(signal_of, plan.always))
    asked = [
        (step, scorer)
        for step in filter(_scorable, steps)
        for scorer in plan_of(step).scorers
        if isinstance(scorer, PassScorer | TraceScorer)
        and (scorer.when == "step" or step.answer is not None)
        and (signal_of(scorer) not in optional or wanted(step))
    ]
    yield from probe(t, [(step, s) for step, s in asked if isinstance(s, PassScorer)])
    traces = [(_trace(t, step, plan_of(step), s), s) for step, s in asked if isinstance(s, TraceScorer)]
    yield from study(t, traces)
    for step, _ in asked:
        assess(t, step, plan_of(step))


def score_cheaply(t: Trajectory, step: Step, plan: Plan, scorers: Sequence[Scorer]) -> None:
    if not _scorable(step):
        step.risk = 1.0
        return
    step.signals = {name: _mean(values) for name, values in step.token_signals.items()}
    is_data = step.in_value or (t.typed and not plan.task.reasoning)
    for scorer in scorers:
        if isinstance(scorer, PathScorer):
            _read(t, step, scorer, faults=not is_data or _faults_data(scorer, step))
    assess(t, step, plan)


def _faults_data(scorer: PathScorer, step: Step) -> bool:
    """Data may repeat itself, or quote a false sum. But a string that goes round and round is a loop."""
    runs_on = step.in_value and not step.fields and not step.end
    return not is_built_in(scorer) or (runs_on and signal_of(scorer) == "loop")


def assess(t: Trajectory, step: Step, plan: Plan) -> None:
    """Give a step its risk, from the signals that it has so far."""
    step.risk = plan.risk(t.path(step.id))
    step.risk_measured = plan.measures(step)
    for name in step.token_signals:
        _note_if_undefined(t, name, [step.signals.get(name, 0.0)])


def _read(t: Trajectory, step: Step, scorer: PathScorer, *, faults: bool) -> None:
    asked = ["\n".join(m["content"] for m in t.messages)] if scorer.reads_question else []
    reading = scorer.compute(t.path(step.id), *asked)
    if all(map(math.isfinite, step.signals.values())):  # else it may only be passing another's on
        _note_if_undefined(t, scorer.name, reading.values.values())
    step.signals |= reading.values
    if faults and reading.fault and not step.fault:
        _mark(step, reading.fault, signal_of(scorer))
        step.correction = reading.correction


def _note_if_undefined(t: Trajectory, scorer: str, values: Iterable[float]) -> None:
    if not all(map(math.isfinite, values)):
        t.note(f"The scorer {scorer} gave a value that is not a number, so those steps have a risk of 1.")


def probe(t: Trajectory, asked: Sequence[tuple[Step, PassScorer]]) -> Rounds:
    jobs: list[Job] = []
    for step, scorer in asked:
        ids = without_noise(context_ids(t, step.id)) + tuple(step.token_ids[len(step.said_ids) :])
        jobs.append(Probe(t.id, ids, len(ids) - len(step.token_ids), scorer))
    for (step, scorer), probed in zip(asked, (yield jobs) if jobs else [], strict=True):
        store([step], Studied({signal_of(scorer): [probed.values]}))
        t.usage.scoring_tokens += probed.cost
        t.usage.reprefilled_tokens += probed.reprefilled


def study(t: Trajectory, asked: Sequence[tuple[Trace, TraceScorer]]) -> Rounds:
    """A scorer that needs only text runs here, so it works on any backend."""
    jobs: list[Job] = [Study(t.id, trace, scorer) for trace, scorer in asked if scorer.needs != "text"]
    outcomes = iter((yield jobs) if jobs else [])
    for trace, scorer in asked:
        found = scorer.compute(trace, None) if scorer.needs == "text" else next(outcomes)
        store(trace.scored, found)
        _note_if_undefined(t, scorer.name, chain(*found.steps.values()))
        t.usage.scoring_tokens += found.cost
        t.usage.reprefilled_tokens += found.reprefilled


def store(steps: Sequence[Step], found: Studied) -> None:
    for step in steps:
        step.memo.pop(RUNNING_FEATURES, None)
    for name, by_step in found.tokens.items():
        for step, values in zip(steps, by_step, strict=True):
            step.token_signals[name] = values
            step.signals[name] = _mean(values)
    for name, numbers in found.steps.items():
        for step, value in zip(steps, numbers, strict=True):
            step.signals[name] = value


def _mark(step: Step, found: str | Fault, scorer: str) -> None:
    fault = found if isinstance(found, Fault) else Fault(scorer, str(found))
    step.fault = fault.message
    step.fault_kind = fault.kind
    step.rewrite = fault.rewrite


def _scorable(step: Step) -> bool:
    return bool(step.token_ids) and step.end != "nan"


def _trace(t: Trajectory, step: Step, plan: Plan, scorer: TraceScorer) -> Trace:
    path = tuple(t.path(step.id))
    prompt = without_noise(prompt_of(t, path[0]))
    first = attempt_start(path) if scorer.whole else len(path) - 1
    return Trace(t.question, prompt, path, first, step.answer, bool(plan.task.labels))


def _mean(values: list[float]) -> float:
    return fmean(values) if all(map(math.isfinite, values)) else math.nan
