"""`demur score`"""

from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from demur.cli.failure import BAD_INPUT, FAILED
from demur.cli.flags import AgentFlags, DecodingFlags, ModelFlags, with_flags
from demur.core.defaults import SCORE_SIGNALS
from demur.errors import DemurError, InputError

if TYPE_CHECKING:
    from demur.core.events import Scores
    from demur.datasets.reasoning import Reasoning

_SIGNALS = ",".join(SCORE_SIGNALS)
_STEP_FIELDS = ("text", "token_ids", "tokens", "signals", "token_signals", "risk", "risk_measured", "fault")


def _column(text: str) -> Any:
    return Option(help=text, rich_help_panel="Columns", show_default=False)


@dataclass
class ColumnFlags:
    question_column: Annotated[str | None, _column("The question, if its column has an unusual name.")] = None
    response_column: Annotated[str | None, _column("Text, for Demur to split into steps.")] = None
    steps_column: Annotated[str | None, _column("A list of steps, or one to a line.")] = None
    answer_column: Annotated[
        str | None, _column("The answer that the reasoning reaches. Default: found in its text.")
    ] = None
    id_column: Annotated[str | None, _column("The row's id, if its column has an unusual name.")] = None


@with_flags
def score(
    file: Annotated[str, typer.Argument(help="Rows of question and steps or response; - for JSON on stdin.")],
    columns: ColumnFlags,
    model: ModelFlags,
    signals: Annotated[str, Option(help="Names or file.py:Name, with commas between.")] = _SIGNALS,
    shade: Annotated[str | None, Option(help="The signal to shade tokens by. Default: the first.")] = None,
    windowed: Annotated[bool, Option("--windowed", help="Perturb a step at a time, as in decoding.")] = False,
    task: Annotated[str, Option(help="general, math, choice, or a TOML file.")] = "general",
    limit: Annotated[int | None, Option(help="Score only this many rows.", min=1)] = None,
    skip: Annotated[int, Option(help="Leave out this many rows first.", min=0)] = 0,
    seed: Annotated[int, Option(help="Fixes the replies that the graph signal samples.")] = 0,
    timeout: Annotated[float | None, Option(help="Seconds allowed for one row.", min=0)] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per row.")] = False,
) -> None:
    """Score reasoning that already exists, and show where it is most doubtful."""
    from demur.cli.heat_map import HeatMap
    from demur.cli.terminal import complain, console, print_json
    from demur.datasets.reasoning import read_reasoning
    from demur.scorers.registry import find_scorers
    from demur.search.given_reasoning import as_reply
    from demur.tasks.conversation import as_messages

    model.quieten()
    stop = None if limit is None else skip + limit
    rows = islice(read_reasoning(file, **vars(columns)), skip, stop)
    first = next(rows, None)
    if first is None:
        raise InputError(f"--skip {skip} leaves no rows to score. Lower it.")
    names = [name for name in map(str.strip, signals.split(",")) if name]
    scorers = find_scorers(names)
    heat_map = HeatMap(console(), _shading(names, shade))
    scored = 0
    unscored = 0
    status = BAD_INPUT
    flags = AgentFlags(task=task, policy="greedy", seed=seed, no_log=True)
    with flags.open(model, DecodingFlags()) as (runtime, planner):
        # What would fail every row ends the command here. This trial costs no pass of the model.
        runtime.check_scorers(scorers)
        runtime.score(planner.default, find_scorers(["loop"]), as_messages("Ready?"), "Yes.")
        score_row = partial(runtime.score, planner.default, scorers, windowed=windowed, timeout=timeout)
        for row in chain([first], rows):
            scores = None
            cause = row.error
            if cause is None:
                try:
                    reply = as_reply(row.response, row.steps)
                    scores = score_row(as_messages(row.question), reply, answer=row.answer)
                except DemurError as error:
                    cause = str(error)
                    if not isinstance(error, InputError):
                        status = FAILED
            if as_json:
                print_json(_record(row, scores, cause))
            elif scores:
                heat_map.show(_title(row), row.question, scores)
            else:
                heat_map.show_unscored(_title(row), str(cause))
            if cause is None:
                scored += 1
            else:
                unscored += 1
    if unscored:
        message = (
            f"{unscored} of {scored + unscored} rows could not be scored. Each is marked with its cause."
        )
        complain("Warning" if scored else "Error", message)
    if not scored:
        raise typer.Exit(status)


def _shading(names: list[str], shade: str | None) -> dict[str, str]:
    """The signals that the heat map may shade by, best first, each with its risky direction."""
    from demur.core.scorer import signal_of
    from demur.scorers.registry import find_scorer

    if not names:
        raise InputError("--signals is empty. Name a signal, as in --signals entropy,nll.")
    scorers = {name: find_scorer(name) for name in names}
    directions: dict[str, str] = {
        signal_of(scorer): scorer.riskier
        for name, scorer in scorers.items()
        if shade in (None, name, signal_of(scorer))
    }
    if not directions:
        raise InputError(
            f"--shade {shade} is not among the signals ({', '.join(names)}). Add it to --signals."
        )
    return directions


def _title(row: "Reasoning") -> str:
    return f"Row {row.number}" + ("" if row.id == str(row.number) else f" (id {row.id})")


def _record(row: "Reasoning", scores: "Scores | None", cause: str | None) -> dict[str, Any]:
    """A row that was not scored has the same fields, so that a table of them has one shape."""
    record: dict[str, Any] = {"row": row.number, "id": row.id, "error": cause}
    if scores is None:
        return record | {"prompt_ids": [], "steps": [], "most_doubtful": None, "notes": [], "usage": None}
    return record | {
        "prompt_ids": scores.prompt_ids,
        "steps": [{name: getattr(step, name) for name in _STEP_FIELDS} for step in scores.steps],
        "most_doubtful": scores.most_doubtful,
        "notes": scores.notes,
        "usage": scores.usage.counts,
    }
