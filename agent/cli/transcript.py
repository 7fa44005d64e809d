"""A solve as it is told on the screen: the steps shaded by risk, and what was taken back and why."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from demur.cli.step_text import counted, indented, objections, redoing, text_of, told, wording
from demur.cli.terminal import inert, risk_style
from demur.core.events import Draft, Progress, Result, excerpt
from demur.core.trajectory import CHECK_FAULTS, Decision, Step, Trajectory

_ENDINGS = {"budget": "cut off", "empty": "nothing said", "nan": "not a number"}
_REASONS = {
    "low-risk": "low risk",
    "agreement": "they agree",
    "vote": "by vote",
    "thought": "settled by thinking",
    "escalated": "from the stronger model",
    "checked": "it passed the checks",
}


@dataclass
class _Line:
    mark: str
    text: Text
    style: str = "dim"


class Transcript:
    """Built from a stream's events. The first trace and its repairs are told in full, the rest in brief."""

    def __init__(self) -> None:
        self.t = Trajectory()
        self.drafts: dict[int, str] = {}
        self.notes: dict[int, list[Decision]] = {}

    def add(self, event: Progress | Result) -> None:
        match event:
            case Draft(branch, text):
                self.drafts[branch] = text
            case Step():
                self.t.steps.append(event)
                self.drafts.pop(event.branch, None)
            case Decision(action="backtrack" | "reflect" | "drop", step=int(step), tip=int(tip)):
                self.notes.setdefault(tip, []).append(event)
                if event.action == "backtrack":
                    for gone in self.t.path(tip):
                        gone.retracted |= gone.id >= step

    def render(self) -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_column(no_wrap=True, min_width=1)
        grid.add_column(overflow="fold")
        for line in self._lines():
            grid.add_row(Text(line.mark, line.style), line.text)
        return grid

    def _lines(self) -> Iterator[_Line]:
        branches: dict[int, list[Step]] = {}
        for step in self.t.steps:
            branches.setdefault(step.branch, []).append(step)
        rejected = any(step.fault_kind in CHECK_FAULTS for step in self.t.steps)
        first_end = min((s.round for s in self.t.steps if s.end or s.dropped), default=None)
        for branch in sorted(branches.keys() | self.drafts.keys()):
            steps, draft = branches.get(branch, []), self.drafts.get(branch)
            retry = steps[0].origin == "backtrack" if steps else bool(self.notes)
            began_early = first_end is None or (bool(steps) and steps[0].round <= first_end)
            if branch == 0 or (retry and (began_early or rejected)):
                yield from self._in_full(steps, draft)
            else:
                yield self._in_brief(steps, draft)
                yield from (_Line("!", line, str(line.style)) for step in steps for line in objections(step))

    def _in_full(self, steps: list[Step], draft: str | None) -> Iterator[_Line]:
        for step in steps:
            struck = step.retracted
            style = risk_style(step.risk)
            above, lead_in, own = wording(self.t, step)
            redone = redoing(self.t, step)
            if redone:
                yield _Line("↳", Text(f"{redone}:", "cyan"), "cyan")
            if above:
                yield _Line("│", Text(above, "italic dim"))
            shade = f"strike {style or 'dim'}" if struck else style
            text = Text.assemble((lead_in, "italic"), own, style=shade)
            if text:
                yield _Line("✗" if struck else "│", text, style or "dim")
            yield from (_Line("!", line, str(line.style)) for line in objections(step))
            for words in dict.fromkeys(told(move, self.t) for move in self.notes.get(step.id, ())):
                yield _Line("↩", Text(words, "cyan"), "cyan")
        if draft:
            so_far = indented(text_of(steps[-1] if steps else None), draft)
            yield _Line("│", Text(inert(so_far.rstrip()), "dim"))

    def _in_brief(self, steps: list[Step], draft: str | None) -> _Line:
        last = steps[-1] if steps else None
        if last and last.aside:
            outcome = "→ " + " ".join(last.text.split())
        elif last and last.fault_kind in CHECK_FAULTS and last.answer is None:
            outcome = "… " + " ".join(last.own_text.split())
        elif last and (last.end or last.dropped or (last.retracted and not draft)):
            state = "dropped" if last.dropped else "taken back" if not last.end else _ENDINGS.get(last.end)
            outcome = f"→ {last.answer}" if last.answer is not None else f"({state or 'no answer'})"
            outcome += f", {last.fault}" if last.fault and last.fault_kind not in CHECK_FAULTS else ""
        else:
            outcome = "… " + " ".join((draft or (last.text if last else "")).split())
        text = Text(inert(f"{self._origin(steps)} {outcome}"), "dim", no_wrap=True, overflow="ellipsis")
        return _Line("•", text)

    def _origin(self, steps: list[Step]) -> str:
        if not steps:
            return "another attempt"
        if steps[0].origin == "reflect":
            return "a second look"
        if steps[0].retries is not None and steps[0].origin == "continue":
            return "a fresh attempt, told why the last failed"
        if steps[0].aside:
            return "a side question"
        if steps[0].way and steps[0].parent is None:
            return f"another way ({inert(steps[0].way)})"
        if steps[0].parent is None:
            return "another attempt"
        return f"redone after “{excerpt(self.t.steps[steps[0].parent].own_text, 30)}”"


def verdict(t: Trajectory) -> Text:
    """The closing line. A reply with no short answer needs none."""
    sure = Text("" if t.confidence is None else f" ({confidence(t)})", "not bold")
    if t.status == "abstained":
        return Text(inert(t.text or f"Abstained ({t.reason})."), "bold yellow") + sure
    if t.status != "answered":
        return Text(inert(f"{t.status.capitalize()}. {t.error or ''}"), "bold red")
    return Text() if t.answer is None else Text(inert(f"Answer: {t.answer}"), "bold") + sure


def unsure_of(t: Trajectory) -> Text:
    """The doubtful sentences, or the fields of a typed reply. One that is a single value has no path."""
    paths = " " + ", ".join(path or "the value" for path in t.doubtful)
    listed = paths if t.typed else "".join(f"\n- {sentence}" for sentence in t.doubtful)
    return Text(inert(f"Unsure of:{listed}"), "yellow") if t.doubtful and not t.failed_checks else Text()


def confidence(t: Trajectory) -> str:
    """Rounding must not make a certainty of it."""
    return "" if t.confidence is None else f"{min(max(t.confidence, 0.01), 0.99):.0%} confidence"


def footnote(t: Trajectory) -> str:
    """The working, folded into a line."""
    attempts = sum(step.parent is None and step.origin == "continue" and not step.aside for step in t.steps)
    taken_back = sum(move.action == "backtrack" for move in t.decisions)
    working = counted(attempts, "attempt") + (f", {counted(taken_back, 'step')} redone" if taken_back else "")
    explained = t.status == "answered" and (t.answer is not None or t.checked)
    why = _REASONS.get(t.reason or "") if explained else None
    usage = t.usage
    tokens = counted(usage.generated_tokens, "token")
    bound = t.certificate and "at most {max_error:.1%} of answers wrong, at {level:.0%}".format(
        **t.certificate
    )
    return " · ".join(filter(None, [working, why, bound or None, tokens, f"{usage.seconds:.0f} s"]))
