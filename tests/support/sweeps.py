"""Small experiments on the scripted backend."""

import json
from dataclasses import replace

from scripted import Scripted

from demur import load_trajectories
from demur.experiments.runner import run_sweep
from demur.experiments.sweep import Sweep

POLICIES = ["greedy", "majority:n=4", "self-correct"]


def write_problems(folder, count=12):
    rows = [{"question": f"Add {n} and 4.", "answer": n + 4} for n in range(count)]
    (path := folder / "problems.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(data, out, backend=Scripted, hooks=None, **flags):
    sweep = Sweep.make(str(data), {"out": out, "policy": POLICIES, **flags})
    return run_sweep(sweep, backend=backend, **hooks or {})


def outcomes(folder):
    """Everything about a run's trajectories that should repeat, in a fixed order."""
    trajectories = [replace(t, id="", created="") for t in load_trajectories(folder)]
    return sorted(trajectories, key=lambda t: repr(t.trial))
