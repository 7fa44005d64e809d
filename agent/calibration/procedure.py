"""Fit step risk, freeze the policy, fit confidence, and certify a threshold on rows that none of that saw."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from demur.calibration.certify import certify, delta_of, fewest_answered, likely_answered
from demur.calibration.figures import Calibrated, measure
from demur.calibration.from_folder import FromFolder
from demur.calibration.from_problems import FromProblems
from demur.calibration.parameters import Candidate, fit_parameters
from demur.calibration.splits import FEWEST_PROBLEMS, divide, question_hash, row_range, without_examples
from demur.calibration.steering import Steering
from demur.calibration.steps import fit_step_risk
from demur.calibration.verdicts import as_split, confidences_of, fit_confidence
from demur.core.events import Result
from demur.datasets import Problem
from demur.errors import InputError
from demur.experiments.folder import RunFolder
from demur.experiments.runner import Tally
from demur.reports.outputs import check_output
from demur.risk.calibration import UNCERTIFIED, Calibration
from demur.risk.drift import bands
from demur.utils.validation import checking

Fit = Literal["step-risk", "policy", "confidence", "both"]


class _Targets(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    max_error: float | None = Field(gt=0, lt=1)
    coverage: float | None = Field(gt=0, le=1)
    level: float = Field(ge=0.5, lt=1)
    fit: Fit | None
    samples: int = Field(ge=0, le=64)
    examples: int = Field(ge=0)

    @property
    def certifying(self) -> bool:
        return bool(self.max_error or self.coverage)


def calibrate(
    data: str | os.PathLike[str] | Iterable[Problem],
    out: str | os.PathLike[str] | None = None,
    *,
    max_error: float | None = None,
    coverage: float | None = None,
    level: float = 0.95,
    fit: Fit | None = None,
    fit_rows: str | None = None,
    certify_rows: str | None = None,
    samples: int = 4,
    labels: bool = False,
    examples: int = 0,
    grader: Callable[[Any, Result], bool] | str | None = None,
    runs: str | os.PathLike[str] | None = None,
    on_progress: Callable[[str, Tally], None] = lambda stage, tally: None,
    **settings: Any,
) -> Calibrated:
    """Fit step risk and confidence to a model and task, and certify when to abstain.

    Args:
        data: A file of problems, `hf:NAME`, problems from `load_problems`, or a run folder. A run folder
            needs no model.
        out: The calibration file to write. With None, nothing is written.
        max_error: The error rate among answers to certify, such as 0.1.
        coverage: The share of questions to answer; their error rate is then bounded. With `max_error`, it
            is the fallback.
        level: The probability that the bound holds.
        fit: "step-risk", "policy" for the default policy's parameters, "confidence", or "both" for all three.
            By default, all that the data allows and the policy uses.
        fit_rows: The rows to fit on, such as "1-400". By default half of them, or all if nothing is
            certified.
        certify_rows: The rows to certify on, such as "401-800". A row can serve for one try only.
        samples: Sampled traces for each problem, for fitting step risk.
        labels: The rows' answers are labels: take the task's choices from them.
        examples: How many of the rows to show the model as examples of its labels. They are then neither
            fitted nor certified on.
        grader: `grader(row, result)`, or its `file.py:name`. It says whether a reply is right, in place of a
            column of answers.
        runs: The folder for the model's runs, from which the same call resumes. By default `out` + ".runs".
        on_progress: Called with the stage's name and its counts so far, as problems end.
        **settings: Those of `Agent` and `demur run`, such as `model`, `task`, `policy` and `answer_column`.
            `output` and `checks` are as for `Agent.solve`, or are named as for `--schema` and `--check`.

    Returns:
        The calibration and its figures: `summary` in words, `certificate` (None if nothing was certified)
        and `as_dict()`. Give it, or the file, as `Agent(calibration=)`.

    Raises:
        InputError: If a setting is bad, or the rows named to certify on are too few for `max_error` and
            there is no `coverage` to fall back on. Both are found before the model loads.

    Example:
        >>> import demur
        >>> made = demur.calibrate("sums.jsonl", "mine.json", task="math", max_error=0.1)  # doctest: +SKIP
        >>> print(made.summary)  # doctest: +SKIP
        >>> agent = demur.Agent(calibration=made)  # doctest: +SKIP
    """
    with checking("Bad setting", "Shares are between 0 and 1: write 0.1 for 10%."):
        targets = _Targets(
            max_error=max_error, coverage=coverage, level=level, fit=fit, samples=samples, examples=examples
        )
    to_fit = row_range(fit_rows, "--fit-rows")
    to_certify = row_range(certify_rows, "--certify-rows")
    settings = {name: value for name, value in (settings | {"grader": grader}).items() if value is not None}
    file = None if out is None else Path(out).expanduser()
    if file:
        _check_output(file, data)
    with ExitStack() as stack:
        source: FromFolder | FromProblems
        if isinstance(data, str | os.PathLike) and os.path.isdir(os.path.expanduser(data)):  # noqa: PTH111, PTH112
            if labels or examples:
                raise InputError(
                    f"{data} is calibrated with the prompt that it ran with. For --labels or --examples, "
                    "give the problems as DATA."
                )
            source = FromFolder(Path(data).expanduser(), settings)
        else:
            home = runs or (file and f"{file}.runs") or stack.enter_context(tempfile.TemporaryDirectory())
            source = FromProblems(
                data, Path(home).expanduser(), settings, targets.samples, on_progress, labels
            )
            stack.enter_context(closing(source))
        result = _calibrate(source, targets, to_fit, to_certify)
    if file:
        try:
            RunFolder.replace(file, [result.calibration.model_dump_json(indent=1).encode(), b"\n"])
        except OSError as error:
            raise InputError(f"Cannot write {file}: {error.strerror}. Give another --out.") from None
    return result


def _calibrate(
    source: FromFolder | FromProblems, targets: _Targets, fit_rows: range | None, certify_rows: range | None
) -> Calibrated:
    fit = _what_to_fit(source, targets)
    refit = fit in ("step-risk", "both")
    halved = not (fit_rows or certify_rows)
    too_few = _too_few_to_halve(source, targets) if halved else None
    if too_few:
        warnings.warn(f"{too_few} All the rows go to fitting confidence instead.", stacklevel=3)
        targets = targets.model_copy(update={"max_error": None})
    split = partial(divide, source.rows, fit_rows, certify_rows, certifying=targets.certifying)
    with warnings.catch_warnings(action="ignore"):  # a bad split is refused before a model loads
        first, most = split(seen=())
    enough = _check_enough_rows(len(most), targets, halved=halved)
    if isinstance(source, FromProblems):
        if targets.examples:
            source.add_examples(without_examples(source.rows, first, source.shown), targets.examples)
            _check_rows_left(without_examples(source.rows, first, source.shown))
        source.check_room()
    steering = source.prepare(refit=refit)
    first, second = (without_examples(source.rows, ids, source.shown) for ids in split(seen=steering.seen))
    _check_rows_left(first)
    if enough:  # examples, and the rows that a kept step risk was fitted on, have now left the second split
        _check_enough_rows(len(second), targets, halved=False)
    step_figures = None
    if refit:
        step_risk, step_figures = fit_step_risk(source.rollouts(first), source.same)
        steering = Steering(step_risk)
    steering, candidates = _fit_policy(source, first, steering, fit)
    fingerprint = source.fingerprint
    steered = partial(Calibration, fingerprint=fingerprint, from_rows=source.from_rows, **vars(steering))
    if fit in ("step-risk", "policy"):
        return Calibrated(steered(), step_figures, candidates=candidates)

    fitting = source.solved(first, steering, "Fitting rows")
    task = fingerprint.setup.task
    fitted = fit_confidence(fitting, labels_only=bool(task.choices) and not task.reasoning)
    held_out = source.solved(second, steering, "Second split") if second else []
    confidences = confidences_of(held_out, fitted.model)
    certificate = None
    shortfall = None
    if targets.certifying and held_out:
        splits = as_split(fitting, fitted.confidences), as_split(held_out, confidences)
        certificate, shortfall = certify(*splits, targets.max_error, targets.coverage, targets.level)
    calibration = steered(
        confidence=fitted.model,
        certificate=certificate,
        drift=bands(fitting),
        notes=[UNCERTIFIED] if (targets.certifying or too_few) and not certificate else [],
    )
    return Calibrated(
        calibration,
        step_figures,
        measure(fitting, fitted.confidences),
        measure(held_out, confidences),
        fitted.signals,
        fitted.probe.coefficients if fitted.probe else None,
        shortfall,
        too_few,
        candidates,
    )


def _fit_policy(
    source: FromFolder | FromProblems, ids: list[str], steering: Steering, fit: Fit
) -> tuple[Steering, list[Candidate]]:
    if fit in ("policy", "both") and isinstance(source, FromProblems) and source.has_parameters:
        attempt = partial(source.tried, ids, steering.step_risk)
        parameters, candidates = fit_parameters(attempt, source.given_parameters)
        if candidates:
            problems = sorted(question_hash(row.question) for row in source.rows if row.id in ids)
            return Steering(steering.step_risk, parameters, problems), candidates
    if fit == "policy":
        raise InputError(
            "No parameters could be fitted. It takes the problems as DATA, replies with a short answer, and "
            "self-correct at medium or high effort on a model that can write what a replay lacks."
        )
    return steering, []


def _too_few_to_halve(source: FromFolder | FromProblems, targets: _Targets) -> str | None:
    """Why no rows should be set aside, if the only certificate that is asked for could not pass on half."""
    if targets.coverage or not targets.max_error:
        return None
    with warnings.catch_warnings(action="ignore"):
        usable, _ = divide(source.rows, None, None, certifying=False, seen=())
    return _too_few(len(usable) // 2, targets, halved=True)


def _check_enough_rows(rows: int, targets: _Targets, *, halved: bool) -> bool:
    """Refuse a `max_error` that these many rows cannot reach. If `coverage` can still be tried, only warn."""
    said = _too_few(rows, targets, halved=halved)
    if said and not targets.coverage:
        raise InputError(f"{said} Add rows, raise --max-error, or bound the error with --coverage instead.")
    if said:
        warnings.warn(f"{said} Only --coverage can be certified.", stacklevel=4)
    return not said


def _too_few(rows: int, targets: _Targets, *, halved: bool) -> str | None:
    if targets.max_error is None:
        return None
    delta = delta_of(targets.level, targets.max_error, targets.coverage)
    fewest = fewest_answered(targets.max_error, delta)
    if rows >= fewest:
        return None
    rate = targets.max_error / 2
    likely = likely_answered(targets.max_error, rate, delta)
    said = (
        f"Too few rows to certify {targets.max_error:.1%}: there are {rows} to certify on. It takes "
        f"{fewest:,} answered with no error, or about {likely:,} if {rate:.1%} are wrong."
    )
    if halved:
        least = max(2 * fewest, 2 * FEWEST_PROBLEMS - 1)
        said += f" Half of the rows are used for fitting, so give at least {least:,}."
    return said


def _check_rows_left(ids: list[str]) -> None:
    if len(ids) < FEWEST_PROBLEMS:
        raise InputError(
            f"The examples leave {len(ids)} rows to fit on, and it takes at least {FEWEST_PROBLEMS}. Use "
            "fewer examples, or add rows."
        )


def _what_to_fit(source: FromFolder | FromProblems, targets: _Targets) -> Fit:
    labelled = any(row.labelled for row in source.rows)
    if not labelled and (targets.certifying or targets.fit in ("policy", "confidence", "both")):
        raise InputError(
            "Confidence, a certificate and the policy's parameters need answers, and these rows have none. "
            "Add them (--answer-column names the column), give a --grader, or fit step risk alone."
        )
    if not labelled and targets.samples < 2:
        raise InputError("With no answers, step risk is fitted on agreement. Give --samples 2 or more.")
    if targets.fit in ("step-risk", "policy") and targets.certifying:
        raise InputError(
            f"A certificate needs confidence. Leave out --fit {targets.fit}, or certify nothing."
        )
    if targets.fit == "both" and isinstance(source, FromFolder):
        raise InputError(
            "A new step risk makes a policy other than the one that ran. Give the problems as DATA, with "
            "--replay for this folder, or leave out --fit both."
        )
    if targets.fit:
        return targets.fit
    if not labelled:
        return "step-risk"
    return "both" if source.wants_step_risk else "confidence"


def _check_output(file: Path, data: object) -> None:
    check_output(file)
    if isinstance(data, str | os.PathLike) and file.resolve() == Path(data).expanduser().resolve():
        raise InputError(f"Will not write {file} over the problems. Give another --out.")
    if not os.access(file.parent, os.W_OK):
        raise InputError(f"Cannot write to the folder {file.parent}. Give another --out.")
