"""The calibration file, format 1, and the calibrations that ship with Demur."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, Protocol, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from demur.errors import InputError
from demur.risk.drift import Band
from demur.risk.fingerprint import Fingerprint, ModelPrint, short_hash
from demur.risk.models import Confidence, StepRisk, Stored
from demur.tasks.task import Task
from demur.utils.files import decode
from demur.utils.validation import checking

FORMAT = 1
SHIPPED = Path(__file__).parent / "shipped"
NONE: Literal["none"] = "none"
"""In place of a name: steer by the unfitted rule, even where a fitted one ships."""

UNCERTIFIED = "This calibration could not be certified, so no answer is withheld for low confidence."

_LARGEST = 20_000_000  # bytes; a probe of a hundred layers takes a fortieth of this


class Certificate(Stored):
    """With probability `level`, at most `max_error` of the answers that reach `threshold` are wrong."""

    threshold: float = Field(ge=0, le=1)
    max_error: float = Field(gt=0, lt=1)
    level: float = Field(gt=0, lt=1)
    rows: PositiveInt
    answered: PositiveInt
    wrong: NonNegativeInt

    def stated(self) -> dict[str, Any]:
        """As a result gives it."""
        coverage = self.answered / self.rows
        return {"max_error": self.max_error, "level": self.level, "coverage": coverage, "rows": self.rows}


class Calibration(Stored):
    format: Literal[1] = 1
    fingerprint: Fingerprint
    step_risk: StepRisk | None = None
    """None for the unfitted rule."""
    confidence: Confidence | None = None
    certificate: Certificate | None = None
    drift: dict[str, Band] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    """Given with every result."""
    from_rows: list[Literal["choices", "examples"]] = Field(default=[], exclude_if=lambda parts: not parts)
    """The parts of its task that came from the data. Empty, it is left out, so digests stay the same."""
    policy_parameters: dict[str, int | float | str] = Field(default={}, exclude_if=lambda fitted: not fitted)
    """Of the default policy, for those that the user leaves unset. They are left out in the same way."""
    policy_problems: list[str] = Field(default=[], exclude_if=lambda hashes: not hashes)
    """Hashes of the questions that those were chosen on, which can never be used to certify them."""

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        if self.confidence is None and (self.certificate or not (self.step_risk or self.policy_parameters)):
            raise ValueError("its model of confidence is missing")
        return self

    @cached_property
    def digest(self) -> str:
        return short_hash(self.model_dump_json())

    @property
    def wording(self) -> Task:
        """Its task without the Python code, which has to be given again."""
        return self.fingerprint.setup.task.task()

    def completed(self, task: Task) -> Task:
        """A task that is given again, with what calibrating added to it. An edit of its own still shows."""
        made = self.fingerprint.setup.task
        added = {}
        for part in self.from_rows:
            whole = getattr(made, part)
            if set(getattr(task, part) or ()) <= set(whole):
                added[part] = whole
        return replace(task, **added) if added else task

    def model_to_load(self, model: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The model and its options, with those left unset filled in."""
        made = self.fingerprint.model
        given = {name: value for name, value in options.items() if value not in (None, "auto")}
        supplied: dict[str, Any] = {}
        in_process = made.backend == "local" and "://" not in str(model)
        if made.precision == "int8" or in_process:
            supplied["dtype"] = made.precision
        if model is None and made.backend not in ("local", "vllm"):
            raise InputError(
                f"The calibration was made with {made.model} on the {made.backend} backend. Give that "
                "server's URL as the model."
            )
        if model is None:
            model, supplied = made.model, supplied | {"revision": made.revision, "backend": made.backend}
        return model, options | supplied | given


class _Holder(Protocol):
    @property
    def calibration(self) -> Calibration: ...


Given = Calibration | _Holder | str | os.PathLike[str]


def shipped_files() -> list[Path]:
    """The first release's come first. Any other is in a folder that is named for its model."""
    return [*sorted(SHIPPED.glob("*.json")), *sorted(SHIPPED.glob("*/*.json"))]


def shipped_names() -> list[str]:
    return sorted({file.stem for file in shipped_files()})


def load_calibration(given: Given | None, model: object = None) -> Calibration | Literal["none"] | None:
    """From a file or a shipped name. A name means the file for `model` if there is one, or else the first."""
    given = getattr(given, "calibration", given)  # what `calibrate` returns
    if given is None or isinstance(given, Calibration):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A calibration is a file or a name, not {type(given).__name__}. Give its path.")
    if given == NONE:
        return NONE
    named = [file for file in shipped_files() if file.stem == given]
    its_own = [file for file in named if file.parent.name == Path(str(model)).name]
    return _shipped((its_own or named)[0]) if named else _read(Path(given))


def shipped_step_risk(model: ModelPrint, rule_version: int) -> Calibration | None:
    """The shipped file that steers this model and gives no confidence, if there is one.

    One with policy parameters serves any precision. Runs of the first release go on without it.
    """
    for found in map(_shipped, shipped_files()):
        made = found.fingerprint.model
        if found.confidence or (found.policy_parameters and rule_version == 1):
            continue
        if found.policy_parameters:
            made = made.model_copy(update={"precision": model.precision})
        if not made.differences(model, signals=False):
            return found
    return None


def _read(path: Path) -> Calibration:
    remedy = "Give a file that `demur calibrate` wrote."
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the calibration {path}: {error.strerror}. Give a file that `demur calibrate` "
            f"wrote, or one of: {', '.join([*shipped_names(), NONE])}."
        ) from None
    if len(data) > _LARGEST:
        raise InputError(f"{path} is over the limit of 20 MB for a calibration. {remedy}")
    text = decode(data, path)
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a calibration: it is not JSON ({error}). {remedy}") from None
    version = record.get("format") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path} has format {version}; this release reads up to {FORMAT}. Upgrade Demur.")
    if version is None or "fingerprint" not in record:
        raise InputError(f"{path} is not a calibration: it has no format or fingerprint. {remedy}")
    with checking(f"{path} is damaged", remedy):
        return Calibration.model_validate(record)


_shipped = cache(_read)
