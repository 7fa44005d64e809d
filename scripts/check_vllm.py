"""Check every vLLM name that Demur uses against vLLM's source, without importing it.

    python scripts/check_vllm.py            # the installed vLLM
    python scripts/check_vllm.py 0.36.0     # a release, which pip downloads
    python scripts/check_vllm.py PATH       # a wheel, or a folder that holds vllm/

The names are not listed here. Demur's own code is run against the tests' stand-ins, which have only the
members that it needs; those members, and whatever crossed the wire, must all exist in the source.
"""

from __future__ import annotations

import ast
import importlib.util
import inspect
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import stand_ins
from mock_server import MockServer

from demur import Agent
from demur.backends import ModelOptions
from demur.backends.vllm import engine_settings

Check = tuple[str, str, Iterable[str]]
"""A file, a class or function in it ("" for the module itself), and names that it must have."""

CLASSES = {
    "LLM": "entrypoints/llm.py",
    "LLMEngine": "v1/engine/llm_engine.py",
    "EngineCoreClient": "v1/engine/core_client.py",
    "ModelConfig": "config/model.py",
    "SamplingParams": "sampling_params.py",
    "StructuredOutputsParams": "sampling_params.py",
    "RequestOutputKind": "sampling_params.py",
    "RequestOutput": "outputs.py",
    "CompletionOutput": "outputs.py",
    "Logprob": "logprobs.py",
}
COMPLETION = "entrypoints/openai/completion/protocol.py"
TOKENIZE = "entrypoints/serve/tokenize/protocol.py"
COMMON = "entrypoints/serve/engine/protocol.py"
LITERALS = {
    "entrypoints/serve/tokenize/api_router.py": ["/tokenize", "/detokenize"],
    "entrypoints/openai/completion/api_router.py": ["/v1/completions"],
    "entrypoints/openai/models/api_router.py": ["/v1/models"],
    "entrypoints/generate/base/serving.py": ["token_id:"],
    "v1/engine/__init__.py": ["stop", "length"],
    "config/model.py": ["raw_logprobs"],
    "envs.py": ["VLLM_LOGGING_STREAM", "VLLM_NO_USAGE_STATS"],
    COMMON: ["vllm"],
}


def in_process() -> Iterator[Check]:
    for module, contents in stand_ins.MODULES.items():
        stem = module.removeprefix("vllm").lstrip(".")
        yield {"": "__init__.py", "inputs": "inputs/__init__.py"}.get(stem, f"{stem}.py"), "", vars(contents)
    for name, file in CLASSES.items():
        ours = ast.parse(inspect.getsource(getattr(stand_ins, name))).body[0]
        yield file, name, [member for member in members(ours) if not member.startswith("_")]
    yield "inputs/engine.py", "tokens_input", inspect.signature(stand_ins.tokens_input).parameters
    yield "engine/arg_utils.py", "EngineArgs", engine_settings(ModelOptions(), beside_a_copy=True)


def over_http() -> Iterator[Check]:
    with MockServer() as server, Agent(server.url, policy="greedy", thinking=False) as agent:
        agent.solve("Add 3 and 4.")
        for path, body in server.calls:
            reply = server.answer(path, body)
            if path == "/v1/models":
                yield COMMON, "ModelList", reply
                yield COMMON, "ModelCard", reply["data"][0]
            elif path == "/tokenize":
                yield (
                    TOKENIZE,
                    "TokenizeChatRequest" if "messages" in body else "TokenizeCompletionRequest",
                    body,
                )
                yield TOKENIZE, "TokenizeResponse", reply
            elif path == "/detokenize":
                yield TOKENIZE, "DetokenizeRequest", body
                yield TOKENIZE, "DetokenizeResponse", reply
            else:
                yield COMPLETION, "CompletionRequest", body
                yield "sampling_params.py", "StructuredOutputsParams", body.get("structured_outputs", ())
                yield COMPLETION, "CompletionResponse", reply
                yield COMPLETION, "CompletionResponseChoice", reply["choices"][0]
                yield COMPLETION, "CompletionLogProbs", reply["choices"][0]["logprobs"]
                yield COMMON, "UsageInfo", reply["usage"]
                yield COMMON, "PromptTokenUsageInfo", reply["usage"]["prompt_tokens_details"]


def members(scope: Any) -> set[str]:
    """What a module or class defines. Parameters are given by place, as `add_request#1=request_id`."""
    if isinstance(scope, ast.FunctionDef):
        return {argument.arg for argument in scope.args.args}
    found = set()
    for node in ast.walk(scope):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            found.add(node.attr)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name)
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.add(node.name)
        if isinstance(node, ast.FunctionDef):
            found |= {f"{node.name}#{n}={argument.arg}" for n, argument in enumerate(node.args.args) if n}
        targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
        found |= {target.id for target in targets if isinstance(target, ast.Name)}
    return found


def parse(package: Path, file: str) -> ast.Module:
    return ast.parse((package / file).read_bytes() if (package / file).exists() else "")


def check(package: Path) -> dict[str, bool]:
    wanted: dict[tuple[str, str], set[str]] = {}
    for file, name, names in (*in_process(), *over_http()):
        wanted.setdefault((file, name), set()).update(names)
    results = {}
    for (file, name), names in wanted.items():
        tree = parse(package, file)
        scopes = [node for node in tree.body if getattr(node, "name", None) == name] if name else [tree]
        known = set().union(*map(members, scopes))
        results |= {f"{file}: {name or 'module'} has {member}": member in known for member in sorted(names)}
    for file, texts in LITERALS.items():
        known = {node.value for node in ast.walk(parse(package, file)) if isinstance(node, ast.Constant)}
        results |= {f"{file}: says {text!r}": text in known for text in texts}
    return results


def locate(given: str | None, scratch: Path) -> Path:
    if given is None:
        spec = importlib.util.find_spec("vllm")
        if not spec or not spec.origin:
            sys.exit("vLLM is not installed. Give a version, a wheel or a folder.")
        return Path(spec.origin).parent
    if (path := Path(given)).is_dir():
        return path / "vllm"
    if not path.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:"]
        if subprocess.run([*pip, "--dest", scratch, f"vllm=={given}"]).returncode:
            sys.exit(f"{given} is no file, folder or version of vLLM that pip can fetch.")
        (path,) = scratch.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(scratch, [name for name in wheel.namelist() if name.endswith(".py")])
    return scratch / "vllm"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = check(locate(sys.argv[1] if sys.argv[1:] else None, Path(scratch)))
    missing = [claim for claim, holds in results.items() if not holds]
    print(*(f"Not so: {claim}" for claim in missing), sep="\n", end="\n" * bool(missing))
    print(f"{len(results) - len(missing)} of {len(results)} names found.")
    sys.exit(bool(missing))
