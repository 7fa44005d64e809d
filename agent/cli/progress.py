"""A run's progress on standard error: a bar at a terminal, and now and then a line in a pipe."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, Progress, TextColumn

from demur.cli.terminal import console, note
from demur.experiments.runner import Tally

_LINE_EVERY = 30  # seconds


def summary(tally: Tally) -> str:
    parts = [f"{tally.done + tally.failed}/{tally.total} done"]
    parts += [f"accuracy {tally.right / tally.graded:.1%}"] if tally.graded else []
    parts += [f"{tally.failed} failed"] if tally.failed else []
    return ", ".join(parts)


@contextmanager
def progress_bar(*, verbose: bool) -> Iterator[Callable[[Tally], None]]:
    screen = console(stderr=True)
    bar = Progress(BarColumn(), TextColumn("{task.description}"), console=screen, transient=True)
    task = bar.add_task("")
    began: tuple[float, int] | None = None
    printed = 0.0

    def update(tally: Tally) -> None:
        nonlocal began, printed
        now, ended = time.monotonic(), tally.done + tally.failed
        if began is None:  # the model has loaded, and its own progress bars are done
            began, printed = (now, ended), now
            if verbose:
                note(tally.engine)
            if screen.is_terminal:
                bar.start()
        text = summary(tally)
        if ended > began[1]:
            left = (now - began[0]) / (ended - began[1]) * (tally.total - ended)
            text += f", about {timedelta(seconds=round(left))} left"
        bar.update(task, description=text, completed=ended, total=tally.total)
        if not screen.is_terminal and now - printed >= _LINE_EVERY:
            printed = now
            note(text)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
