"""Hooks a client's `request`, through which all its methods and helpers go. OpenAI's and Anthropic's are alike."""

from __future__ import annotations

import asyncio
import copy
import functools
import inspect
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcpd import _context
from mcpd._default import current_recorder
from mcpd._ledger import Ledger
from mcpd._recorder import Recorder
from mcpd._wrap.call import Exchange, ModelCall, harmless
from mcpd._wrap.messages import as_data
from mcpd._wrap.streams import before, tap

_RAW_HEADER = "X-Stainless-Raw-Response"


@dataclass(frozen=True)
class Tracing:
    routes: Mapping[str, type[Exchange]]
    provider: str
    recorder: Recorder | None
    asks_for_usage: bool = False


def patch(client: Any, tracing: Tracing) -> None:
    if not all(callable(getattr(client, name, None)) for name in ("request", "post", "copy")):
        raise TypeError(f"expected a client of the {tracing.provider} API, got {client!r}")
    is_patched = "_mcpd_tracing" in vars(client)
    client._mcpd_tracing = tracing
    if is_patched:
        return
    request, make_copy = client.request, client.copy

    @functools.wraps(request)
    def blocking(cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if (kind := _exchange_for(client._mcpd_tracing, options)) is None:
            return request(cast_to, options, *args, **kwargs)
        if ledger := _ledger():
            ledger.wait_for_verdict()
            ledger.raise_if_stopped()
        with _Request(client._mcpd_tracing, kind, options) as traced:
            return traced.follow(request(cast_to, traced.options, *args, **kwargs))

    @functools.wraps(request)
    async def awaiting(cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if (kind := _exchange_for(client._mcpd_tracing, options)) is None:
            return await request(cast_to, options, *args, **kwargs)
        if (ledger := _ledger()) and ledger.has_news:
            await asyncio.to_thread(ledger.wait_for_verdict)
        if ledger and ledger.stop_reason:
            # A framework's task groups know what to do with this, and not with `StepStopped`.
            raise asyncio.CancelledError(ledger.stop_reason)
        with _Request(client._mcpd_tracing, kind, options) as traced:
            return traced.follow(await request(cast_to, traced.options, *args, **kwargs))

    @functools.wraps(make_copy)
    def copy_traced(*args: Any, **kwargs: Any) -> Any:
        twin = make_copy(*args, **kwargs)
        patch(twin, client._mcpd_tracing)
        return twin

    client.request = awaiting if inspect.iscoroutinefunction(inspect.unwrap(request)) else blocking
    client.copy = client.with_options = copy_traced


def _exchange_for(tracing: Tracing, options: Any) -> type[Exchange] | None:
    is_call = options.method.lower() == "post" and isinstance(options.json_data, Mapping)
    return tracing.routes.get(str(options.url).partition("?")[0]) if is_call else None


def _ledger() -> Ledger | None:
    parent = _context.innermost()
    return parent._tally.ledger if parent and parent._tally else None


class _Request:
    """Keeps a call's span active while the client makes the request, and then follows whatever that gave."""

    def __init__(self, tracing: Tracing, kind: type[Exchange], options: Any) -> None:
        self.options = options
        self._is_raw = isinstance(options.headers, Mapping) and bool(options.headers.get(_RAW_HEADER))
        exchange = kind({})
        with harmless():
            exchange.request = as_data({**options.json_data, **(options.extra_json or {})})
            self.options = copy.copy(options)
            # Whoever reads the raw bytes would see the extra event.
            if tracing.asks_for_usage and not self._is_raw and (more := exchange.ask_for_usage()):
                self.options.extra_json = {**(options.extra_json or {}), **more}
        self._call = ModelCall(tracing.recorder or current_recorder(), exchange, tracing.provider)
        parser = options.post_parser if callable(options.post_parser) else None
        if self._is_raw or parser:
            self.options.post_parser = functools.partial(self._parse, parser)

    def __enter__(self) -> _Request:
        self._saved = _context.activate(self._call.span)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _context.restore(self._saved)
        if error is not None:
            self._call.end(error)

    def follow(self, result: Any) -> Any:
        with harmless():
            if self._is_raw and hasattr(result, "http_response"):
                self._follow_raw(result)
            elif hasattr(type(result), "__next__") or hasattr(type(result), "__anext__"):
                tap(result, self._call)
            else:
                if not self._call.exchange.is_complete:
                    self._call.exchange.take_reply(result)
                self._call.end()
            return result
        self._call.end()
        return result

    def _parse(self, parser: Callable[[Any], Any] | None, parsed: Any) -> Any:
        """Sees a reply before `parse` checks it against a schema, since one that fails there was still paid for."""
        with harmless():
            if not hasattr(type(parsed), "__next__") and not hasattr(type(parsed), "__anext__"):
                self._call.exchange.take_reply(parsed)
            elif self._is_raw:
                self._unparsed.detach()
                tap(parsed, self._call)
        return parser(parsed) if parser else parsed

    def _follow_raw(self, result: Any) -> None:
        call, response = self._call, result.http_response

        def end() -> None:
            # The body is not there if the caller streamed it, or never read it.
            with suppress(Exception):
                call.exchange.take_reply(response.json())
            call.abandon()

        if response.is_closed and not call.exchange.request.get("stream"):
            end()
        else:
            before(result, "close", end)
            self._unparsed = weakref.finalize(result, call.abandon)
