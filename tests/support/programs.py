"""Real llama.cpp and Ollama servers on loopback, with SmolLM2-135M. Without the programs, tests skip."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from huggingface_hub import snapshot_download
from tiny import REAL_MODEL

INSTALLED = Path(__file__).parents[2] / ".venv" / "servers"
"""Where scripts/setup-servers puts them."""

THINKING_JINJA = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('System role not supported') }}"
    "{% endif %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking %}<think>\n{% else %}<think>\n\n</think>\n\n{% endif %}{% endif %}"
)
THINKING_GO = (
    '{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}\n'
    "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>\n{{ end }}{{ end }}"
    "<|im_start|>assistant\n{{ if and $.IsThinkSet (not $.Think) }}<think>\n\n</think>\n\n{{ end }}"
)
"""Templates with a switch for thinking, as Qwen3's have. One refuses a system message, and one drops it."""


def find(name):
    folders = [
        os.environ.get("DEMUR_TEST_SERVERS", ""),
        *map(str, INSTALLED.glob("*/bin")),
        os.environ["PATH"],
    ]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if found:
        return found
    if os.environ.get("DEMUR_REQUIRE_SERVERS"):
        pytest.fail(f"{name} is not installed.")
    pytest.skip(f"{name} is not installed. Put it on PATH, or run scripts/setup-servers.")


class Program:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.launch()
        for _ in range(600):
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/v1/models", trust_env=False).is_success:
                    return self
            time.sleep(0.1)
        self.kill()
        raise TimeoutError(f"{self.command[0]} did not start.")

    def __exit__(self, *exception):
        self.kill()

    def launch(self):
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        self.process = subprocess.Popen(self.command, env=self.env, start_new_session=True, **quiet)

    def kill(self):
        """With its children, and no warning."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, 9)
        self.process.wait()


class Ollama(Program):
    def __init__(self, home):
        super().__init__()
        self.home = home
        self.command = [find("ollama"), "serve"]
        self.env = os.environ | {"HOME": str(home), "OLLAMA_MODELS": str(home / "models")}
        self.env |= {"OLLAMA_HOST": f"127.0.0.1:{self.port}", "OLLAMA_NO_CLOUD": "1"}

    def import_model(self):
        """Returns the GGUF file that Ollama makes of it."""
        source = snapshot_download(REAL_MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        shutil.copytree(source, self.home / "source", ignore=shutil.ignore_patterns("onnx", "runs"))
        (self.home / "Modelfile").write_text("FROM ./source\nPARAMETER num_thread 1\n")
        command = [self.command[0], "create", "smol", "--quantize", "q8_0", "-f", self.home / "Modelfile"]
        subprocess.run(command, env=self.env, check=True, capture_output=True)
        shutil.rmtree(self.home / "source")
        (manifest,) = self.home.glob("models/manifests/*/*/smol/latest")
        layers = json.loads(manifest.read_text())["layers"]
        digest = next(layer["digest"] for layer in layers if layer["mediaType"].endswith(".model"))
        return self.home / "models" / "blobs" / digest.replace(":", "-")

    @contextmanager
    def with_template(self, template):
        """The same weights under another name, for as long as the block lasts."""
        body = {"model": "thinker", "from": "smol", "template": template, "stream": False}
        with httpx.Client(base_url=self.url, trust_env=False, timeout=60) as http:
            http.post("/api/create", json=body).raise_for_status()
            try:
                yield "thinker"
            finally:
                http.request("DELETE", "/api/delete", json={"model": "thinker"})


class LlamaServer(Program):
    def __init__(self, gguf, template=None):
        super().__init__()
        self.env = None
        self.command = [find("llama-server"), "-m", gguf, "--alias", "smol", "--host", "127.0.0.1"]
        self.command += ["--port", str(self.port), "--offline", "--no-webui", "-c", "2048", "-np", "2"]
        self.command += ["-t", "1", *(["--jinja", "--chat-template", template] if template else [])]
