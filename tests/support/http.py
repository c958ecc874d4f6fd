"""A loopback HTTP server that records each request and answers as it is told.

with HttpServer() as server:                      # answers 204 until told otherwise
    server.reply(Reply(503), Reply(json={"n": 1}))  # in turn; the last one stays
    server.reply(lambda request: Reply(json=request.json), path="/echo")
    ...
    assert server.requests[0].target == "/bikes?sizes=s,m"
"""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return parse_qs(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """`delay` is seconds, or an Event to wait for. `drop` hangs up unanswered; `cut` halfway through."""

    status: int = 200
    json: object = None
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)
    delay: float | threading.Event = 0
    drop: bool = False
    cut: bool = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def _serve(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            self.close_connection = True
            return
        reply = self.server.answer(
            Request(self.command, self.path, self.headers, body, self.client_address[1])
        )
        if isinstance(reply.delay, threading.Event):
            while not (reply.delay.wait(0.02) or self.server.closing.is_set()):
                pass
        elif reply.delay:
            self.server.closing.wait(reply.delay)
        self.close_connection |= reply.drop or reply.cut
        if not reply.drop:
            self._write(reply)

    def _write(self, reply):
        content, headers = reply.body, {}
        if reply.json is not None:
            content, headers = json.dumps(reply.json), {"Content-Type": "application/json"}
        content = content.encode() if isinstance(content, str) else content
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(content)} | headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if reply.cut else content)


class HttpServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests, self.connections = [], set()
        self.closing, self._lock = threading.Event(), threading.Lock()
        self._scripts = {None: [Reply(204)]}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply(self, *replies, path=None):
        """Each is a Reply, or a function from a Request to one."""
        self._scripts[path] = list(replies)
        return self

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            script = self._scripts.get(request.path) or self._scripts[None]
            reply = script.pop(0) if len(script) > 1 else script[0]
        return reply(request) if callable(reply) else reply

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.close()
