"""Peak memory of `demur score` on a file of JSON Lines, and on one ten times as long.

    python benchmarks/score_memory.py                 # 200 and 2,000 rows, on a tiny random model
    python benchmarks/score_memory.py 50 --model HuggingFaceTB/SmolLM2-135M-Instruct --cache-gb 0.02

Each row carries 20 kB that is not scored, as a log's rows do, so a reader that held the file would show. The
key-value cache grows until it reaches its cap, so the cap is set low. Needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

_SAVE_TINY = (
    "import sys, tiny; [part.save_pretrained(sys.argv[1]) for part in (tiny.model(), tiny.tokenizer())]"
)


def write_rows(path: Path, count: int) -> None:
    rng = random.Random(0)
    with path.open("w") as file:
        for _ in range(count):
            a, b = rng.randrange(100, 500), rng.randrange(100, 500)
            steps = [f"{a} + {b} = {a + b}.", f"The answer is {a + b}."]
            print(
                json.dumps({"question": f"Add {a} and {b}.", "steps": steps, "log": "x" * 20_000}), file=file
            )


def peak_megabytes(path: Path, count: int, options: list[str]) -> float:
    command = [sys.executable, "-m", "demur", "score", str(path), "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        scored = sum(json.loads(line)["error"] is None for line in process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    if scored != count:
        raise SystemExit(f"Only {scored} of {count} rows were scored.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="?", type=int, default=200, help="in the shorter file")
    parser.add_argument("--model", help="default: a tiny one with random weights")
    parser.add_argument("--signals", help="default: those of the command")
    parser.add_argument("--cache-gb", default="0.001", help="small enough for the shorter file to fill it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not given.model:  # in another process: a child's peak starts from its parent's size
            support = Path(__file__).parents[1] / "tests" / "support"
            subprocess.run([sys.executable, "-c", _SAVE_TINY, folder], cwd=support, check=True)
        options = ["--model", given.model or folder, "--cache-gb", given.cache_gb]
        options += ["--signals", given.signals] if given.signals else []
        peaks = []
        for count in (given.rows, 10 * given.rows):
            write_rows(path := Path(folder, "rows.jsonl"), count)
            peaks.append(peak_megabytes(path, count, options))
            print(
                f"{count:,} rows, {path.stat().st_size / 2**20:.0f} MB: peak {peaks[-1]:.0f} MB", flush=True
            )
    print(f"Memory grew by {peaks[1] / peaks[0] - 1:.1%}.")


if __name__ == "__main__":
    main()
