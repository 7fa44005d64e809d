"""The settings of a solve, checked, and the task, policy and scorers that they name."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from demur.policies.registry import load_policy, policy_name
from demur.protocols import Policy, Scorer
from demur.risk import step_risk
from demur.scorers import find_scorers, refuse_offline
from demur.task import Task, load_task
from demur.trajectory import Step
from demur.validation import checking

Effort = Literal["low", "medium", "high"]


class Settings(BaseModel):
    """The numbers that shape a trajectory."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    effort: Effort = "medium"
    seed: int = 0
    temperature: float = Field(default=0.7, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    max_tokens: int = Field(2**16, ge=1)
    """All tokens generated for one problem."""
    max_branch_tokens: int = Field(default=1024, ge=1)
    """The tokens of one branch, its thinking aside."""
    thinking: bool | None = None
    thinking_budget: int = Field(default=2048, ge=1)


@dataclass(frozen=True)
class Plan:
    """Everything about a solve except the model and the question. Making one needs no model."""

    task: Task
    policy: Policy
    policy_name: str
    scorers: list[Scorer]
    always: frozenset[str]
    """Signals that the user asked for, which are computed whatever the policy wants."""
    settings: Settings
    notes: tuple[str, ...] = ()
    """Given with every result."""

    def risk(self, path: list[Step]) -> float:
        """The risk of a branch's last step."""
        return step_risk(path[-1].signals)

    @classmethod
    def make(
        cls,
        task: Task | str | os.PathLike[str] = "general",
        policy: Policy | str = "self-correct",
        scorers: Iterable[str] | None = None,
        **values: Any,
    ) -> Plan:
        """Check everything, and raise `InputError` at the first fault. A value of None is left unset."""
        with checking("Bad setting"):
            settings = Settings(**{name: value for name, value in values.items() if value is not None})
        loaded = load_policy(policy, settings.effort)
        asked = scorers.split(",") if isinstance(scorers, str) else scorers or ()
        always = frozenset(str(name).strip() for name in asked)
        found = find_scorers(always | frozenset(getattr(loaded, "signals", ())))
        refuse_offline(found)
        return cls(load_task(task), loaded, policy_name(policy), found, always, settings)

    def describe(self) -> dict[str, Any]:
        """The settings as the log stores them."""
        names = [scorer.name for scorer in self.scorers]
        return {"task": self.task.name, "policy": self.policy_name, "scorers": names, **dict(self.settings)}
