"""Solving rows under several policies that share one recording, so that a step is generated once."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demur import Result, Task
from demur.backends import ModelOptions, open_backend
from demur.backends.replay import Replay, Rollouts
from demur.core.clock import RUN_DATE
from demur.core.defaults import DEFAULT_MODEL
from demur.experiments.recordings import add_rollouts, read_rollouts
from demur.planning.plan import make_plan
from demur.planning.spec import make_spec
from demur.runtime.log import LogWriter
from demur.runtime.runtime import Runtime
from demur.scorers.registry import find_scorers
from demur.tasks.conversation import as_messages

Row = dict[str, Any]


@dataclass(frozen=True)
class Arm:
    name: str
    policy: Any
    task: Task


def read_rows(path: Path) -> list[Row]:
    """A row with no id has its number from 1."""
    lines = path.read_text("utf-8").splitlines()
    return [{"id": number, **json.loads(line)} for number, line in enumerate(lines, 1)]


def solve(
    rows: Sequence[Row], ask: Callable[[Row], str], arms: Sequence[Arm], out: Path, max_tokens: int
) -> Iterator[tuple[Row, Arm, Result]]:
    """Each result as it comes. What `out` has recorded is replayed, so the same call resumes."""
    out.mkdir(parents=True, exist_ok=True)
    live = open_backend(DEFAULT_MODEL, ModelOptions())
    live.start()
    replay = Replay(live.info, live, find_scorers(["entropy", "committal", "nll"]))
    runtime = Runtime(replay, LogWriter(out / "logs"))
    specs = [make_spec(arm.task, arm.policy, max_tokens=max_tokens, date=RUN_DATE) for arm in arms]
    plans = [make_plan(spec, live) for spec in specs]
    calls = {}
    for row in rows:
        rollouts = Rollouts(read_rollouts(out, ask(row)))
        for arm, plan in zip(arms, plans, strict=True):
            call = runtime.prepare(plan, as_messages(ask(row)), encoder=replay.view(rollouts), row=row)
            replay.rollouts[call.run.t.id] = rollouts
            calls[call.run.future] = call, row, arm, rollouts
    with runtime.running(*(call for call, *_ in calls.values())):
        for future in as_completed(calls):
            call, row, arm, rollouts = calls[future]
            add_rollouts(out, ask(row), list(rollouts.entries.items()))
            yield row, arm, call.result()


def outcome(row: Row, arm: Arm, result: Result, right: bool) -> dict[str, Any]:
    """`how` says what produced the answer: the first reply, going back, or starting afresh."""
    t = result.trajectory
    path = t.path(t.tip) if result.status == "answered" else []
    fresh = bool(path) and _original(t, path[0]).id != 0
    went_back = any(step.origin == "backtrack" for step in path)
    how = "afresh" if fresh else "back" if went_back else "first" if path else ""
    return {
        "id": row["id"],
        "arm": arm.name,
        "answered": int(result.status == "answered"),
        "right": int(right),
        "how": how,
        "reason": result.reason,
        "generated": result.usage.generated_tokens,
        "total": result.usage.total_tokens,
        "risk": None if result.risk is None else round(result.risk, 4),
    }


def _original(t: Any, step: Any) -> Any:
    return step if step.replaces is None else _original(t, t.steps[step.replaces])


def append(path: Path, record: dict[str, Any]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")
