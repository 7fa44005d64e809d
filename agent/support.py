"""Fitting a plan to what a backend can do, or refusing it before the first token."""

from __future__ import annotations

from dataclasses import replace

from demur.errors import InputError
from demur.policies.registry import load_policy
from demur.policies.whole_replies import WholeReplies
from demur.protocols import Backend, ModelInfo, Policy
from demur.scorers import check_support, find_scorers
from demur.settings import Plan

_STEPWISE = frozenset({"self-correct", "beam", "deepconf", "early-stop", "random-backtrack", "record"})
"""The built-in policies that act inside a reply."""


def suited(plan: Plan, backend: Backend) -> Plan:
    info = backend.info
    plan = _fallen_back(plan, info)
    if not info.continues:
        _check_whole_replies(plan, info)
    check_support(plan.scorers, backend)
    if not info.gives("logits") and any(scorer.name == "entropy" for scorer in plan.scorers):
        plan = _noted(plan, "Entropy is a lower bound here, from the top log-probs.")
    return plan


def _fallen_back(plan: Plan, info: ModelInfo) -> Plan:
    """Only the default policy gives way, and only in what the user left unsaid."""
    name, _, parameters = plan.policy_name.partition(":")
    if name != "self-correct" or info.gives("logits"):
        return plan
    if info.continues and info.gives("top-log-probs"):
        if "perturb" in parameters:
            return plan
        spec = f"{name}:{','.join(filter(None, [parameters, 'perturb=never']))}"
        note = "With no local copy of the model, steps are scored without perturbation. See --scoring-model."
        return _noted(_with(plan, load_policy(spec, plan.settings.effort), spec), note)
    if parameters.replace(" ", "") not in ("", "perturb=never"):
        return plan
    lack = "gives no log-probs" if info.continues else "writes only whole replies"
    note = f"This server {lack}, so Demur votes on replies and reflects, but takes back no step."
    return _noted(_with(plan, WholeReplies(plan.settings.effort), "whole-replies"), note)


def _with(plan: Plan, policy: Policy, name: str) -> Plan:
    """A calibration's fingerprint keeps the policy as asked for: with the backend, that fixes what runs."""
    scorers = find_scorers(plan.always | policy.signals)
    return replace(plan, policy=policy, policy_name=name, scorers=scorers)


def _noted(plan: Plan, note: str) -> Plan:
    return plan if note in plan.notes else replace(plan, notes=(*plan.notes, note))


def _check_whole_replies(plan: Plan, info: ModelInfo) -> None:
    if plan.policy_name.partition(":")[0] in _STEPWISE:
        raise InputError(
            f"The policy {plan.policy_name} works step by step, and the server of {info.model} cannot "
            "continue a prefix. Use self-correct with no parameters, greedy, majority, adaptive-majority, "
            "best-of-n or always-reflect."
        )
    if plan.settings.thinking is not None:
        raise InputError(
            "OpenAI's chat route has no common switch for thinking. Leave that setting out, and send the "
            "server's own field, as in --backend-option request.reasoning_effort=low."
        )
