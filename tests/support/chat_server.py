"""An OpenAI-compatible server on loopback, whose behaviour each test writes as a function."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.asking import ask, request

KEY = "sk-loopback-0123456789abcdef"


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False  # the connection closes halfway through the body
    drip: str = ""  # "head" or "body": that part never ends, though bytes keep coming


def completion(text="Yes.", *, finish="stop", logprobs=None, usage=None, **message):
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    return Response({"choices": [{**choice, "logprobs": logprobs and {"content": logprobs}}], "usage": usage})


def failure(status, message="no", *, code=None, **headers):
    return Response({"error": {"message": message, "code": code}}, status, {"retry-after-ms": "1", **headers})


def prompt_of(body):
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = respond
        self.bodies = []
        self.keys = set()
        self.posts = []  # path and headers


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        self.send(Response({"data": []}))

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(length)) < length:
            return  # the client hung up
        body = json.loads(sent)
        self.server.bodies.append(body)
        self.server.posts.append((self.path, self.headers))
        self.server.keys.add(self.headers["Authorization"])
        self.send(self.server.respond(body))

    def send(self, response):
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        with suppress(ConnectionError):  # the client has timed out
            self.send_response(response.status)
            size = None if response.drip else len(body)
            headers = {"Content-Type": "application/json", "Content-Length": size, **response.headers}
            for name, value in headers.items():
                if value is not None:
                    self.send_header(name, str(value))
            while response.drip == "head":
                self.flush_headers()
                self.wfile.write(b"x")
                time.sleep(0.05)
            self.end_headers()
            while response.drip == "body":
                self.wfile.write(b" ")
                time.sleep(0.05)
            self.wfile.write(body[: len(body) // 2] if response.cut else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(respond):
    with Server(respond) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def answers(respond, asked=None, **settings):
    with serving(respond) as server:
        return ask("openai:toy", asked or [request()], url=server.url, **settings), server
