"""`demur calibrate`"""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from demur.cli.flags import (
    AnswerColumn,
    CheckNames,
    DecodingFlags,
    GraderName,
    IdColumn,
    LabelsFlag,
    ModelFlags,
    QuestionColumn,
    ReplayFolder,
    SchemaName,
    SystemText,
    with_flags,
)


def _certificate(text: str, **more: Any) -> Any:
    return Option(help=text, rich_help_panel="Certificate", **more)


@dataclass
class CalibrateFlags:
    max_error: Annotated[float | None, _certificate("The error rate among answers to certify, as 0.1.")] = (
        None
    )
    coverage: Annotated[
        float | None, _certificate("Answer this share, and bound its error. With --max-error, the fallback.")
    ] = None
    level: Annotated[float, _certificate("The chance that the bound holds.")] = 0.95
    fit_rows: Annotated[str | None, _certificate("Rows to fit on. Default: half.", metavar="1-400")] = None
    certify_rows: Annotated[str | None, _certificate("Rows to certify on.", metavar="401-800")] = None
    fit: Annotated[
        Literal["step-risk", "policy", "confidence", "both"] | None,
        Option(help="What to fit. Default: all that the data allows and the policy uses."),
    ] = None
    samples: Annotated[int, Option(help="Sampled traces a problem, for step risk.")] = 4
    task: Annotated[str | None, Option(help="general (the default), math, choice, or a TOML file.")] = None
    labels: LabelsFlag = False
    examples: Annotated[
        int, Option(metavar="N", help="Show the model N of the rows as examples. Nothing is fitted on them.")
    ] = 0
    schema: SchemaName = None
    check: CheckNames = None
    system: SystemText = None
    grader: GraderName = None
    policy: Annotated[str | None, Option(help="The policy to freeze. Default: self-correct.")] = None
    calibration: Annotated[str | None, Option(help="Keep this one's step risk and settings.")] = None
    max_tokens: Annotated[int | None, Option(help="The cap on all tokens generated for one problem.")] = None
    seed: Annotated[int | None, Option(help="Fixes the sampled branches. Default: 0.")] = None
    limit: Annotated[int | None, Option(help="Use only this many rows.")] = None
    skip: Annotated[int | None, Option(help="Leave out this many rows first.")] = None
    question_column: QuestionColumn = None
    answer_column: AnswerColumn = None
    id_column: IdColumn = None
    runs: Annotated[Path | None, Option(help="Where the model's runs are kept. Default: FILE.runs.")] = None
    replay: ReplayFolder = None


@with_flags
def calibrate(
    data: Annotated[str, typer.Argument(help="A file of problems, hf:NAME, or a run folder.")],
    out: Annotated[Path, Option(metavar="FILE", help="The calibration to write.")],
    flags: CalibrateFlags,
    model: ModelFlags,
    decoding: DecodingFlags,
    as_json: Annotated[bool, Option("--json", help="Print the figures as one JSON object.")] = False,
) -> None:
    """Fit step risk and confidence, and certify when to abstain."""
    from demur.calibration import procedure
    from demur.cli.calibration_tables import print_calibrated
    from demur.cli.progress import progress_bar
    from demur.cli.terminal import note, print_json
    from demur.experiments.runner import Tally

    model.quieten()
    bars: dict[str, Any] = {}

    def on_progress(stage: str, tally: Tally) -> None:
        if stage not in bars:
            stack.close()
            note(f"{stage}: {tally.total:,} problems")
            bars[stage] = stack.enter_context(progress_bar(verbose=model.verbose and not bars))
        bars[stage](tally)

    settings = {**vars(flags), "model": model.model, **model.options(), **decoding.settings()}
    settings["check"] = flags.check or None
    with ExitStack() as stack:
        result = procedure.calibrate(data, out, on_progress=on_progress, **settings)
    if as_json:
        print_json(result.as_dict())
    else:
        print_calibrated(result)
    note(f"Wrote {out}. Use it with --calibration {out}")
