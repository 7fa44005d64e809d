"""Write the problems that the default policy is tuned on, and those that it is measured on.

    python benchmarks/default_policy/rows.py DATA OUT

DATA holds gsm8k/{train,test}.jsonl, math500/test.jsonl and bbh/*.json. The sets take turns in each file, so
its first rows are an even mix, however many are run. No MATH row and no date question is tuned on.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

Row = dict[str, str]

KEPT_OUT = "date_understanding"
SHORTEST = 200
FIRST_REPORTED = 100
"""Of GSM8K's test rows, and of each BBH task's."""
TUNED = 50
REPORTED = 60
WORDINGS = {
    "boolean_expressions": "Work out whether this Boolean expression is True or False.\n{}",
    "web_of_lies": "{} Work it out, and answer Yes or No.",
    "word_sorting": '{}\nFinish with "The answer is" and the sorted words, with only spaces between them.',
}
"""These tasks' own inputs do not say what kind of answer is wanted."""


def lines(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def gsm8k(data: Path, split: str, start: int) -> Iterator[Row]:
    for number, row in list(enumerate(lines(data / "gsm8k" / f"{split}.jsonl"), 1))[start:]:
        answer = row["answer"].rpartition("####")[2].strip()
        yield {"id": f"gsm8k-{split}-{number}", "question": row["question"], "answer": answer}


def math500(data: Path) -> Iterator[Row]:
    rows = dict(enumerate(lines(data / "math500" / "test.jsonl"), 1))
    shortest = sorted(rows, key=lambda number: len(rows[number]["solution"]))[:SHORTEST]
    for number in sorted(shortest):
        yield {"id": f"math-{number}", "question": rows[number]["problem"], "answer": rows[number]["answer"]}


def bbh(data: Path, start: int, without: str = "") -> Iterator[Row]:
    paths = [path for path in sorted((data / "bbh").glob("*.json")) if path.stem != without]
    tasks = {path.stem: json.loads(path.read_text())["examples"] for path in paths}
    for place in range(start, start + FIRST_REPORTED):
        for name, examples in tasks.items():
            row = examples[place]
            question = WORDINGS.get(name, "{}").format(row["input"])
            yield {"id": f"bbh-{name}-{place + 1}", "question": question, "answer": row["target"]}


def write(path: Path, each: int, *sets: Iterator[Row]) -> None:
    turns = list(zip(*sets, strict=False))[:each]
    path.write_text("".join(f"{json.dumps(row)}\n" for row in chain(*turns)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    write(args.out / "tune.jsonl", TUNED, gsm8k(args.data, "train", 0), bbh(args.data, 0, KEPT_OUT))
    reported = gsm8k(args.data, "test", FIRST_REPORTED), math500(args.data), bbh(args.data, FIRST_REPORTED)
    write(args.out / "report.jsonl", REPORTED, *reported)
