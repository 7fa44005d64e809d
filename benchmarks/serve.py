"""`demur serve` on loopback: many clients against one, a long run in which some clients leave, and the delay
that a slow, departed or oversized request causes to others.

    python benchmarks/serve.py clients --model HuggingFaceTB/SmolLM2-135M-Instruct
    python benchmarks/serve.py soak --cache-gb 0.02
    python benchmarks/serve.py delay

With no --model, a tiny one with random weights is made. Flags not listed here go to `demur serve`.
The long run exits with 1 unless every request is logged exactly once, and the last unless each delay is
under a second.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from demur.runtime.log import read_trajectories

ROOT = Path(__file__).parents[1]
QUESTIONS = [
    json.loads(row)["question"] for row in (ROOT / "examples/problems.jsonl").read_text().splitlines()
]
ROUTE = "chat/completions"


def question(number: int) -> str:
    """No two start alike, so none is answered from another's cache."""
    return f"Problem {number}. {QUESTIONS[number % len(QUESTIONS)]}"


def body(number: int, tokens: int, stream: bool = False) -> dict[str, Any]:
    return {
        "messages": [{"role": "user", "content": question(number)}],
        "max_tokens": tokens,
        "stream": stream,
    }


def make_tiny(folder: Path) -> str:
    import tiny

    tiny.model().save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return str(folder)


@contextmanager
def server(flags: list[str]) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "demur", "serve", "--port", "0", *flags]
    keyless = os.environ | {"DEMUR_API_KEY": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=keyless) as process:
        assert process.stderr
        try:
            for line in process.stderr:
                if found := re.fullmatch(r"Serving .* at (http://\S+)\n", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("demur serve did not start.")
            threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
            yield found[1], psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()


def drive(
    url: str, numbers: range, clients: int, ask: Callable[[httpx.AsyncClient, int], Awaitable[None]]
) -> None:
    """Each client asks its next question as soon as it is done with the last."""
    waiting = iter(numbers)

    async def client(http: httpx.AsyncClient) -> None:
        for number in waiting:
            await ask(http, number)

    async def together() -> None:
        async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as http:
            await asyncio.gather(*(client(http) for _ in range(clients)))

    asyncio.run(together())


def throughput(asked: argparse.Namespace, flags: list[str], clients: int) -> float:
    """Generated tokens per second, on a fresh server that has answered one other question."""
    tokens = []

    async def ask(http: httpx.AsyncClient, number: int) -> None:
        reply = await http.post(ROUTE, json=body(number, asked.tokens))
        tokens.append(reply.raise_for_status().json()["usage"]["completion_tokens"])

    with server(flags) as (url, _):
        drive(url, range(-1, 0), 1, ask)
        start = time.perf_counter()
        drive(url, range(asked.requests), clients, ask)
        seconds = time.perf_counter() - start
    total = sum(tokens[1:])
    print(
        f"{clients} at a time: {asked.requests} requests and {total:,} tokens in {seconds:.1f} s, "
        f"{asked.requests / seconds:.2f} requests/s, {total / seconds:.1f} tokens/s"
    )
    return total / seconds


def compare(asked: argparse.Namespace, flags: list[str], log: Path) -> None:
    alone = throughput(asked, flags, 1)
    gain = throughput(asked, flags, asked.clients) / alone
    print(f"{asked.clients} clients get {gain:.2f}× one client's tokens per second")


def soak(asked: argparse.Namespace, flags: list[str], log: Path) -> None:
    """Half of the requests stream. Of each kind, a tenth are dropped."""
    memory: list[int] = []
    dropped: list[int] = []

    async def ask(http: httpx.AsyncClient, number: int) -> None:
        stream, leaves = number % 2 == 1, number % 20 in (4, 15)
        request = body(number, asked.tokens * (16 if leaves else 1), stream)  # so that work is left to free
        if not leaves:
            reply = (await http.post(ROUTE, json=request)).raise_for_status()
            if stream and not reply.text.endswith("data: [DONE]\n\n"):
                raise RuntimeError(f"A stream failed: {reply.text[-300:]}")
        elif stream:
            async with http.stream("POST", ROUTE, json=request) as reply:
                reply.raise_for_status()
            dropped.append(number)
        else:
            with suppress(httpx.ReadTimeout):
                await http.post(ROUTE, json=request, timeout=httpx.Timeout(None, read=0.02))
                return
            dropped.append(number)

    with server(flags) as (url, process):
        for tenth in range(10):
            numbers = range(asked.requests * tenth // 10, asked.requests * (tenth + 1) // 10)
            drive(url, numbers, asked.clients, ask)
            memory.append(process.memory_info().rss)
    logged = [(t.question, t.status) for t in read_trajectories(log)]
    complete = Counter(text for text, _ in logged) == Counter(map(question, range(asked.requests)))
    statuses = ", ".join(f"{n} {status}" for status, n in Counter(s for _, s in logged).most_common())
    growth = memory[-1] / memory[1] - 1
    print(f"{asked.requests:,} requests, {len(dropped)} dropped; {len(logged):,} logged ({statuses})")
    print(f"Every request is logged exactly once: {'yes' if complete else 'no'}")
    print("Resident MB after each tenth:", ", ".join(f"{size / 1e6:.1f}" for size in memory))
    print(f"Growth after the first fifth: {growth:+.2%}")
    if not complete:
        sys.exit(1)


def nuisances() -> dict[str, bytes]:
    """Bodies within the limit of 1 MB, each costly in its own way."""

    def asking(text: str = "Hi", **more: Any) -> dict[str, Any]:
        return {"messages": [{"role": "user", "content": text}], "max_tokens": 4, **more}

    def typed(count: int, field: Callable[[int], Any]) -> dict[str, Any]:
        schema = {"type": "object", "properties": {f"p{n}": field(n) for n in range(count)}}
        return asking(response_format={"type": "json_schema", "json_schema": {"schema": schema}})

    parts = {"role": "user", "content": [{"type": "text", "text": "a"}] * 17}
    bodies = {
        "330,000 empty messages": {"messages": [{}] * 330_000},
        "35,000 parts": {"messages": [parts] * 2048},
        "90,000 unknown parameters": asking(**{f"{n:x}": 0 for n in range(90_000)}),
        "1 MB of words": asking("word " * 199_000),
        "1 MB of control tokens": asking("<|im_end|>" * 99_000),
        "3,000 fields in a schema": typed(3000, lambda _: {"type": "string"}),
        "Costly patterns in a schema": typed(100, lambda n: {"pattern": rf"^(?=a)\p{{L}}{{{100 + n}}}$"}),
    }
    return {name: json.dumps(each, separators=(",", ":")).encode() for name, each in bodies.items()}


@contextmanager
def connections(url: str, count: int, sent: bytes, length: int) -> Iterator[None]:
    """Clients that send a request, or part of one, read nothing, and leave when the block ends."""
    address = httpx.URL(url)
    head = f"POST /v1/{ROUTE} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    with ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection((address.host, address.port)))
            connection.sendall(f"{head}content-length: {length}\r\n\r\n".encode() + sent)
        yield


def post(url: str, content: bytes) -> int:
    headers = {"content-type": "application/json"}
    return httpx.post(
        f"{url}/{ROUTE}", content=content, headers=headers, timeout=60, trust_env=False
    ).status_code


class Bystander:
    """A client that asks for one token, and notes how much longer than usual that takes."""

    def __init__(self, http: httpx.Client) -> None:
        self.http = http
        self.usual = statistics.median(self.seconds() for _ in range(7))
        self.delays: list[float] = []

    def seconds(self) -> float:
        start = time.perf_counter()
        self.http.post(ROUTE, json=body(0, 1)).raise_for_status()
        return time.perf_counter() - start

    def watch(self, name: str, going_on: Callable[[], bool] = lambda: False) -> None:
        longest = self.seconds()
        while going_on():
            longest = max(longest, self.seconds())
        self.delays.append(max(0.0, longest - self.usual))
        print(f"{self.delays[-1]:.2f} s  {name}", flush=True)


@contextmanager
def bystander(url: str) -> Iterator[Bystander]:
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        yield Bystander(http)


def local_delays(flags: list[str]) -> list[float]:
    with server(flags) as (url, _), bystander(url) as other, ThreadPoolExecutor(1) as pool:
        for name, content in nuisances().items():
            status = pool.submit(post, url, content)
            other.watch(name, lambda status=status: not status.done())
            if status.result() not in (200, 400):
                sys.exit(f"That request got a {status.result()}.")
        with connections(url, 200, b"{", 1000):
            other.watch("200 clients that stall in mid-request")
        streamed = json.dumps(body(1, 32, stream=True)).encode()
        with connections(url, 8, streamed, len(streamed)):
            other.watch("8 clients that never read their streams")
        return other.delays


def upstream_delays(log: Path) -> list[float]:
    """The model is on a mock of another server, which takes 20 s over one question."""
    from mock_server import MockServer

    held = threading.Semaphore(0)

    def slow(path: str, sent: Any) -> str | None:
        if "Dawdle" not in json.dumps(sent):
            return None
        held.release()
        return "drip"

    question = json.dumps({"messages": [{"role": "user", "content": "Dawdle."}]}).encode()
    with MockServer("chat", fault=slow) as upstream:
        flags = ["--model", upstream.url, "--log-dir", str(log)]
        with server(flags) as (url, _), bystander(url) as other:
            with connections(url, 8, question, len(question)):
                if not all(held.acquire(timeout=10) for _ in range(8)):
                    sys.exit("The requests did not reach the other server.")
            other.watch("8 clients that leave while another server is slow")
            return other.delays


def delay(asked: argparse.Namespace, flags: list[str], log: Path) -> None:
    print("The longest delay to another client's request, with:")
    if max(*local_delays(flags), *upstream_delays(log)) > 1:
        sys.exit("A delay is over a second.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("kind", choices=["clients", "soak", "delay"])
    parser.add_argument("--model")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, help="Default: 64 for clients, 1,000 for soak.")
    parser.add_argument("--tokens", type=int, default=128, help="Each request's max_tokens.")
    asked, flags = parser.parse_known_args()
    measure = {"clients": compare, "soak": soak, "delay": delay}[asked.kind]
    asked.requests = asked.requests or (64 if asked.kind == "clients" else 1000)
    sys.path.append(str(ROOT / "tests/support"))
    with tempfile.TemporaryDirectory() as name:
        model, log = asked.model or make_tiny(Path(name, "model")), Path(name, "log")
        measure(asked, ["--model", model, "--log-dir", str(log), *flags], log)


if __name__ == "__main__":
    main()
