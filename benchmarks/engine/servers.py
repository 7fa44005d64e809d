"""llama.cpp's server on loopback, alone and under its-hub's self-consistency. It needs `its-hub[lm]`."""

from __future__ import annotations

import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from workload import SAMPLES, TEMPERATURE, Work, serve, timed


@contextmanager
def _server(work: Work, slots: int) -> Iterator[str]:
    """A fresh server, so that nothing is cached."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(work.llama_server), "-m", str(work.gguf), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--offline", "--no-webui", "-c", str(512 * slots), "-np", str(slots)]
    command += ["--top-k", "0", "--top-p", "1", "--min-p", "0", "--chat-template", "chatml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            for _ in range(240):
                with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
                    break
                time.sleep(0.5)
            yield url
        finally:
            process.kill()


def _post(url: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def _complete(url: str, prompt: list[int], cap: int, **more: Any) -> int:
    body = {"prompt": prompt, "n_predict": cap, "temperature": 0, **more}
    replies = _post(f"{url}/completion", body)
    return sum(reply["tokens_predicted"] for reply in (replies if isinstance(replies, list) else [replies]))


def llama_cpp(work: Work) -> dict[str, Any]:
    figures, cap = {}, work.batch_tokens
    with _server(work, 1) as url:
        asked = work.prompts[: work.singles]
        figures["one"] = timed(
            lambda: sum(_complete(url, p, work.answer_tokens, cache_prompt=False) for p in asked)
        )
    with _server(work, SAMPLES) as url:
        sampling = {"temperature": TEMPERATURE, "n_cmpl": SAMPLES, "seed": 0}
        figures["samples"] = timed(lambda: _complete(url, work.prompts[0], cap, **sampling))
    with _server(work, SAMPLES) as url, ThreadPoolExecutor(SAMPLES) as clients:
        figures["many"] = timed(lambda: sum(clients.map(lambda p: _complete(url, p, cap), work.prompts)))
    return figures


def its_hub(work: Work) -> dict[str, Any]:
    from its_hub import OpenAICompatibleLanguageModel, SelfConsistency
    from its_hub.api import ChatMessage

    with _server(work, SAMPLES) as url:
        model = OpenAICompatibleLanguageModel(
            f"{url}/v1", "none", "model", max_tokens=work.batch_tokens, temperature=TEMPERATURE
        )
        chat = [ChatMessage(**message) for message in work.chats[0]]

        def vote() -> int:
            result = SelfConsistency().infer(model, chat, budget=SAMPLES, return_response_only=False)
            return result.usage.completion_tokens

        return {"samples": timed(vote)}


if __name__ == "__main__":
    serve({measure.__name__: measure for measure in (llama_cpp, its_hub)})
