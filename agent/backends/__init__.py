"""Backends run the model. Each is imported only when it is chosen."""

from __future__ import annotations

import os
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from demur.errors import InputError
from demur.protocols import Backend

Dtype = Literal["auto", "float32", "bfloat16", "float16", "int8"]


class ModelOptions(BaseModel):
    """How to load and run a model. `dtype` is the precision of its matrix products."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    device: str = "auto"
    dtype: Dtype = "auto"
    revision: str | None = None
    cache_bytes: int | None = Field(default=None, ge=1)
    trust_remote_code: bool = False
    backend: str = "auto"
    served_model: str | None = None
    scoring_model: str | None = None
    backend_options: dict[str, Any] = {}

    @field_validator("device", "dtype", mode="before")
    @classmethod
    def _by_name(cls, value: object) -> str:
        return "auto" if value is None else str(value).removeprefix("torch.")


def open_backend(model: str | os.PathLike[str], options: ModelOptions) -> Backend:
    if options.backend not in ("auto", "local"):
        raise InputError(f"Unknown backend {options.backend!r}. The only one is 'local'.")
    if not isinstance(model, str | os.PathLike):
        raise InputError("The model must be a hub name or a folder. For a loaded one, use from_transformers.")
    from demur.backends.local import load

    return load(os.fspath(model), options)
