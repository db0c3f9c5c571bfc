"""Listens to a stream while its caller reads it. The caller keeps the very object that the client made."""

import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from mcpd._wrap.call import ModelCall


def tap(stream: Any, call: ModelCall) -> None:
    events = stream._iterator
    stream._iterator = _relay_async(events, call) if hasattr(events, "__anext__") else _relay(events, call)

    def on_close() -> None:
        # The response also closes itself when its last bytes are read, which is before their events are seen.
        if not call.is_reading:
            call.abandon()

    # The helpers that wrap a stream close its response, and not the stream.
    for name in ("close", "aclose"):
        before(stream.response, name, on_close)
    weakref.finalize(stream, call.abandon)


def before(target: Any, name: str, action: Callable[[], None]) -> None:
    """Makes a method of one object, if it has that method, do something first."""
    method = getattr(target, name, None)
    if method is None:
        return

    def blocking() -> Any:
        action()
        return method()

    async def awaiting() -> Any:
        action()
        return await method()

    setattr(target, name, awaiting if inspect.iscoroutinefunction(method) else blocking)


def _relay(events: Any, call: ModelCall) -> Generator[Any, None, None]:
    try:
        call.is_reading = True
        for event in events:
            is_due = call.see(event)
            while is_due and call.held:
                call.is_reading = False
                yield call.held.popleft()
                call.is_reading = True
    except GeneratorExit:
        call.abandon()
        events.close()
        raise
    except BaseException as error:
        call.end(error)
        if isinstance(error, Exception):
            yield from call.held
        raise
    call.end()
    yield from call.held


async def _relay_async(events: Any, call: ModelCall) -> AsyncGenerator[Any, None]:
    try:
        call.is_reading = True
        async for event in events:
            is_due = call.see(event)
            while is_due and call.held:
                call.is_reading = False
                yield call.held.popleft()
                call.is_reading = True
    except GeneratorExit:
        # The loop closes `events` by itself, and may be doing so already.
        call.abandon()
        raise
    except BaseException as error:
        call.end(error)
        if isinstance(error, Exception):
            for event in call.held:
                yield event
        raise
    call.end()
    for event in call.held:
        yield event
