"""Bookings with instructor on llama.cpp's server, and with Demur, in turn on the same rows.

    python benchmarks/checks/versus.py DATA/bookings/report.jsonl runs/versus --python ENV/bin/python \\
        --llama-server llama.cpp/build/bin/llama-server --gguf SmolLM3-3B-Q8_0.gguf

Each side is warm: it has done one request, so the instructions and examples are in its cache.
"""

from __future__ import annotations

import argparse
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx
import tenacity
from booking_task import is_right
from bookings import MAX_TOKENS, TASK
from harness import append, read_rows

from demur import Agent, Task

Side = Callable[[list[str]], list[dict[str, Any]]]

_SLOT_TOKENS = 1536
_WARM_UP = "Is there a table for two on Friday?"


@contextmanager
def instructor_side(options: argparse.Namespace) -> Iterator[Side]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = [options.llama_server, "-m", options.gguf, "--host", "127.0.0.1", "--port", port, "--offline"]
    serve += [
        "--no-webui",
        "-t",
        options.threads,
        "-np",
        options.at_once,
        "-c",
        _SLOT_TOKENS * options.at_once,
    ]
    url = f"http://127.0.0.1:{port}"
    ask = [options.python, Path(__file__).with_name("instructor_side.py"), f"{url}/v1"]
    with ExitStack() as stack:
        server = subprocess.Popen(list(map(str, serve)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        stack.callback(server.kill)
        _wait_for(url)
        client = stack.enter_context(
            subprocess.Popen(ask, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )

        def extract(questions: list[str]) -> list[dict[str, Any]]:
            assert client.stdout
            print(json.dumps(questions), file=client.stdin, flush=True)
            return json.loads(client.stdout.readline())

        yield extract


@tenacity.retry(wait=tenacity.wait_fixed(0.2), stop=tenacity.stop_after_delay(120), reraise=True)
def _wait_for(url: str) -> None:
    httpx.get(f"{url}/health").raise_for_status()


def demur_side(agent: Agent, task: Task) -> Side:
    def extract(questions: list[str]) -> list[dict[str, Any]]:
        results = agent.solve_many(questions, task=task, max_tokens=MAX_TOKENS)
        return [
            {"record": json.loads(r.answer or "null"), "generated": r.usage.generated_tokens} for r in results
        ]

    return extract


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    for name in ("--python", "--llama-server", "--gguf"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument(
        "--sides", nargs="+", default=["instructor", "demur"], choices=["instructor", "demur"]
    )
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--limit", type=int, default=300)
    parser.add_argument("--at-once", type=int, default=1, help="rows in flight")
    parser.add_argument("--threads", type=int, default=2, help="of the server")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = read_rows(options.data)[options.skip : options.skip + options.limit]
    with ExitStack() as stack:
        sides = {}
        if "instructor" in options.sides:
            sides["instructor"] = stack.enter_context(instructor_side(options))
        if "demur" in options.sides:
            sides["demur"] = demur_side(stack.enter_context(Agent(preload=True)), TASK)
        for extract in sides.values():
            extract([_WARM_UP])
        for start in range(0, len(rows), options.at_once):
            for name, extract in sides.items():
                _measure(name, extract, rows[start : start + options.at_once], options.out)


def _measure(name: str, extract: Side, rows: list[dict[str, Any]], out: Path) -> None:
    began = time.perf_counter()
    replies = extract([row["question"] for row in rows])
    seconds = round((time.perf_counter() - began) / len(rows), 3)
    for row, reply in zip(rows, replies, strict=True):
        record = reply.pop("record")
        right = record is not None and is_right(record, row["answer"])
        found = {"id": row["id"], "arm": name, "answered": int(record is not None), "right": int(right)}
        append(out / "outcomes.jsonl", found | reply | {"seconds": seconds})


if __name__ == "__main__":
    main()
