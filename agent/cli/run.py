"""`demur run`"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from demur.cli.failure import FAILED
from demur.cli.flags import (
    AnswerColumn,
    CalibrationName,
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


@dataclass
class SweepFlags:
    out: Annotated[Path | None, Option(help="The run folder. If the run is there already, it goes on.")] = (
        None
    )
    policy: Annotated[list[str] | None, Option(help="Repeat for several. Default: self-correct.")] = None
    task: Annotated[
        list[str] | None, Option(help="Repeat for several; NAME@all adds its variants. Default: general.")
    ] = None
    schema: SchemaName = None
    check: CheckNames = None
    system: SystemText = None
    grader: GraderName = None
    max_tokens: Annotated[list[int] | None, Option(help="A budget per problem. Repeat for several.")] = None
    seed: Annotated[list[int] | None, Option(help="Repeat for several. Default: 0.")] = None
    limit: Annotated[int | None, Option(help="Run only this many rows.")] = None
    skip: Annotated[int | None, Option(help="Leave out this many rows first.")] = None
    question_column: QuestionColumn = None
    answer_column: AnswerColumn = None
    id_column: IdColumn = None
    replay: ReplayFolder = None
    calibration: CalibrationName = None


@with_flags
def run(
    data: Annotated[str, typer.Argument(help="A file of problems, hf:NAME, or a TOML file for a sweep.")],
    flags: SweepFlags,
    model: ModelFlags,
    decoding: DecodingFlags,
    labels: LabelsFlag = False,
    workers: Annotated[int | None, Option(help="Copies of the model, run by Ray.", min=1)] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster to run on.")] = None,
) -> None:
    """Run an experiment: policies × tasks × budgets × seeds."""
    from demur.cli.progress import progress_bar, summary
    from demur.cli.terminal import complain, console, inert, note
    from demur.experiments.preview import preview
    from demur.experiments.runner import read_problems, run_sweep
    from demur.experiments.sweep import Sweep

    model.quieten()
    given = {
        name: value
        for name, value in {**vars(flags), "model": model.model}.items()
        if value not in (None, [])
    }
    sweep = Sweep.make(data, given | model.options() | decoding.settings())
    out = sweep.folder()
    arms = sweep.arms()
    if labels:
        from demur.calibration.task_from_rows import with_labels

        problems = read_problems(sweep, arms)
        arms = [with_labels(arm, problems) for arm in arms]
    preview(sweep, arms)
    where: dict[str, Any] = {}
    if workers or ray:
        from demur.experiments.cluster import Cluster

        where["make_solver"] = partial(
            Cluster, workers=workers, address=ray, gpus=sweep.options.device != "cpu"
        )
    with progress_bar(verbose=model.verbose) as update:
        tally = run_sweep(sweep, arms=arms, on_progress=update, **where)
    console().out(inert(f"{summary(tally)}. Next: demur report {out}"))
    for text in tally.notes:
        note(text)
    if tally.failed:
        complain(
            "Error" if tally.not_recorded else "Warning",
            f"{tally.failed} failed; the same command tries them again. {tally.first_error}",
        )
    if tally.not_recorded:
        raise typer.Exit(FAILED)
