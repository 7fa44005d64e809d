"""The GPU checks, with random weights of a real shape, so that nothing is downloaded.

    python benchmarks/gpu.py [--device cuda] [--shape 1.7B]

It runs the engine's and the scorers' tests on the device, times decoding beside `generate`, and times the
perturbation scorers. Random weights repeat themselves, so drafts are off.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from demur.backends import ModelOptions
from demur.backends.local import borrow
from demur.core.jobs import Decode, Job, Probe
from demur.scorers.registry import find_scorer

TESTS = Path(__file__).parents[1] / "tests"
FIELDS = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads vocab_size"
SHAPES = {
    "1.7B": (2048, 8192, 24, 32, 32, 49152),
    "8B": (4096, 14336, 32, 32, 8, 128256),
    "tiny": (64, 128, 2, 4, 2, 512),
}
PROMPT, NEW = 128, 64

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--shape", choices=SHAPES, default="1.7B")
parser.add_argument("--no-tests", action="store_true")
args = parser.parse_args()

status = 0
if not args.no_tests:
    files = [f"backends/test_{name}.py" for name in ("rollback", "sampling", "noise")]
    files += [f"scorers/test_{name}.py" for name in ("model_signals", "trace_signals", "tcb")]
    command = [sys.executable, "-m", "pytest", "-q", *(str(TESTS / file) for file in files)]
    status = subprocess.run(command, env=os.environ | {"DEMUR_TEST_DEVICE": args.device}).returncode

sys.path.insert(0, str(TESTS / "support"))
import tiny  # noqa: E402

config = LlamaConfig(**dict(zip(FIELDS.split(), SHAPES[args.shape], strict=True)), eos_token_id=None)
with torch.device(args.device):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
engine = borrow(model, tiny.make_tokenizer(), ModelOptions())
engine.start()
engine.draft_width, engine.text.stop_ids = 0, frozenset()
engine.text.piece = lambda ids: "a"  # one long word, so that no step ends early
print(engine.info.engine)


def seconds(run: Callable[[], object]) -> float:
    """The median of three runs, after one that compiles and captures."""
    times = []
    for _ in range(4):
        began = time.perf_counter()
        run()
        getattr(torch, torch.device(args.device).type).synchronize()
        times.append(time.perf_counter() - began)
    return median(times[1:])


def from_nothing(jobs: list[Job]) -> None:
    engine.runner.reset()
    tiny.complete(engine, jobs)


def decode(ids: torch.Tensor) -> None:
    from_nothing([Decode(str(row), tuple(prompt), NEW) for row, prompt in enumerate(ids.tolist())])


def generate(ids: torch.Tensor, **options: str) -> None:
    model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=NEW, **options)


response = tuple(torch.randint(3, config.vocab_size, (PROMPT + 300,)).tolist())
for name in ("adversarial", "random-perturbation"):
    probe = Probe("p", response, PROMPT, find_scorer(name))
    print(f"{name}: {seconds(partial(tiny.complete, engine, [probe])):.2f} s for 300 tokens")

batches = [torch.randint(3, config.vocab_size, (rows, PROMPT), device=args.device) for rows in (1, 8, 64)]
engines = {
    "demur": decode,
    "generate": generate,
    "generate, static cache": partial(generate, cache_implementation="static"),
    "demur, after that has compiled": decode,
}
for name, run in engines.items():
    speeds = (f"{len(ids) * NEW / seconds(partial(run, ids)):.0f} at batch {len(ids)}" for ids in batches)
    print(f"{name}, tokens/s:", ", ".join(speeds))
sys.exit(status)
