"""Runs each client's job, and its example in the guide, against `demur serve`. See scripts/test-clients."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GUIDE_URL = "http://127.0.0.1:8000/v1"
HEADINGS = {
    "openai": "OpenAI's Python library",
    "instructor": "instructor",
    "pydantic_ai": "pydantic-ai",
    "langchain": "LangChain",
    "litellm": "LiteLLM",
    "inspect": "Inspect",
    "lm_eval": "lm-evaluation-harness",
}
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYTHONPATH": str(HERE / "loopback"),
}


@contextmanager
def server(log: str) -> Iterator[str]:
    command = [sys.executable, "-m", "demur", "serve", "--port", "0", "--model", MODEL, "--max-tokens", "200"]
    keyless = os.environ | {"DEMUR_API_KEY": ""}
    with subprocess.Popen(
        [*command, "--log-dir", log], stderr=subprocess.PIPE, text=True, env=keyless
    ) as ran:
        assert ran.stderr
        try:
            for line in ran.stderr:
                if line.startswith("Serving"):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("demur serve did not start.")
            threading.Thread(target=sys.stderr.writelines, args=[ran.stderr], daemon=True).start()
            yield line.split()[-1]
        finally:
            ran.terminate()


@contextmanager
def recording(url: str, file: Path) -> Iterator[str]:
    """A proxy that saves each different request."""
    seen: dict[str, dict[str, Any]] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = {"method": self.command, "path": self.path, "body": json.loads(body or "null")}
            seen[json.dumps(request)] = request
            target = url.removesuffix("/v1") + self.path
            reply = httpx.request(self.command, target, json=request["body"], timeout=None, trust_env=False)
            self.send_response(reply.status_code)
            self.send_header("content-type", reply.headers["content-type"])
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}/v1"
        proxy.shutdown()
    file.write_text("".join(f"{line}\n" for line in seen))


def example(name: str, url: str) -> list[str]:
    """The command that runs a client's block of the guide."""
    section = (ROOT / "docs/guide/clients.md").read_text().partition(f"## {HEADINGS[name]}\n")[2]
    found = re.search(r"^```(python|sh)\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
    assert found
    return ["python" if found[1] == "python" else "sh", "-c", found[2].replace(GUIDE_URL, url)]


def passes(name: str, url: str, environment: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE / "jobs", folder, dirs_exist_ok=True)
        path = f"{environment.resolve() / 'bin'}{os.pathsep}{os.environ['PATH']}"
        variables = OFFLINE | {"PATH": path, "HOME": folder, "BASE_URL": url}
        for command in (example(name, url), ["python", f"use_{name}.py"]):
            ran = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
            if ran.returncode or "kept from reaching" in ran.stderr:
                print(ran.stdout, ran.stderr, sep="", file=sys.stderr)
            if ran.returncode:
                return False
        print(ran.stdout, end="")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path)
    parser.add_argument("clients", nargs="*", help=f"Of {', '.join(HEADINGS)}. Default: all.")
    parser.add_argument("--record", action="store_true")
    asked = parser.parse_intermixed_args()
    if not set(asked.clients) <= HEADINGS.keys():
        parser.error(f"choose clients from {', '.join(HEADINGS)}")
    failed = []
    with tempfile.TemporaryDirectory() as log, server(log) as served:
        for name in asked.clients or HEADINGS:
            file = ROOT / f"tests/server/client_requests/{name}.jsonl"
            with recording(served, file) if asked.record else nullcontext(served) as url:
                passed = passes(name, url, asked.environment)
            print(f"{name}: {'passed' if passed else 'FAILED'}\n", flush=True)
            failed += [] if passed else [name]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
