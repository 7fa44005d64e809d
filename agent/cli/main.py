"""The `demur` command."""

from __future__ import annotations

import signal
from typing import Annotated

import typer

from demur.cli.calibrate import calibrate
from demur.cli.chat import chat
from demur.cli.failure import reported
from demur.cli.report import report
from demur.cli.run import run
from demur.cli.score import score
from demur.cli.serve import serve
from demur.cli.show import show
from demur.cli.solve import solve

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

for command in (solve, chat, show, score, run, report, calibrate, serve):
    app.command()(reported(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"demur {version('demur')}")
        raise typer.Exit


@app.callback()
def _demur(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Reason step by step, go back on doubtful steps, and answer or abstain."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as for Ctrl-C, so the run is logged
    app(prog_name="demur")
