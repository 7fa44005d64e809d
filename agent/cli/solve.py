"""`demur solve`"""

import json
import sys
import warnings
from typing import Annotated

import typer

from demur.cli.failure import ABSTAINED, FAILED
from demur.cli.flags import AgentFlags, DecodingFlags, ModelFlags, with_flags
from demur.errors import LogWarning


@with_flags
def solve(
    question: Annotated[str, typer.Argument(help="The problem, or - to read it from standard input.")],
    flags: AgentFlags,
    model: ModelFlags,
    decoding: DecodingFlags,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
) -> None:
    """Solve one problem. Exits with 3 if it abstains."""
    from demur.cli.conclusion import conclude
    from demur.cli.live import follow
    from demur.cli.terminal import complain, print_json
    from demur.runtime.log import to_record
    from demur.tasks.conversation import as_messages

    messages = as_messages(_read_input() if question == "-" else question)
    with flags.open(model, decoding) as (runtime, planner), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LogWarning)
        try:
            result = follow(runtime.stream(planner.default, messages, flags.timeout), quiet=as_json)
        finally:
            for warning in caught:
                complain("Warning", str(warning.message))
    if as_json:
        value = json.loads(result.answer) if result.trajectory.typed and result.answer else None
        print_json(to_record(result.trajectory) | {"value": value})
    else:
        conclude(result)
    if flags.log_dir and any(warning.category is LogWarning for warning in caught):
        raise typer.Exit(FAILED)
    if result.status == "abstained":
        raise typer.Exit(ABSTAINED)


def _read_input() -> str:
    from demur.tasks.conversation import MAX_QUESTION_BYTES, check_size
    from demur.utils.files import decode

    data = sys.stdin.buffer.read(MAX_QUESTION_BYTES + 1)
    check_size(len(data))
    return decode(data, "Standard input").strip()
