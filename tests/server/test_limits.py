"""Keys, limits, clients that leave, and requests that are not well formed."""

import gc
import json
import weakref
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from serving import ASKED, RESPONSES, ROUTE, serving, until

from demur import load_trajectories
from demur.server import schema_trial

JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def served():
    with serving() as served:
        yield served


def test_a_key_guards_all_but_health():
    with serving(key="secret") as served:
        assert served.ask().demur["answer"] == "7"
        with pytest.raises(openai.AuthenticationError, match="DEMUR_API_KEY"):
            served.client("secre").models.list()
        codes = [served.http.get(path).status_code for path in ("/health", "/metrics", "/openapi.json")]
        assert [*codes, served.post().status_code] == [200, 401, 401, 401]
        for sent, code in [("bearer secret", 200), ("Basic secret", 401), ("Bearer é".encode(), 401)]:
            headers = {"authorization": sent, "host": "demur.example"}
            assert served.http.get("/v1/models", headers=headers).status_code == code


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"host": "localhost:8000", "origin": "http://localhost:3000"}, 200),
        ({"host": "[::1]:8000", "content-type": "Application/JSON; charset=utf-8"}, 200),
        ({"host": "page.example"}, 403),
        ({"host": "127.0.0.1.page.example"}, 403),
        ({"host": "[::1"}, 403),
        ({"origin": "https://page.example"}, 403),
        ({"origin": "null"}, 403),
        ({"content-type": "text/plain"}, 415),
    ],
)
def test_without_a_key_a_web_page_is_refused(served, headers, code):
    reply = served.http.post(ROUTE, content=json.dumps({"messages": ASKED}), headers=JSON | headers)
    assert (reply.status_code, "error" in reply.json()) == (code, code != 200)


def test_a_body_over_the_limit_is_a_413(served):
    exact = json.dumps({"messages": ASKED}).ljust(1_000_000).encode()
    bodies = [exact, exact + b" ", iter([exact, b" "])]
    assert [served.http.post(ROUTE, content=body, headers=JSON).status_code for body in bodies] == [
        200,
        413,
        413,
    ]
    with served.send("", length=10**12) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_that_stalls_is_a_408(served, monkeypatch):
    monkeypatch.setattr("demur.server.guard.BODY_SECONDS", 0.01)
    with served.send("{", length=100) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe\xff",
        b"[" * 100_000,
        b'{"seed": ' + b"9" * 5000 + b"}",
        b'{"messages": [{"role": "user", "content": "\\ud800"}]}',
        b'{"messages": [{"role": "user", "content": "a"}], "\\ud800": 1}',
        b'{"messages": [{"role": "user", "content": "a"}], "temperature": NaN}',
    ],
    ids=lambda body: repr(body[-20:]),
)
def test_a_malformed_body_is_a_400(served, body):
    reply = served.http.post(ROUTE, content=body, headers=JSON)
    assert (reply.status_code, reply.json()["error"].keys()) == (400, {"message", "type", "param", "code"})


def test_a_wrong_route_says_which_there_are(served):
    replies = [served.http.post("/chat/completions"), served.http.get(ROUTE)]
    assert [reply.status_code for reply in replies] == [404, 405]
    assert all("ends in /v1" in reply.json()["error"]["message"] for reply in replies)


def test_a_full_queue_is_a_429_until_there_is_room():
    with serving(max_queue=2) as served, ThreadPoolExecutor(2) as pool:
        served.backend.go.clear()
        taken = [pool.submit(served.post) for _ in range(2)]
        until(lambda: len(served.queue.pending) == 2)
        with pytest.raises(openai.RateLimitError, match="--max-queue") as raised:
            served.ask()
        assert raised.value.response.headers["retry-after"] == "1"
        assert served.http.get("/health").json() == {"status": "ok"}
        served.backend.go.set()
        assert [*(reply.result().status_code for reply in taken), served.post().status_code] == [200] * 3


@pytest.mark.parametrize(("stream", "held"), [(False, "go"), (True, "go"), (True, "go_on")])
def test_a_client_that_leaves_frees_its_work_and_is_logged(stream, held, tmp_path, capfd):
    with serving(log_dir=tmp_path) as served:
        getattr(served.backend, held).clear()
        with served.send(json.dumps({"messages": ASKED, "stream": stream})) as connection:
            until(lambda: served.backend.waiting and served.queue.pending)
            if held == "go_on":
                assert connection.recv(12) == b"HTTP/1.1 200"
        until(lambda: not served.queue.pending)
        assert (served.backend.waiting, [t.status for t in load_trajectories(tmp_path)]) == (
            [],
            ["interrupted"],
        )
    assert "Traceback" not in capfd.readouterr().err


def test_nothing_is_kept_of_a_request_however_it_ended():
    with serving() as served:
        served.backend.go.clear()
        bodies = [{"messages": ASKED, "stream": stream} for stream in (False, True)] * 2
        connections = [served.send(json.dumps(body)) for body in bodies]
        until(lambda: sum(len(pending.calls) for pending in list(served.queue.pending)) == 4)
        trajectories = [weakref.ref(pending.first) for pending in served.queue.pending]
        for connection in connections[:2]:
            connection.close()
        until(lambda: len(served.queue.pending) == 2)
        served.backend.go.set()
        for connection in connections[2:]:
            with connection:
                assert connection.recv(12) == b"HTTP/1.1 200"
        until(lambda: not served.queue.pending)
        served.backend.jobs.clear()
        until(lambda: gc.collect() >= 0 and not any(t() for t in trajectories))


@pytest.mark.server
def test_schemathesis_finds_no_500_and_no_reply_outside_the_spec(served, monkeypatch):
    monkeypatch.setattr(schema_trial, "_in_another_process", schema_trial.objection_to)  # which is quicker
    spec, codes = schemathesis.openapi.from_url(f"{served.url}/openapi.json"), set()
    names = ["not_a_server_error", "status_code_conformance", "response_schema_conformance"]
    checks = [getattr(schemathesis.checks, name) for name in [*names, "content_type_conformance"]]
    posts = [
        spec[path]["POST"].as_strategy(generation_mode=schemathesis.GenerationMode(mode))
        for path in (ROUTE, RESPONSES)
        for mode in ("positive", "negative")
    ]
    others = [spec[path]["GET"].as_strategy() for path in spec if path not in (ROUTE, RESPONSES)]

    @settings(max_examples=200, deadline=None, derandomize=True, suppress_health_check=HealthCheck)
    @given(strategies.one_of(*posts, *others), strategies.booleans())
    def call(case, with_question):
        if with_question and isinstance(case.body, dict) and isinstance(case.body.get("messages"), list):
            case.body = {**case.body, "messages": [*case.body["messages"], *ASKED]}  # to get past the 400
        codes.add((case.path, case.call_and_validate(checks=checks).status_code))

    call()
    assert codes >= {(ROUTE, 400), (RESPONSES, 400), *((path, 200) for path in spec)}
