"""Following a solve on standard error."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing

from rich.console import Console, ConsoleOptions, Group
from rich.live import Live
from rich.segment import Segment
from rich.spinner import Spinner

from demur.cli.step_text import objections, redoing, told, wording
from demur.cli.terminal import console, note, without_echo
from demur.cli.transcript import Transcript
from demur.core.events import Progress, Result
from demur.core.trajectory import Decision, Step

Events = Generator[Progress | Result, None, None]


class _Tail:
    """As much of the transcript's end as fits the screen, since lines above it could not be redrawn."""

    def __init__(self) -> None:
        self.spinner = Spinner("dots", style="dim")
        self.content = Group(self.spinner)

    def __rich_console__(self, screen: Console, options: ConsoleOptions) -> Iterator[Segment]:
        lines = screen.render_lines(self.content, options.update(height=None), pad=False, new_lines=True)
        for line in lines[-max(1, screen.height - 2) :]:
            yield from line


def follow(events: Events, *, quiet: bool = False) -> Result:
    """Show the events until the result, and then clear them away.

    Where they could not be cleared, as in a pipe, they are plain lines, or with `quiet` nothing.
    """
    screen, transcript = console(stderr=True), Transcript()
    with closing(events):
        if screen.is_interactive:
            return _on_screen(events, transcript, screen)
        for event in events:
            transcript.add(event)
            if not quiet:
                _as_lines(event, transcript)
    assert isinstance(event, Result)
    return event


def _as_lines(event: Progress | Result, transcript: Transcript) -> None:
    t = transcript.t
    if isinstance(event, Step):
        above, lead_in, own = wording(t, event)
        redone = redoing(t, event)
        said = "\n".join(filter(None, [above, lead_in + own]))
        lines = [redone and f"({redone})", said, *(f"! {line.plain}" for line in objections(event))]
        branch = t.steps[event.parent].branch if event.aside and event.parent is not None else event.branch
    elif isinstance(event, Decision) and event in transcript.notes.get(event.tip or 0, ()):
        lines = [told(event, t)]
        branch = t.steps[event.tip or 0].branch
    else:
        return
    for line in "\n".join(filter(None, lines)).splitlines():
        note(f"[{branch}] {line}")


def _on_screen(events: Events, transcript: Transcript, screen: Console) -> Result:
    tail = _Tail()
    live = Live(tail, console=screen, transient=True, refresh_per_second=8, redirect_stdout=False)
    try:
        with without_echo(), live:
            for event in events:
                transcript.add(event)
                tail.content = Group(transcript.render(), tail.spinner)
    except BaseException:  # there will be no reply, so what was written stays
        if transcript.t.steps or transcript.drafts:
            screen.print(transcript.render())
        raise
    assert isinstance(event, Result)
    return event
