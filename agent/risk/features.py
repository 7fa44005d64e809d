"""The numbers that fitted models read. Fitting and solving call the same functions.

A name is `source:statistic`. What was not computed, or is not a number, is left out and counts as typical.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from demur.core.field_votes import FieldVotes, passed
from demur.core.memo import fold
from demur.core.risk_rule import trace_risk
from demur.core.trajectory import Step, Trajectory
from demur.core.voting import tally
from demur.policies.recall import Recall

Features = dict[str, float]

MSP = "layer-msp"
LABEL = "labels:probability"
PROBE = "layer-geometry:probe"
LAYER_FEATURE = re.compile(r"layer-(?P<group>[a-z]+)-(?P<feature>.+)-(?P<layer>\d+)")
RUNNING_FEATURES = "running features"
"""The key in a step's memo. Whoever gives the step more signals must drop it."""

_COUNTS = ("arithmetic", "loop", "grounding", "grounding-misfit")
_WORKING = re.compile(r"[\d+*/=×÷−]|^\s*-\s*$")


def step_features(path: Sequence[Step]) -> Features:
    """Of a branch's last step, and of the branch so far. Nothing after the step is used."""
    step = path[-1]
    found = _so_far(path) | _layer_means(step)
    found["length:step"] = len(step.token_ids)
    for name, series in step.token_signals.items():
        found |= {f"{name}:step-{key}": value for key, value in _Series().add(series).summary().items()}
    entropies = _on_working(step)
    if entropies:
        found["entropy:step-working"] = max(entropies)
    return _finite(found)


def verdict_features(t: Trajectory, tip: Step) -> Features:
    """Of a finished search whose best guess is at `tip`."""
    finished = t.finished or [tip]
    risks = {end.id: trace_risk(t.path(end.id)) for end in (*finished, tip)}
    votes = {candidate.answer: candidate.weight for candidate in tally(finished)}
    own = votes.pop(tip.answer or "", 0.0)
    doubts = [(1 - risks[end.id], end.answer == tip.answer) for end in finished]
    found = _so_far(t.path(tip.id)) | {
        "votes:share": own / len(finished),
        "votes:lead": own - max(votes.values(), default=0.0),
        "votes:lead-share": (own - max(votes.values(), default=0.0)) / len(finished),
        "votes:rivals": len(votes),
        "votes:branches": len(finished),
        "votes:alone": len(finished) == 1,
        "votes:first-agrees": finished[0].answer == tip.answer,
        "votes:weighed-share": sum(w for w, same in doubts if same) / (sum(w for w, _ in doubts) or 1),
        "risk:kept": risks[tip.id],
        "risk:first": risks[finished[0].id],
        "risk:mean": fmean(risks.values()),
        "risk:faults": sum(bool(step.fault) for step in t.steps),
        "length:generated": t.usage.generated_tokens,
    }
    return _finite(found | _field_features(t, tip) | _label_features(t, tip) | _recall_features(t))


def _recall_features(t: Trajectory) -> Features:
    recall = Recall.of(t)
    if recall is None:
        return {}
    probability = recall.probability
    found = {"recall:support": recall.support, "recall:unknown": recall.unknowns / len(recall.short_answers)}
    return found if probability is None else found | {"recall:probability": log_odds(probability)}


def _label_features(t: Trajectory, tip: Step) -> Features:
    rivals = dict(t.probabilities or {})
    if tip.answer not in rivals:
        return {}
    own = rivals.pop(tip.answer)
    runner_up = max(rivals.values())
    return {
        LABEL: log_odds(own),
        "labels:margin": log_odds(own / (own + runner_up)),
        "labels:entropy": -sum(p * math.log(p) for p in (own, *rivals.values()) if p),
    }


def _field_features(t: Trajectory, tip: Step) -> Features:
    """Of a typed reply. `fields:risk` is the trajectory's `risk`, which is not yet set during a solve."""
    if not t.typed:
        return {}
    votes = FieldVotes(t, [tip, *passed(t)])
    fields = votes.compared(tip)
    found: Features = {
        "fields:count": len(fields),
        "fields:null": sum(field.value == "null" for field in fields),
        "fields:absent": sum(field.absent for field in fields),
        "fields:doubtful": len(votes.doubtful(tip)),
        "fields:least-share": min(map(votes.share, fields), default=1.0),
    }
    risk = votes.risk(tip)
    if risk is not None:
        found["fields:risk"] = log_odds(risk)
    probabilities = [field.probability for field in fields if field.probability is not None]
    if probabilities:
        found["fields:least-probability"] = log_odds(min(probabilities))
    return found


def layer_features(t: Trajectory) -> Features:
    """The geometry where a label is decided, which every branch shares, and the log-odds of the MSP."""
    signals = next((step.signals for step in t.steps if MSP in step.signals), {})
    found = {name: value for name, value in signals.items() if LAYER_FEATURE.fullmatch(name)}
    return _finite(found | {MSP: log_odds(signals[MSP])}) if found else {}


def log_odds(p: float) -> float:
    p = min(max(p, 1e-7), 1 - 1e-7)
    return math.log(p / (1 - p))


class _Series(NamedTuple):
    n: int = 0
    total: float = 0.0
    most: float = -math.inf
    least: float = math.inf

    def add(self, values: Sequence[float]) -> _Series:
        if not all(map(math.isfinite, values)):
            return self._replace(total=math.nan)
        total = math.fsum([self.total, *values])
        return _Series(self.n + len(values), total, max([self.most, *values]), min([self.least, *values]))

    def summary(self) -> Features:
        if not self.n or math.isnan(self.total):
            return {}
        return {"mean": self.total / self.n, "max": self.most, "min": self.least, "sum": self.total}


class _Attempt(NamedTuple):
    """Running totals over a branch's last attempt."""

    steps: int = 0
    tokens: int = 0
    prefaced: bool = False
    series: Mapping[str, _Series] = {}
    counts: Mapping[str, float] = {}
    working: tuple[float, ...] = ()
    """The highest entropy at a digit or operator, if there is one."""

    def add(self, step: Step) -> _Attempt:
        before = _Attempt() if step.origin == "reflect" else self
        opens_prefaced = not before.steps and bool(step.preface) and step.origin == "continue"
        grown = {
            name: before.series.get(name, _Series()).add(new) for name, new in step.token_signals.items()
        }
        working = [*before.working, *_on_working(step)]
        return _Attempt(
            steps=before.steps + 1,
            tokens=before.tokens + len(step.token_ids),
            prefaced=before.prefaced or opens_prefaced,
            series={**before.series, **grown},
            counts={name: before.counts.get(name, 0.0) + step.signals.get(name, 0.0) for name in _COUNTS},
            working=(max(working),) if working else (),
        )


def _so_far(path: Sequence[Step]) -> Features:
    step = path[-1]
    attempt = fold(path[:-1], RUNNING_FEATURES, _Attempt(), _Attempt.add).add(step)
    found: Features = {"length:tokens": attempt.tokens, "length:steps": attempt.steps}
    found["length:prefaced"] = attempt.prefaced
    for name, series in attempt.series.items():
        found |= {f"{name}:{key}": value for key, value in series.summary().items()}
    for name, value in step.signals.items():
        if name in _COUNTS:
            found[f"{name}:sum"] = attempt.counts[name]
        summed = name in ("arithmetic", "loop") or name in step.token_signals
        if not (summed or LAYER_FEATURE.fullmatch(name)):
            found[f"{name}:last"] = log_odds(value) if name == MSP else value
    if attempt.working:
        found["entropy:working"] = attempt.working[0]
    return found


def _on_working(step: Step) -> list[float]:
    """Entropies at digits and operators, where doubt is not a free choice between wordings."""
    entropies = zip(step.tokens, step.token_signals.get("entropy", ()), strict=False)
    return [value for token, value in entropies if _WORKING.search(token)]


def _layer_means(step: Step) -> Features:
    """Each layer feature over depth: hundreds of columns would swamp a model of steps."""
    layers: dict[str, list[float]] = {}
    for name, value in step.signals.items():
        match = LAYER_FEATURE.fullmatch(name)
        if match:
            layers.setdefault(f"layer-geometry:{match['group']}-{match['feature']}", []).append(value)
    return {name: sum(values) / len(values) for name, values in layers.items()}


def _finite(found: Features) -> Features:
    return {name: float(value) for name, value in found.items() if math.isfinite(value)}
