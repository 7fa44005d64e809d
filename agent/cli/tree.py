"""A whole trajectory in the terminal: every branch, its signals, and the decisions."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from demur.cli.step_text import objections, redoing, without_repeat, wording
from demur.cli.terminal import inert, risk_style
from demur.cli.transcript import unsure_of, verdict
from demur.core.field_votes import SURE
from demur.core.trajectory import Decision, Field, Step, Trajectory
from demur.reports.wording import ABSTENTIONS, ANSWERS, meaning, riskier

_COLUMNS = {"adversarial": "perturb", "entropy": "entropy", "profile-entropy-slope": "slope"}
_MAX_INDENT = 6  # in levels
_NOT_MEASURED = "–"


def print_tree(out: Console, t: Trajectory, question: str | None = None) -> None:
    """`question` is shown in place of the last message, which may hold whole files."""
    created = t.created[:19].replace("T", " ") + t.created[23:]  # without the milliseconds
    about = [t.id, t.model, str(t.settings.get("policy", "")), created]
    out.print(Text(inert(" · ".join(filter(None, about))), "dim"))
    out.print(Text(inert(question or t.question or "(logged without its text)"), "bold"))
    if t.steps:
        signals = _signals(t, wide=out.width >= 130)
        out.print(_table(t, signals))
        out.print(_key(signals))
    if not all(step.risk_measured or step.aside for step in t.steps):
        out.print(f"{_NOT_MEASURED} Risk was not measured: none of its signals was computed.", style="dim")
    for line in filter(None, [verdict(t), unsure_of(t)]):
        out.print(line, soft_wrap=True)
    usage = t.usage
    out.print(
        f"{usage.total_tokens:,} tokens: {usage.prompt_tokens:,} prompt, {usage.kept_tokens:,} kept, "
        f"{usage.discarded_tokens:,} discarded, {usage.reprefilled_tokens:,} re-prefilled, "
        f"{usage.scoring_tokens:,} scoring"
        + "".join(f", {count:,} of them by {model}" for model, count in usage.other_models.items())
        + f" · {usage.seconds:.1f} s",
        style="dim",
    )


def _signals(t: Trajectory, *, wide: bool) -> dict[str, str]:
    """Column headings by signal: the main ones, then others as far as there is room."""
    present = dict.fromkeys(name for step in t.steps for name in step.headline_signals)
    others = [
        name for name in present if not name.startswith("profile") and name not in ("arithmetic", "loop")
    ]
    ordered = dict.fromkeys([*(name for name in _COLUMNS if name in present), *others])
    return {name: _COLUMNS.get(name, name) for name in list(ordered)[: 7 if wide else 3]}


def _table(t: Trajectory, signals: dict[str, str]) -> Table:
    table = Table(box=None, header_style="dim", pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("id", justify="right", style="dim", no_wrap=True)
    table.add_column("step", overflow="fold")
    for heading in ("risk", *signals.values()):
        table.add_column(Text(inert(heading)), justify="right", no_wrap=True)
    for step, depth, forks in _walk(t):
        values = [_number(step.signals[name]) if name in step.signals else "" for name in signals]
        cell = Table.grid()
        cell.add_column(no_wrap=True)
        cell.add_column(overflow="fold")
        indent = "  " * min(depth, _MAX_INDENT)
        cell.add_row(Text(indent[:-2] + "╰ " if forks else indent, "dim"), _cell(t, step))
        table.add_row(str(step.id), cell, _risk(step), *values, style="none")
    return table


def _key(signals: dict[str, str]) -> Table:
    """What each column of numbers means."""
    key = Table.grid(padding=(0, 1))
    for name, heading in {"risk": "risk", **signals}.items():
        direction = riskier(name)
        doubt = f" {direction.capitalize()} is riskier." if direction else ""
        key.add_row(
            Text(inert(heading)), Text((meaning(name) or "A signal of your own.") + doubt), style="dim"
        )
    return key


def _risk(step: Step) -> Text:
    if step.aside:
        return Text()
    if not step.risk_measured:
        return Text(_NOT_MEASURED, "dim")
    return Text(f"{step.risk:.2f}", risk_style(step.risk))


def _number(value: float) -> str:
    """Three significant figures, or four decimal places for a value so small that those would be wider."""
    text = f"{value:.3g}"
    if "e-" in text or text.startswith(("0.00", "-0.00")):
        return f"{float(text):.4f}"
    return text


def _walk(t: Trajectory) -> Iterator[tuple[Step, int, bool]]:
    """Depth first. An aside, or a step with siblings, is indented under its parent; an only child is not."""
    children: dict[int | None, list[Step]] = {}
    for step in t.steps:
        children.setdefault(step.parent, []).append(step)

    def below(parent: int | None, depth: int) -> list[tuple[Step, int, bool]]:
        steps = children.get(parent, [])
        forks = sum(not step.aside for step in steps) > 1
        steps = sorted(steps, key=lambda step: not step.aside)
        return [(step, depth + (forks or step.aside), forks or step.aside) for step in reversed(steps)]

    stack = below(None, 0)
    while stack:
        step, depth, forks = stack.pop()
        yield step, depth, forks
        stack += below(step.id, depth)


def _cell(t: Trajectory, step: Step) -> Text:
    struck = step.retracted and not step.kept
    styles = []
    if struck:
        styles.append("strike")
    if not step.kept:
        styles.append("dim")
    if step.risk_measured:
        styles.append(risk_style(step.risk))
    text = Text()
    above, lead_in, own = wording(t, step)
    redone = redoing(t, step)
    if redone:
        text.append(f"{redone}:\n", "cyan")
    if above:
        text.append(f"{above}\n", "italic dim")
    if struck:
        text.append("✗ ", "dim")
    text.append(lead_in, "italic dim")
    text.append(own, " ".join(styles).strip())
    if step.yes is not None:
        text.append(f" (yes {step.yes:.2f})", "dim")
    if step.answer is not None and not t.typed:
        text.append(inert(f" → {step.answer}"), "bold")
    elif step.end and step.end != "stop":
        text.append(f" ({step.end})", "yellow")
    return Text("\n").join([text, *_remarks(t, step)])


def _remarks(t: Trajectory, step: Step) -> Iterator[Text]:
    """What the model, the checks and the policy made of a step."""
    for field in filter(_is_unsure, step.fields):
        doubt = "would sooner be null" if field.absent else f"has probability {field.probability:.2f}"
        yield Text(inert(f"{field.path or 'the value'} {doubt}"), "yellow")
    yield from objections(step)
    passed = [result.name for result in step.checks if result.outcome == "passed"]
    if passed:
        yield Text(inert(f"passed: {', '.join(passed)}"), "green" if step.kept else "dim")
    for decision in t.decisions:
        if decision.step == step.id and decision.action != "continue":
            yield _decided(without_repeat(decision, t))


def _decided(decision: Decision) -> Text:
    if decision.action == "answer":
        words = f"✓ the reply: {ANSWERS.get(decision.reason, decision.reason)}"
    elif decision.action == "abstain":
        words = f"the best guess, withheld: {ABSTENTIONS.get(decision.reason, decision.reason)}"
    else:
        words = f"{decision.action}: {decision.reason}"
    return Text(inert(words.removesuffix(": ")), "bold green" if decision.action == "answer" else "cyan")


def _is_unsure(field: Field) -> bool:
    return field.absent or (field.probability is not None and field.probability < SURE)
