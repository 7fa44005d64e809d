"""Time and peak memory of `demur report --html --csv` on synthetic runs.

    python benchmarks/report_scale.py            # 10,000 and 100,000 trajectories; the larger is 7 GB on disk
    python benchmarks/report_scale.py 10000

A trajectory has 8 branches of 3 steps, 600 tokens in all, and 3 signals per token. Needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from demur.core.trajectory import Decision, Step, Trajectory, Trial, Usage
from demur.core.voting import tally
from demur.experiments.folder import MANIFEST, Manifest
from demur.runtime.log import to_line, to_record

POLICIES = ("majority:n=4", "majority:n=8", "deepconf", "self-correct")
SIGNALS = ("entropy", "committal", "margin")
BRANCHES, STEPS, TOKENS = 8, 3, 25
SHAPES = 101
"""Distinct trajectories, which are logged again and again under new ids."""
WORDS = (" she", " has", " 12", " apples", " so", " the", " total", " is", " 7", " +", " =", ",")


def step(rng: random.Random, place: int) -> Step:
    branch, depth = divmod(place, STEPS)
    tokens = rng.choices(WORDS, k=TOKENS)
    values = {name: [rng.expovariate(3) for _ in tokens] for name in SIGNALS}
    means = {name: sum(values[name]) / TOKENS for name in SIGNALS}
    last = depth == STEPS - 1
    return Step(
        id=place,
        parent=place - 1 if depth else None,
        text="".join(tokens),
        risk=rng.random(),
        signals=means | {f"profile-{i}": rng.random() for i in range(10)},
        end="stop" if last else None,
        answer=rng.choice("11123") if last else None,
        branch=branch,
        round=depth,
        temperature=0.7,
        token_ids=[rng.randrange(49_000) for _ in tokens],
        tokens=tokens,
        token_signals=values,
    )


def record(rng: random.Random) -> dict[str, Any]:
    t = Trajectory(model="synthetic", steps=[step(rng, place) for place in range(BRANCHES * STEPS)])
    t.messages = [{"role": "user", "content": "".join(rng.choices(WORDS, k=40))}]
    t.prompt_ids = [rng.randrange(49_000) for _ in range(120)]
    t.decisions = [Decision("continue", s.parent, tip=s.parent, round=s.round) for s in t.steps]
    leader = tally(t.finished)[0]
    t.status = "answered" if leader.weight > 3 else "abstained"
    t.best_guess, t.tip = leader.answer, leader.tips[0].id
    t.usage = Usage(120, 0, BRANCHES * STEPS * TOKENS, 0, rng.randrange(300), rng.uniform(5, 20))
    right = [tip.id for tip in t.finished if tip.answer == "1"]
    t.trial = Trial("", "", "math", None, 0, "1", t.best_guess == "1", right)
    return to_record(t)


def write_run(folder: Path, size: int) -> int:
    """Returns the log's size in bytes."""
    rng = random.Random(0)
    shapes = [record(rng) for _ in range(SHAPES)]
    rows = {str(i): f"{i:016x}" for i in range(-(-size // len(POLICIES)))}
    manifest = Manifest(model="synthetic", data="synthetic", rows=rows, policies=dict.fromkeys(POLICIES, ""))
    (folder / MANIFEST).write_text(manifest.model_dump_json())
    with (folder / "log.jsonl").open("wb") as log:
        for i in range(size):
            shape, (problem, policy) = rng.choice(shapes), divmod(i, len(POLICIES))
            trial = shape["trial"] | {"problem": str(problem), "policy": POLICIES[policy]}
            log.write(to_line(shape | {"id": f"{i:016x}", "trial": trial}))
        return log.tell()


def measure(folder: Path) -> tuple[float, int]:
    """Seconds from start to exit, and the peak resident memory in bytes."""
    outputs = ["--html", str(folder / "report.html"), "--csv", str(folder / "report.csv")]
    start = time.perf_counter()
    command = [sys.executable, "-m", "demur", "report", str(folder), *outputs]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("demur report failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000])
    first = None
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as name:
            logged = write_run(Path(name), size)
            seconds, memory = measure(Path(name))
            page = (Path(name) / "report.html").stat().st_size
        first = first or seconds
        print(
            f"{size:,} trajectories ({logged / 1e6:,.0f} MB): {seconds:.1f} s ({seconds / first:.1f}× the "
            f"first), peak {memory / 1e6:,.0f} MB, page {page / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
