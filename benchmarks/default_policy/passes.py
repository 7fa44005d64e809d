"""The default model's time for a pass of each width, and to perturb a token. Run it on an idle machine.

python benchmarks/default_policy/passes.py OUT.json
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

from demur.backends import ModelOptions, open_backend
from demur.core.defaults import DEFAULT_MODEL
from demur.core.jobs import Study
from demur.core.scorer import Trace
from demur.core.trajectory import Step
from demur.scorers.registry import find_scorer

WIDTHS = {1: 7, 2: 5, 3: 5, 4: 5, 5: 5, 6: 5, 8: 3, 16: 3, 64: 1, 256: 1}
"""With how many times each is timed."""
CONTEXT = tuple(range(1000, 1256))

engine = open_backend(DEFAULT_MODEL, ModelOptions())
engine.start()
fresh = iter(range(2000, 100_000))


def read(ids: tuple[int, ...]) -> float:
    runner = engine.runner
    cursor = runner.open("timing")
    began = time.perf_counter()
    runner.extend(cursor, ids, len(ids))
    runner.forward([cursor])
    took = time.perf_counter() - began
    runner.close(cursor)
    return took


def wider(width: int) -> float:
    return read(CONTEXT + tuple(next(fresh) for _ in range(width)))


def perturb() -> float:
    steps = (Step(0, token_ids=[next(fresh) for _ in range(64)]),)
    trace = Trace("", CONTEXT, steps)
    engine.submit(Study("timing", trace, find_scorer("adversarial-trace")))
    read(trace.ids[:-1])
    while not (ended := engine.advance()):
        pass
    return ended[0][1].seconds / ended[0][1].cost


read(CONTEXT)
seconds = {width: round(median(wider(width) for _ in range(times)), 4) for width, times in WIDTHS.items()}
found = {"engine": engine.info.engine, "draft_width": engine.draft_width, "passes": seconds}
Path(sys.argv[1]).write_text(json.dumps(found | {"perturbed_token": round(perturb(), 4)}, indent=1) + "\n")
