"""From an agent's settings to a runtime and its plans. They are checked before the model loads."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from demur.backends import ModelOptions, open_backend
from demur.backends.other_models import WithOtherModels
from demur.core.backend import Backend
from demur.core.defaults import DEFAULT_MODEL
from demur.core.scorer import Signals
from demur.planning.planner import Planner
from demur.planning.spec import make_spec
from demur.risk.calibration import Calibration, Given, load_calibration
from demur.runtime.log import LogWriter
from demur.runtime.runtime import Runtime
from demur.scorers.registry import as_signals
from demur.utils.validation import checking


def open_runtime(
    model: str | os.PathLike[str] | None = None,
    *,
    backend: str | Backend = "auto",
    calibration: Given | None = None,
    scorers: Signals | None = None,
    log_dir: str | os.PathLike[str] | None = None,
    log_text: bool = True,
    preload: bool = False,
    **settings: Any,
) -> tuple[Runtime, Planner]:
    """The arguments are those of `Agent`."""
    given = load_calibration(calibration, model if isinstance(backend, str) else backend.info.model)
    for_model = take_model_options(settings)
    signals = None if scorers is None else as_signals(scorers)
    specify = partial(make_spec, scorers=signals, calibration=given, **settings)
    spec = specify()
    log = None if log_dir is None else LogWriter(log_dir, text=log_text)
    with checking("Bad setting"):
        options = ModelOptions(backend=backend if isinstance(backend, str) else "auto", **for_model)
    if isinstance(backend, str):
        if isinstance(given, Calibration):
            model, values = given.model_to_load(model, dict(options))
            options = options.model_copy(update=values)
        backend = open_backend(DEFAULT_MODEL if model is None else model, options)
    planner = Planner(spec, lambda effort: specify(effort=effort), backend)
    if preload:
        backend.start()
    return Runtime(WithOtherModels(backend), log), planner


def take_model_options(settings: dict[str, Any]) -> dict[str, Any]:
    """Remove the settings that say how to load the model, and return those of them that are set."""
    taken = {name: settings.pop(name, None) for name in ModelOptions.model_fields}
    return {name: value for name, value in taken.items() if value is not None}
