"""Replays the stored rollouts of SmolLM2-1.7B-Instruct, and compares each result with the stored tables.

    python benchmarks/replay_check.py svamp SVAMP.json --skip 400 --limit 400
    python benchmarks/replay_check.py gsm8k test.jsonl --limit 60

Only the model's tokenizer is loaded. A problem that needs a step which was never recorded is counted apart.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import recordings
import voting
from transformers import AutoTokenizer

from demur import load_trajectories
from demur.backends.local.text import Text
from demur.core.backend import ModelInfo
from demur.core.jobs import Job
from demur.errors import NotRecordedError
from demur.experiments.folder import read_manifest
from demur.experiments.runner import run_sweep
from demur.experiments.sweep import Sweep

RESULTS = Path(__file__).parent / "results"
VERSIONED = ("self-correct", "random-backtrack")


class TokenizerOnly:
    """A backend that lays out prompts, and refuses to generate."""

    def __init__(self, info: ModelInfo) -> None:
        self.info = info
        text = Text(AutoTokenizer.from_pretrained(info.model), None)
        self.encode_chat = text.encode_chat
        self.encode = text.encode
        self.jobs: list[Job] = []
        self.submit = lambda job: self.jobs.append(job)

    def advance(self) -> list[tuple[Job, Exception]]:
        refused = [(job, NotRecordedError("Not recorded.")) for job in self.jobs]
        self.jobs = []
        return refused

    def has_room(self) -> bool:
        return True

    def release(self, problem: str) -> int:
        return 0

    def start(self) -> None:
        pass

    def close(self) -> None:
        pass


def at_version(policy: str, version: int) -> str:
    return f"{policy}:version={version}" if policy.startswith(VERSIONED) else policy


def compare(folder: Path, stored: dict[str, voting.Rows], version: int) -> None:
    names = {at_version(policy, version): policy for policy in stored}
    counts: dict[str, Counter[str]] = {policy: Counter() for policy in stored}
    for t in load_trajectories(folder):
        assert t.trial
        policy = names[t.trial.policy]
        was = stored[policy].get(t.trial.problem)
        if was is None:
            continue
        count = counts[policy]
        count["rows"] += 1
        if t.error:
            count["not recorded"] += 1
            continue
        now = voting.line(t)
        count["identical"] += all(now[key] == was[key] for key in now.keys() - {"policy"})
        for key in ("right", "answered", "generated"):
            count[f"{key}, stored"] += int(was[key])
            count[f"{key}, now"] += int(now[key])
    for policy, count in counts.items():
        print(at_version(policy, version), dict(count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", help="svamp or gsm8k.")
    parser.add_argument("data")
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--policy", action="append", help="Default: all that the table has.")
    parser.add_argument("--version", type=int, default=1, help="Of self-correct.")
    args = parser.parse_args()
    table = voting.read(RESULTS / f"{args.table}.csv")
    table = {policy: table[policy] for policy in args.policy or table}
    with tempfile.TemporaryDirectory() as temporary:
        recorded, out = Path(temporary, "recorded"), Path(temporary, "out")
        recordings.unpack(sorted(RESULTS.glob(f"{args.table}*.xz")), recorded, "bfloat16")
        flags = {"skip": args.skip, "limit": args.limit, "task": "math", "max_branch_tokens": 256}
        flags["policy"] = [at_version(policy, args.version) for policy in table]
        sweep = Sweep.make(args.data, flags | {"replay": recorded, "out": out})
        info = read_manifest(recorded).backend
        assert info
        run_sweep(sweep, backend=lambda: TokenizerOnly(info))
        compare(out, table, args.version)
