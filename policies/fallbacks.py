"""What the default policy becomes on a backend that lacks logits or gradients."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from demur.core.backend import ModelInfo
from demur.core.policy import Fallback, Policy


def on_a_server(policy: Any, name: str, info: ModelInfo, whole_replies: Policy) -> Fallback | None:
    """It gives way only in what the user left unsaid."""
    base, _, parameters = name.partition(":")
    if info.gives("logits"):
        cannot_trace = "adversarial-trace" in policy.signals and not (
            info.gives("weights") and info.gives("gradients")
        )
        if not cannot_trace or "perturb" in parameters:
            return None
        note = "This backend gives no gradients of a whole trace, so steps are scored without perturbation."
        return Fallback(replace(policy, perturb="never"), name, note)
    if info.continues and info.gives("top-log-probs"):
        if "perturb" in parameters:
            return None
        renamed = f"{base}:{','.join(filter(None, [parameters, 'perturb=never']))}"
        note = "With no local copy of the model, steps are scored without perturbation. See --scoring-model."
        return Fallback(replace(policy, perturb="never"), renamed, note)
    said = set(re.split("[,:]", parameters.replace(" ", "")))
    if any(item not in ("", "perturb=never") and not item.startswith("version=") for item in said):
        return None
    lack = "gives no log-probs" if info.continues else "writes only whole replies"
    note = f"This server {lack}, so Demur votes on replies and reflects, but takes back no step."
    return Fallback(whole_replies, "whole-replies", note)
