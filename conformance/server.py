"""A server that keeps what it is sent, and answers as a case tells it to."""

import gzip
import json
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SIGNALS = ("spans", "logs", "metrics", "scores", "feedback")


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    """By lower-case name."""
    raw: bytes
    time: float = field(default_factory=time.monotonic)
    status: int | None = None

    @property
    def json(self) -> Any:
        is_packed = self.headers.get("content-encoding") == "gzip"
        return json.loads(gzip.decompress(self.raw) if is_packed else self.raw)

    def is_for(self, route: str) -> bool:
        return self.target.partition("?")[0].endswith(f"/{route}")


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)


Script = Callable[[Request], Reply | None]
"""None hangs up without an answer."""


class Server:
    """It passes requests on to `upstream`, or without one takes every batch, until `script` is set."""

    def __init__(self, upstream: str | None = None) -> None:
        self.upstream = upstream
        self.script: Script = self.serve
        self.requests: list[Request] = []
        self._released = threading.Event()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._http.handlers = set()
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    @property
    def open_connections(self) -> int:
        return len(self._http.handlers)

    def serve(self, request: Request) -> Reply | None:
        if self.upstream is None:
            batch = request.json
            count = sum(len(batch.get(signal) or []) for signal in SIGNALS)
            return Reply(200, {"accepted": count, "rejected": [], "duplicate": False})
        with suppress(OSError, HTTPException), closing(HTTPConnection(self.upstream)) as connection:
            connection.request(request.method, request.target, request.raw, request.headers)
            response = connection.getresponse()
            return Reply(response.status, json.loads(response.read() or "{}"))
        return None

    def hold(self, request: Request) -> Reply | None:
        """Gives no answer until `release`."""
        self._released.wait()
        return self.serve(request)

    def first(self, route: str, *scripts: Script) -> None:
        """Answers the next requests for `route` with each of `scripts` in turn."""
        left = list(scripts)
        self.script = lambda request: (left.pop(0) if left and request.is_for(route) else self.serve)(request)

    def release(self) -> None:
        self.script = self.serve
        self._released.set()

    def sent(self, route: str) -> list[Request]:
        return [request for request in self.requests if request.is_for(route)]

    def taken(self, signal: str = "spans") -> list[Any]:
        batches = [request.json for request in self.sent("ingest") if request.status == 200]
        return [record for batch in batches for record in batch.get(signal) or []]

    def ended(self) -> dict[str, Any]:
        """The finished spans that it took, by name."""
        return {span["name"]: span for span in self.taken() if span.get("end_time")}

    def close(self) -> None:
        self._released.set()
        self._http.shutdown()
        self._http.server_close()


class _Http(ThreadingHTTPServer):
    owner: Server
    handlers: set["_Handler"]
    request_queue_size = 2048


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Http

    def handle(self) -> None:
        self.server.handlers.add(self)
        # A client may give a request up.
        with suppress(ConnectionError):
            super().handle()
        self.server.handlers.remove(self)

    def _answer(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        self.server.owner.requests.append(request)
        reply = self.server.owner.script(request)
        if reply is None:
            self.close_connection = True
            return
        request.status, body = reply.status, json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = _answer  # noqa: N815

    def log_message(self, *_: Any) -> None:
        """The requests are kept instead."""
