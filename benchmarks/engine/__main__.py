"""The engine's speed, memory and start-up beside its peers'.

In each round the contestants take the same problem in turn, in an order that reverses from round to round.
Figures are saved as they come, and one that is already in the file is not taken again.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import torch
from table import table
from workload import Figures, Work

from demur import load_problems
from demur.backends.local.hub import locate
from demur.backends.local.revision import weight_files
from demur.backends.local.text import Text
from demur.backends.local.tokenizer import load_tokenizer
from demur.backends.local.weight_cache import cache_folder
from demur.core.defaults import DEFAULT_MODEL
from demur.tasks.loading import load_task

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Turn:
    """One process, which takes one or more measures."""

    contestant: str
    script: str
    measures: tuple[str, ...]
    gguf: str | None = None


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/engine.json"))
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--data", default=HERE.parents[1] / "examples" / "problems.jsonl")
    parser.add_argument("--skip", type=int, default=0, help="rows to leave out first")
    parser.add_argument("--rounds", type=int, default=4, help="of one answer, the samples and start-up")
    parser.add_argument("--long-rounds", type=int, default=3, help="of everything that takes longer")
    parser.add_argument("--quick", action="store_true", help="fewer problems and shorter answers, for tuning")
    parser.add_argument("--only", nargs="+", help="take just these measures, such as one or start")
    parser.add_argument("--llama-server", help="the program; llama.cpp is measured on each --gguf")
    parser.add_argument("--gguf", nargs="+", default=[], help="files, named for their types, as Q8_0.gguf")
    parser.add_argument("--baseline", help="a folder from which another version of Demur can be imported")
    return parser.parse_args()


def schedule(args: argparse.Namespace) -> Iterator[tuple[int, Turn]]:
    """The turns that are compared with each other run next to each other."""

    def processes(measure: str) -> list[Turn]:
        names = ["Demur", "baseline"] if args.baseline else ["Demur"]
        return [Turn(name, "process", (measure,)) for name in names]

    def in_turn(number: int, turns: list[Turn]) -> Iterator[tuple[int, Turn]]:
        return ((number, turn) for turn in (reversed(turns) if number % 2 else turns))

    peers = [
        Turn(f"llama.cpp {Path(file).stem}", "llama_cpp", ("one", "samples"), file) for file in args.gguf
    ]
    for number in range(args.rounds):
        turns = [Turn("Demur", "ours", ("one", "samples")), *peers]
        if number < args.long_rounds:
            turns[0] = Turn("Demur", "ours", ("one", "samples", "undrafted", "scoring"))
            turns.append(Turn("`generate`", "stock", ("one", "samples")))
        yield from in_turn(number, turns)
        yield from in_turn(number, processes("start"))
    for number in range(args.long_rounds):
        yield number, Turn("Demur", "process", ("question",))
        yield number, Turn("Demur", "ours", ("many",))
    yield 0, Turn("Demur", "process", ("first_question",))
    if args.baseline:
        yield 0, Turn("baseline", "process", ("question",))


def workload(args: argparse.Namespace) -> Work:
    rows = [problem.question for problem in load_problems(args.data)[args.skip :]]
    # A short file is gone through again with the rows numbered, so that no two prompts are the same.
    repeats = (f"{n}. {question}" for n, question in enumerate(itertools.cycle(rows), len(rows) + 1))
    questions = list(itertools.islice(itertools.chain(rows, repeats), 16 if args.quick else 48))
    source = locate(args.model, None)
    text = Text(load_tokenizer(source.path, local_files_only=source.complete), None)
    task = load_task("math")
    chats = (task.prompt([{"role": "user", "content": question}]) for question in questions)
    prompts = [list(text.encode_chat(chat, False).ids) for chat in chats]
    caps = (32, 16) if args.quick else (128, 64)
    return Work(args.model, questions, prompts, *caps, torch.get_num_threads(), args.llama_server)


def take(turn: Turn, number: int, work: Work, baseline: str | None) -> Figures:
    print(time.strftime("%X"), f"round {number + 1}:", turn.contestant, *turn.measures, file=sys.stderr)
    order = [*range(number, len(work.questions)), *range(number)]
    questions = [work.questions[row] for row in order]
    own = replace(work, questions=questions, prompts=[work.prompts[row] for row in order], gguf=turn.gguf)
    env = os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    if turn.contestant == "baseline":
        env["PYTHONPATH"] = str(baseline)
    if "start" in turn.measures:
        read_weights(work.model)
    env["BEGAN"] = str(time.time())
    command = [sys.executable, str(HERE / f"{turn.script}.py"), *turn.measures]
    ran = subprocess.run(command, input=json.dumps(asdict(own)), env=env, text=True, stdout=subprocess.PIPE)
    if ran.returncode:
        return {}
    figures = json.loads(ran.stdout.splitlines()[-1])
    return {f"{turn.contestant}/{measure}": values for measure, values in figures.items()}


def read_weights(model: str) -> None:
    """Put the files in the system's cache, so that a start does not depend on what ran before it."""
    quantised = cache_folder().glob(f"{Path(model).name}-*/*.int8")
    buffer = bytearray(2**24)
    for path in (*weight_files(locate(model, None).folder), *quantised):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def main() -> None:
    args = arguments()
    work = workload(args)
    setting = {"model": args.model, "data": Path(args.data).name, "skip": args.skip, "quick": args.quick}
    setting |= {"threads": work.threads, "torch": version("torch"), "transformers": version("transformers")}
    saved = json.loads(args.out.read_text()) if args.out.exists() else {"setting": setting, "rounds": {}}
    if saved["setting"] != setting:
        sys.exit(f"{args.out} holds figures for another setting. Give another --out.")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    for number, turn in schedule(args):
        figures = saved["rounds"].setdefault(str(number), {})
        asked = (measure for measure in turn.measures if not args.only or measure in args.only)
        wanted = tuple(measure for measure in asked if f"{turn.contestant}/{measure}" not in figures)
        if wanted:
            figures |= take(replace(turn, measures=wanted), number, work, args.baseline)
            args.out.write_text(json.dumps(saved, indent=1) + "\n")
    print(table(saved["rounds"]))


main()
