"""The seconds that a user would wait for each trajectory of a run, with one question at a time.

    python benchmarks/default_policy/seconds.py PASSES.json OUT.csv RUN_FOLDER... [--real ROW_ID...]

Timing them all would take hours. So the real engine, around a tiny network, is made to write each recorded
step again, with its batches, drafts and cache; and each pass is charged what `passes.py` timed for its width.
With --real, the named rows are written again by the model itself, and timed by the clock.
"""

import argparse
import csv
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from stand_in import tiny_engine
from table import arm_of

from demur import load_trajectories
from demur.backends import ModelOptions, open_backend
from demur.backends.replay import Replay, Rollouts
from demur.core.jobs import Decode, Job
from demur.core.noise import without_noise
from demur.experiments.folder import read_manifest
from demur.experiments.recordings import read_rollouts
from demur.planning.plan import make_plan
from demur.planning.settings import Settings
from demur.planning.spec import make_spec
from demur.runtime.runtime import Runtime


class Rewriting(Replay):
    """It hands over a recorded outcome once the engine has done the work that the outcome took."""

    def __init__(self, engine, timings: dict | None) -> None:
        super().__init__(engine.info, engine, ())
        self.engine, self.timings, self.charged, self.asked = engine, timings, 0.0, {}
        self.instructions: set[tuple[int, ...]] = set()
        if timings:
            engine.draft_width = timings["draft_width"]
            self.read, engine.runner._read = engine.runner._read, self.charge

    def charge(self, rows: list, tokens: list[int]) -> None:
        passes = self.timings["passes"]
        self.charged += np.interp(len(tokens), list(map(int, passes)), list(passes.values()))
        self.read(rows, tokens)

    def submit(self, job: Job) -> None:
        outcome = self._recall(job)
        if isinstance(job, Decode) and outcome.token_ids:
            ids = tuple(outcome.token_ids)
            work = replace(job, options=(ids,), limit=len(ids), banned=(), stop=None)
            work = replace(work, scorers=(), temperature=0) if self.timings else work
        elif self.timings or isinstance(job, Decode):
            self.charged += 0 if isinstance(job, Decode) else outcome.cost * self.timings["perturbed_token"]
            self._ready.append((job, outcome))
            return
        else:
            work = job
        self.asked[work] = job, outcome
        self.engine.submit(work)

    def advance(self) -> list:
        ready, self._ready = self._ready, []
        return ready or [self.asked.pop(work) for work, _ in self.engine.advance()]

    def keep_only_instructions(self, t) -> None:
        """Drop all else from the cache, and read those of the trajectory's prompts that it lacks."""
        runner = self.engine.runner
        question = self.engine.encode(t.question)[1:4]
        prompts = [
            tuple(t.prompt_ids),
            *(without_noise(tuple(s.prompt_ids)) for s in t.steps if s.prompt_ids),
        ]
        for ids in prompts:
            starts = [at for at in range(len(ids)) if ids[at : at + len(question)] == question]
            self.instructions.add(ids[: starts[-1] - 1])
        cursors = [runner.open("instructions") for _ in self.instructions]
        for cursor, ids in zip(cursors, self.instructions, strict=True):
            runner.extend(cursor, ids, len(ids))
            runner.forward([])
        runner.slots._evict(runner.slots.idle - len(runner.slots._free))
        for cursor in cursors:
            runner.close(cursor)

    def clock(self) -> float:
        return self.charged if self.timings else time.perf_counter()


def wait(runtime: Runtime, folder: Path, t) -> float:
    """Only the instructions and examples are in the cache at the start, as from an earlier question."""
    backend = runtime.backend
    settings = {name: value for name, value in t.settings.items() if name in Settings.model_fields}
    calibration = None if "calibration" in t.settings else "none"
    plan = make_plan(
        make_spec(None, t.settings["policy"], calibration=calibration, **settings), backend.engine
    )
    backend.keep_only_instructions(t)
    view = backend.view(Rollouts(read_rollouts(folder, t.question)))
    call = runtime.prepare(plan, t.messages, encoder=view)
    backend.rollouts[call.run.t.id] = view.rollouts
    began = backend.clock()
    runtime.submit(call)
    assert call.result().usage.generated_tokens == t.usage.generated_tokens
    return backend.clock() - began


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("passes", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("folders", type=Path, nargs="+")
parser.add_argument("--real", nargs="+")
args = parser.parse_args()

info = read_manifest(args.folders[0]).backend
engine = open_backend(info.model, ModelOptions(dtype=info.dtype)) if args.real else tiny_engine(info)
engine.start()
runtime = Runtime(Rewriting(engine, None if args.real else json.loads(args.passes.read_text())))
found = [(folder, t) for folder in args.folders for t in load_trajectories(folder) if t.error is None]
with args.out.open("w", newline="", buffering=1) as out:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["arm", "problem", "seconds"])
    for folder, t in sorted(found, key=lambda pair: pair[1].trial.problem):
        if not args.real or t.trial.problem in args.real:
            writer.writerow([arm_of(t), t.trial.problem, round(wait(runtime, folder, t), 1)])
