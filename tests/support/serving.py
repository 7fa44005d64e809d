"""`demur serve` in a thread on loopback, around a backend that the test holds."""

import socket
import threading
import time
from contextlib import contextmanager

import httpx
import openai
from scripted import Scripted, slips_once

from demur import testing
from demur.runtime.opening import open_runtime
from demur.server.listening import Server, reserve
from demur.server.request_queue import RequestQueue

ROUTE = "/v1/chat/completions"
RESPONSES = "/v1/responses"
ASKED = [{"role": "user", "content": "Add 3 and 4."}]


class Held(Scripted):
    """Does no work while `go` is clear, or for a step after the first while `go_on` is."""

    def __init__(self, script=slips_once, **options):
        super().__init__(script, **options)
        self.go, self.go_on = threading.Event(), threading.Event()
        self.go.set()
        self.go_on.set()

    def advance(self):
        later = getattr(self.waiting[0], "seen", 0)
        return super().advance() if (self.go_on if later else self.go).wait(0.005) else []


def until(condition, seconds=30):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.005)


class Served:
    def __init__(self, backend, queue, address, key):
        self.backend, self.queue, self.address = backend, queue, address
        self.url = "http://{}:{}".format(*address)
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        self.key = key

    def client(self, key=None):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key or self.key or "unused", max_retries=0)

    def ask(self, messages=ASKED, **more):
        return self.client().chat.completions.create(model="any", messages=messages, **more)

    def post(self, **body):
        return self.http.post(ROUTE, json={"messages": ASKED, **body})

    def send(self, body, length=None):
        """A request on a connection that the test can leave."""
        head = f"POST {ROUTE} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
        connection = socket.create_connection(self.address, timeout=30)
        connection.sendall(f"{head}content-length: {length or len(body)}\r\n\r\n{body}".encode())
        return connection


@contextmanager
def saying(replies, **settings):
    """A server whose model can say only these replies."""
    with serving(testing.Scripted(replies), **settings) as served:
        yield served


@contextmanager
def serving(backend=None, *, key=None, max_queue=64, timeout=None, **settings):
    backend = backend or Held()
    runtime, planner = open_runtime(backend=backend, **settings)
    with reserve("127.0.0.1", 0) as listener:
        queue = RequestQueue(runtime, planner, max_queue=max_queue, timeout=timeout)
        server, served = Server(queue, key), Served(backend, queue, listener.getsockname(), key)
        thread = threading.Thread(target=server.listen, args=[listener], daemon=True)
        thread.start()
        try:
            until(lambda: server.started)
            with served.http:
                yield served
        finally:
            runtime.close()
            server.should_exit = True
            thread.join(30)
