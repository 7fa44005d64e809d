"""The model's work for these benchmarks. All of it is kept under --out, so the same command resumes."""

import argparse
import json
import sys
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from demur import Agent, DemurError, Step, Task, Trajectory, load_trajectories
from demur.core.defaults import SMALLER_MODEL
from demur.experiments.folder import read_manifest
from demur.experiments.runner import Tally, run_sweep
from demur.experiments.sweep import Sweep
from demur.tasks.loading import load_task

HERE = Path(__file__).resolve().parent
CHEAP = [
    *("entropy", "committal", "nll", "margin", "logit-margin", "effective-vocabulary", "self-certainty"),
    *("top-confidence", "tcb", "profile", "evidence-drop", "arithmetic:version=1", "loop"),
]


def parser(doc: str | None, rows: int, *, resumable: bool = True) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    made.add_argument("--model", default=SMALLER_MODEL)
    made.add_argument("--dtype", default="auto")
    made.add_argument("--rows", type=int, default=rows)
    if resumable:
        made.add_argument("--cache-gb", type=float, default=2)
        made.add_argument("--out", type=Path, required=True, help="the folder for the model's work")
    made.add_argument("--json", type=Path, help="where to write the figures, besides printing them")
    return made


def add_own_traces(made: argparse.ArgumentParser) -> None:
    made.add_argument("--task", default="math")
    made.add_argument("--max-branch-tokens", type=int, default=256)
    made.add_argument("--replay", type=Path, action="append", default=[], help="a run to take rollouts from")


def names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def run(
    args: argparse.Namespace,
    data: Path,
    policy: str,
    ids: Collection[str],
    signals: Sequence[str] = CHEAP,
) -> list[Trajectory]:
    """These problems' trajectories under one policy, on the experiment runner."""
    if not ids:
        return []
    flags = {"model": args.model, "dtype": args.dtype, "cache_bytes": int(args.cache_gb * 2**30)}
    flags |= {"max_branch_tokens": args.max_branch_tokens, "scorers": list(signals)}
    sweep = Sweep.make(str(data), {"out": args.out / "run", "policy": policy, **flags})
    arms = sweep.arms(task=load_task(args.task))

    def progress(tally: Tally) -> None:
        if tally.done % 20 == 0:
            print(f"{policy}: {tally.done} of {tally.total}", file=sys.stderr)

    tally = run_sweep(sweep, arms=arms, only=ids, recordings=args.replay, on_progress=progress)
    if tally.failed:
        raise DemurError(f"{tally.failed} problems failed; run this again to retry. {tally.first_error}")
    found = {t.trial.problem: t for t in load_trajectories(sweep.out) if t.trial.policy == policy}
    return [found[name] for name in ids]


def run_rows(
    args: argparse.Namespace, rows: Sequence[dict[str, Any]], policy: str, signals: Sequence[str]
) -> list[Trajectory]:
    """As `run`, for problems that a script has made."""
    args.out.mkdir(parents=True, exist_ok=True)
    data = args.out / "problems.json"
    data.write_text(json.dumps(rows))
    return run(args, data, policy, [row["id"] for row in rows], signals)


def model_of(args: argparse.Namespace) -> dict[str, Any]:
    manifest = read_manifest(args.out / "run")
    return {"model": manifest.model, "revision": manifest.revision, "dtype": manifest.dtype}


class Scored:
    """`Agent.score`, remembered in a file. The model is loaded only for what the file lacks."""

    def __init__(self, args: argparse.Namespace, task: Task | str) -> None:
        self.args, self.task, self.agent = args, task, None
        self.file = args.out / "scores.jsonl"
        args.out.mkdir(parents=True, exist_ok=True)
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        self.known = dict(json.loads(line) for line in lines if line.endswith("}]"))  # else it was torn
        self.model: dict[str, Any] = {}

    def steps(self, row: str, question: str, signals: Sequence[str], **given: Any) -> list[Step]:
        key = json.dumps(
            [self.args.model, self.args.dtype, row, sorted(signals), given.get("windowed", False)]
        )
        if key not in self.known:
            agent = self._agent()
            scores = agent.score(question, signals=signals, **given)
            kept = ("id", "parent", "signals", "token_signals", "token_ids", "tokens")
            self.known[key] = {
                "model": {name: getattr(agent.info, name) for name in ("model", "revision", "dtype")},
                "steps": [{name: getattr(step, name) for name in kept} for step in scores.steps],
                "usage": {"scoring_tokens": scores.usage.scoring_tokens, "seconds": scores.usage.seconds},
            }
            with self.file.open("a") as out:
                out.write("\n" + json.dumps([key, self.known[key]]))
            print(f"scored {row} in {scores.usage.seconds:.1f} s", file=sys.stderr)
        self.model = self.known[key]["model"]
        return [Step(**json.loads(json.dumps(step))) for step in self.known[key]["steps"]]

    def close(self) -> None:
        if self.agent:
            self.agent.close()

    def _agent(self) -> Agent:
        args = self.args
        options = {"dtype": args.dtype, "cache_bytes": int(args.cache_gb * 2**30), "preload": True}
        self.agent = self.agent or Agent(args.model, task=self.task, policy="greedy", **options)
        return self.agent


def series(path: Sequence[Step], name: str) -> list[float]:
    return [value for step in path for value in step.token_signals.get(name, ())]


def has_digit(path: Sequence[Step]) -> list[bool]:
    """For each token."""
    return [any(map(str.isdigit, token)) for step in path for token in step.tokens]


def merge(steps: Sequence[Step], more: Sequence[Step]) -> None:
    for step, other in zip(steps, more, strict=True):
        step.signals |= other.signals
        step.token_signals |= other.token_signals


def finish(args: argparse.Namespace, figures: dict[str, Any]) -> None:
    dump = partial(json.dumps, ensure_ascii=False)
    lines = ",\n".join(f" {dump(key)}: {dump(value)}" for key, value in figures.items())
    print(text := f"{{\n{lines}\n}}")
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        args.json.write_text(text + "\n", "utf-8")
