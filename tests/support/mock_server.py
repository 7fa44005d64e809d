"""A server on loopback that speaks as vLLM's does, or as a plain OpenAI one, and fails when it is told to."""

import json
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stand_ins import STOP, decode, encode, generate, reciting, render, sums


class MockServer(ThreadingHTTPServer):
    """`fault(path, body)` gives None, or (status, reply, headers) to send instead, or a way to fail:
    "drop" the connection, "cut" it in mid-reply, send the reply slowly ("drip", "drip-headers"), or "hang"
    until the client closes the connection, which releases `hung_up`.

    `kind` is "vllm", "completions" (OpenAI's routes alone) or "chat" (only that one). It takes any schema,
    and with `schemas` keeps to it.
    """

    request_queue_size = 128

    def __init__(self, kind="vllm", model=None, *, fault=None, log_probs=True, schemas=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kind = kind
        self.model = model or reciting(sums)
        self.log_probs = log_probs
        self.schemas = schemas
        self.hung_up = threading.Semaphore(0)
        self.fault = fault or (lambda path, body: None)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.faults = 0
        self.delivered = 0
        self.authorization = None
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client may leave at any time
            super().handle_error(request, client_address)

    def answer(self, path, body):
        if path == "/v1/models":
            context = {} if self.kind == "chat" else {"max_model_len": 1024}
            return {"data": [{"id": "tiny", "owned_by": self.kind, **context}]}
        if path == "/v1/chat/completions":
            return self._chat(body)
        if path == "/v1/completions" and self.kind != "chat":
            return self._completion(body)
        if path == "/tokenize" and self.kind == "vllm":
            text = body["prompt"] if "prompt" in body else render(body["messages"], **_switches(body))
            return {"tokens": encode(text)}
        if path == "/detokenize" and self.kind == "vllm":
            return {"prompt": decode(body["tokens"])}
        return None

    def _generate(self, prompt, body):
        size = body.get("max_tokens") or body["max_completion_tokens"]
        schema = schema_in(body) if self.schemas else None
        ids, tops, reason = generate(
            self.model, prompt, size, body.get("seed"), body.get("temperature"), schema
        )
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(ids)}
        usage["prompt_tokens_details"] = {"cached_tokens": len(prompt) - 1}
        return ids, tops, {"finish_reason": reason}, usage

    def _completion(self, body):
        prompt = encode(body["prompt"]) if isinstance(body["prompt"], str) else body["prompt"]
        ids, tops, choice, usage = self._generate(prompt, body)
        name = "token_id:{}".format if body.get("return_tokens_as_token_ids") else lambda t: decode([t])
        log_probs = {
            "tokens": list(map(name, ids)),
            "token_logprobs": [top[token] for token, top in zip(ids, tops, strict=True)],
            "top_logprobs": [{name(t): top[t] for t in sorted(top, key=top.get)} for top in tops],
        }
        choice |= {"text": _said(ids), "logprobs": log_probs if self.log_probs else None}
        return {"choices": [choice | ({"token_ids": ids} if self.kind == "vllm" else {})], "usage": usage}

    def _chat(self, body):
        ids, tops, choice, usage = self._generate(encode(render(body["messages"])), body)
        entries = [
            {
                **_entry(token, top),
                "top_logprobs": [_entry(rival, top) for rival in top][: body.get("top_logprobs")],
            }
            for token, top in zip(ids, tops, strict=True)
            if token != STOP
        ]
        log_probs = {"content": entries} if self.log_probs and body.get("logprobs") else None
        return {
            "choices": [choice | {"message": {"content": _said(ids)}, "logprobs": log_probs}],
            "usage": usage,
        }


def schema_in(body):
    if "response_format" in (body or ()):
        return body["response_format"]["json_schema"]["schema"]
    return (body or {}).get("structured_outputs", {}).get("json")


def _switches(body):
    return body.get("chat_template_kwargs", {})


def _said(ids):
    return decode([token for token in ids if token != STOP])


def _entry(token, top):
    return {"token": decode([token]), "logprob": top[token]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        size = int(self.headers.get("Content-Length", 0))
        body = json.loads(self.rfile.read(size)) if size else None
        server.authorization = self.headers.get("Authorization")
        server.headers = self.headers
        server.calls.append((self.path, body))
        fault = server.fault(self.path, body)
        reply = server.answer(self.path.partition("?")[0], body) if fault in (None, "cut") else None
        with server.lock:
            server.faults += fault is not None
            if not fault and "usage" in (reply or ()):
                server.delivered += reply["usage"]["completion_tokens"]
        self.close_connection = isinstance(fault, str)
        if fault == "drip":
            self._drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
        elif fault == "drip-headers":
            self._drip(b"HTTP/1.1 200 OK\r\nServer: ")
        elif fault == "hang":
            with suppress(ConnectionError):
                self.rfile.read(1)
            server.hung_up.release()
        elif fault != "drop":
            usual = (200, reply, {}) if reply else (404, {"error": {"message": "Not found"}}, {})
            self._send(*(fault if isinstance(fault, tuple) else usual), cut=fault == "cut")

    do_GET = do_POST

    def _send(self, status, reply, headers, cut):
        text = reply if isinstance(reply, str) else json.dumps(reply)
        data = text.encode(errors="surrogatepass")
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if cut else data)

    def _drip(self, opening):
        """A byte at a time, for 20 seconds."""
        with suppress(ConnectionError):
            self.wfile.write(opening)
            for _ in range(400):
                time.sleep(0.05)
                self.wfile.write(b" ")

    def log_message(self, *_):
        pass


def at_random(rate, rng):
    """Each kind of fault that may pass, on about `rate` of the calls."""
    kinds = [
        "drop",
        "cut",
        (429, {"error": {"message": "Slow down"}}, {"Retry-After": 0}),
        (500, {"error": {"message": "Out of memory"}}, {}),
        (502, "<html>Bad gateway</html>", {}),
        (200, {"error": {"message": "The engine died"}}, {}),
    ]
    return lambda path, body: rng.choice(kinds) if rng.random() < rate else None
