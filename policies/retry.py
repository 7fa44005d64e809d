"""A baseline for checks: after each reply that fails, sample another with it and the messages in view."""

from __future__ import annotations

from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Continue
from demur.core.trajectory import Step
from demur.policies.common import STRICT
from demur.policies.resample import Resample


@dataclass(frozen=True, config=STRICT)
class Retry(Resample):
    def start_again(self, failed: Step) -> Continue:
        return Continue(ROOT, reason="the reply failed", retry=failed.id if failed.end == "stop" else None)
