"""Trajectories as the viewer's script reads them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from demur.core.field_votes import FieldVotes, fields_of, passed
from demur.core.trajectory import CHECK_FAULTS, Field, Step, Trajectory
from demur.reports import wording
from demur.reports.sample import Entry
from demur.reports.selection import Groups
from demur.reports.thoughts import thoughts
from demur.reports.votes import left_out, vote_of

_ALWAYS = ("id", "parent", "kept", "retracted", "dropped", "origin", "end", "answer", "replaces", "retries")
_IF_SET = ("preface", "forced", "reused", "refusal", "in_value", "way", "aside")


def viewer_data(entries: Sequence[Entry], seen: int, groups: Groups) -> dict[str, Any]:
    """An experiment's trajectories come problem by problem, and others newest first."""
    newest = sorted(entries, key=lambda entry: entry.t.created, reverse=True)
    arms = [arm.key for arm in groups] or sorted({entry.arm for entry in entries} - {""})
    steps = [step for entry in entries for step in entry.t.steps]
    signals = {name for step in steps for name in (*step.headline_signals, *step.token_signals)}
    return {
        "seen": seen,
        "arms": arms,
        "groups": {
            arm.key: {name: {"label": g.label, "unit": g.unit, "count": g.count} for name, g in own.items()}
            for arm, own in groups.items()
        },
        "signals": {
            name: {"meaning": wording.meaning(name), "riskier": wording.riskier(name)}
            for name in sorted({"risk", *signals})
        },
        "trajectories": [_trajectory(e) for e in sorted(newest, key=lambda entry: _sort_key(entry, arms))],
    }


def _sort_key(entry: Entry, arms: list[str]) -> tuple[int, str, int, int]:
    trial = entry.t.trial
    if trial is None:
        return 0, "", 0, 0
    return len(trial.problem), trial.problem, [*arms, ""].index(entry.arm), trial.seed


def _trajectory(entry: Entry) -> dict[str, Any]:
    t = entry.t
    reasons = wording.ANSWERS if t.status == "answered" else wording.ABSTENTIONS
    return {
        "id": t.id,
        "arm": entry.arm,
        "problem": entry.problem,
        "groups": entry.groups,
        "model": t.model,
        "created": t.created,
        "messages": t.messages,
        "status": t.status,
        "kind": entry.outcome.kind,
        "grade": entry.outcome.grade,
        "flip": entry.outcome.flip,
        "guess": t.best_guess,
        "reason": t.reason,
        "because": reasons.get(t.reason or ""),
        "error": t.error,
        "notes": t.notes,
        "failed_checks": t.failed_checks,
        "confidence": entry.outcome.confidence,
        "risk": _rounded(t.risk),
        "tip": t.tip,
        "vote": _vote(t),
        "fields": _compared_fields(t),
        "trial": {**vars(t.trial), "seed": str(t.trial.seed)} if t.trial else None,
        "usage": {**vars(t.usage), "total_tokens": t.usage.total_tokens},
        "steps": [_step(step, thought) for step, thought in zip(t.steps, thoughts(t), strict=True)],
        "decisions": [vars(d) for d in t.decisions if d.action != "continue" or d.reason],
    }


def _vote(t: Trajectory) -> dict[str, Any]:
    vote = vote_of(t)
    weight = vote.weight or (lambda tip: math.nan)
    candidates = [
        {
            "answer": candidate.answer,
            "weight": _rounded(candidate.weight),
            "voices": vote.voices.get(candidate.answer),
            "tips": [{"id": tip.id, "weight": _rounded(weight(tip))} for tip in candidate.tips],
        }
        for candidate in vote.candidates
    ]
    others = list(left_out(t, vote).items())
    return {"rule": vote.rule, "measure": vote.measure, "candidates": candidates, "left_out": others}


def _compared_fields(t: Trajectory) -> list[dict[str, Any]]:
    """The best guess's, each with how many of the replies that passed gave it that value."""
    if not t.typed or not t.messages or t.tip is None or not 0 <= t.tip < len(t.steps):
        return []
    tip = t.steps[t.tip]
    replies = {each.id: each for each in (tip, *passed(t))}
    votes = FieldVotes(t, list(replies.values()))
    compared = votes.compared(tip)
    return [
        {
            **_field(field),
            "doubtful": field.path in t.doubtful,
            "agree": [round(votes.share(field) * len(replies)), len(replies)] if field in compared else None,
        }
        for field in fields_of(t, tip).values()
    ]


def _field(field: Field) -> dict[str, Any]:
    return {**vars(field), "probability": _rounded(field.probability)}


def _step(step: Step, thought: bool) -> dict[str, Any]:
    """It has no "risk" if that was not measured. What is empty or false is mostly left out, to save room."""
    optional = {
        **{name: getattr(step, name) for name in _IF_SET},
        "thought": thought,
        "fault": None if step.fault_kind in CHECK_FAULTS and step.checks else step.fault,
        "checks": list(map(vars, step.checks)),
        "fields": list(map(_field, step.fields)),
    }
    data = {
        **{name: getattr(step, name) for name in _ALWAYS},
        **{name: value for name, value in optional.items() if value},
        "tokens": step.tokens or ([step.text] if step.text else []),
        "signals": {name: _rounded(v) for name, v in step.headline_signals.items()},
        "token_signals": {name: list(map(_rounded, values)) for name, values in step.token_signals.items()},
    }
    if step.yes is not None:
        data["yes"] = _rounded(step.yes)
    if step.risk_measured:
        data["risk"] = _rounded(step.risk)
    return data


def _rounded(value: float | None) -> float | None:
    return float(f"{value:.3g}") if value is not None and math.isfinite(value) else None
