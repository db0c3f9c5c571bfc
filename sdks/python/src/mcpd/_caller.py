"""What the generated methods stand on."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, TypeVar

from mcpd import _async_http, _http
from mcpd._context import traceparent
from mcpd._recorder import Recorder
from mcpd._request import Request, prepare
from mcpd._wire import from_wire

T = TypeVar("T")


class _Base(Recorder):
    def _with_origin(self, run: dict[str, Any]) -> dict[str, Any]:
        """Links a new run to the active span, and gives it this client's service and capture setting."""
        origin = {
            "traceparent": traceparent(),
            "resource": self._settings.resource,
            "capture_payloads": self._settings.capture_payloads,
        }
        return run | {name: value for name, value in origin.items() if run[name] is None}


class Caller(_Base):
    def _call(self, request: Request, reply: type[T]) -> T:
        return from_wire(reply, _http.send(prepare(self._settings, request)))

    def _stream(self, request: Request) -> Generator[bytes, None, None]:
        return _http.stream(prepare(self._settings, request))


class AsyncCaller(_Base):
    async def _call(self, request: Request, reply: type[T]) -> T:
        return from_wire(reply, await _async_http.send(prepare(self._settings, request)))

    def _stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        return _async_http.stream(prepare(self._settings, request))
