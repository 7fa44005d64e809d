"""The numbers that shape a trajectory."""

from __future__ import annotations

import datetime
import os
import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from demur.core.defaults import STRONGER_KEY

Effort = Literal["low", "medium", "high"]
IsoDate = Annotated[str, BeforeValidator(lambda day: datetime.date.fromisoformat(str(day)).isoformat())]

FIRST_RELEASE = {"thinking_version": 1, "rule_version": 1}
"""What the settings that were added since stand for, in a calibration or run folder that lacks them."""


def _without_secrets(model: object) -> object:
    """It is written into logs, run folders and calibrations."""
    name = os.fspath(model) if isinstance(model, os.PathLike) else model
    if isinstance(name, str) and re.search(r"://[^/#]*@|://[^#]*\?", name):
        raise ValueError(f"the URL may hold no password or query. Put the key in {STRONGER_KEY}")
    return name


ModelName = Annotated[str, Field(min_length=1), BeforeValidator(_without_secrets)]


class Settings(BaseModel):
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
    early_exit: bool = Field(default=False, exclude_if=lambda wanted: not wanted)
    escalate_to: ModelName | None = Field(default=None, exclude_if=lambda model: model is None)
    """These two are left out when unset, so that earlier calibrations and run folders still match."""
    thinking_version: Literal[1, 2] = 2
    """In version 1, `thinking` only sets the chat template's switch, and None leaves it alone."""
    rule_version: Literal[1, 2] = 2
    """Of the unfitted rule for risk."""
    date: IsoDate | None = None
    """The day that the chat template is told it is. None is today."""
