"""What the blocking and the asyncio transport share: requests, replies and when to try again."""

import gzip
import json
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from mcpd._context import random_bits
from mcpd._encode import Encoded, encode, join_object, to_bytes
from mcpd._errors import APIConnectionError, APIError, McpdError
from mcpd._settings import Settings
from mcpd._time import format_datetime
from mcpd._wire import to_wire

_GZIP_ABOVE = 1024


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Below `/api/v1/`, unless it starts with a slash."""
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Any = None
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Prepared:
    origin: tuple[str, int, bool]
    """Host, port, and whether to use TLS."""
    method: str
    target: str
    headers: dict[str, str]
    body: bytes | None
    timeout: float

    def unreachable(self, cause: BaseException) -> APIConnectionError:
        host, port, _ = self.origin
        return APIConnectionError(f"no answer from the daemon at {host}:{port}: {str(cause) or type(cause).__name__}")


def segment(value: str) -> str:
    return quote(value, safe="")


def prepare(settings: Settings, request: Request) -> Prepared:
    url = urlsplit(settings.endpoint)
    is_secure = url.scheme == "https"
    target = url.path + (request.path if request.path.startswith("/") else f"/api/v1/{request.path}")
    if query := {name: _parameter(value) for name, value in request.query.items() if value is not None}:
        target += f"?{urlencode(query)}"
    headers = {"Host": url.netloc.rpartition("@")[2], "User-Agent": "mcpd-python"}
    if settings.project:
        headers["X-Mcpd-Project"] = settings.project
    if settings.api_key:
        headers["Authorization"] = f"Bearer {settings.api_key}"
    if key := request.idempotency_key:
        if not key.isprintable():
            raise ValueError(f"idempotency_key: expected printable text, got {key!r}")
        # Headers are written as Latin-1, and the daemon reads this one as UTF-8.
        headers["Idempotency-Key"] = key.encode().decode("latin-1")
    body = None if request.body is None else to_bytes(_body(request.body))
    if body is not None:
        headers["Content-Type"] = "application/json"
        if len(body) > _GZIP_ABOVE:
            body, headers["Content-Encoding"] = gzip.compress(body, 1, mtime=0), "gzip"
    if request.method != "GET":
        headers["Content-Length"] = str(len(body or b""))
    wait_ms = (request.body if isinstance(request.body, dict) else request.query).get("wait_ms") or 0
    origin = (url.hostname or "", url.port or (443 if is_secure else 80), is_secure)
    return Prepared(origin, request.method, target, headers, body, settings.timeout + wait_ms / 1000)


def _body(body: Any) -> str:
    if isinstance(body, dict):
        return join_object({name: _member(value) for name, value in body.items() if value is not None})
    return _member(body)


def _member(value: Any) -> Encoded:
    return value if isinstance(value, Encoded) else encode(to_wire(value), 64 << 20)


def _parameter(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return format_datetime(value)
    return ",".join(value) if isinstance(value, (list, tuple)) else str(value)


@cache
def tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


def parse_reply(body: bytes) -> Any:
    try:
        return json.loads(body or b"{}")
    except ValueError:
        raise McpdError(f"expected JSON from the daemon, got {body[:200]!r}") from None


def refusal(status: int, retry_after: str | None, body: bytes) -> APIError:
    code, message = "http_error", body[:200].decode(errors="replace")
    # A proxy answers in a form of its own.
    with suppress(ValueError, LookupError, TypeError):
        error = json.loads(body)["error"]
        code, message = error["code"], error["message"]
    return APIError(status, code, message, _retry_after(retry_after or ""))


def _retry_after(header: str) -> float:
    try:
        return float(header) if header.isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0


def status_of(error: BaseException) -> int | None:
    return error.status if isinstance(error, APIError) else None


def is_transient(error: BaseException) -> bool:
    return isinstance(error, APIConnectionError) or status_of(error) in (429, 502, 503, 504)


class Backoff:
    """Doubles from 100 ms to 2 s, with jitter. The cap is low because a lease gets one fresh term after a restart."""

    def __init__(self) -> None:
        self._ceiling = 0.05

    def after(self, error: BaseException) -> float:
        self._ceiling = min(self._ceiling * 2, 2.0)
        delay = self._ceiling * (1 - random_bits(8) / 512)
        return max(delay, error.retry_after) if isinstance(error, APIError) else delay
