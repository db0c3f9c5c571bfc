"""One model call's span, from the request to the end of the reply."""

from __future__ import annotations

import atexit
import time
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from mcpd import types
from mcpd._errors import warn
from mcpd._recorder import Recorder
from mcpd._usage import TokenCounts
from mcpd._wrap.messages import Json, as_data


class Exchange(ABC):
    """Reads the request and the reply of one API. A stream's events build up `reply` as if it had come whole."""

    operation: ClassVar[str] = "chat"
    kind: ClassVar[types.SpanKind] = "model_generation"

    def __init__(self, request: Json) -> None:
        self.request = request
        self.reply: Json = {}
        self.is_complete = False
        self.failure: str | None = None

    def take_reply(self, reply: Any) -> None:
        self.reply, self.is_complete = as_data(reply), True

    def ask_for_usage(self) -> Json:
        """Gives the fields that a streamed request needs for its reply to have token counts."""
        return {}

    def is_unasked(self, event: Json) -> bool:
        """Says whether an event comes only because of `ask_for_usage`."""
        return False

    def awaits_usage(self) -> bool:
        """Says whether the answer is whole, and only the counts of `ask_for_usage` are still to come."""
        return False

    def is_last(self, event: Json) -> bool:
        """Says whether a stream has nothing to record after an event that it has taken."""
        return self.is_complete

    def add_event(self, event: Json) -> bool:
        """Takes an event of a stream, and says whether it holds some of the answer."""
        return False

    def parameters(self) -> Json:
        return {}

    @abstractmethod
    def input(self) -> object: ...

    @abstractmethod
    def output(self) -> object: ...

    @abstractmethod
    def usage(self) -> TokenCounts: ...


@contextmanager
def harmless() -> Iterator[None]:
    """A request or reply of a shape that we did not expect may cost a field, but never the caller's call."""
    try:
        yield
    except Exception as error:
        warn("a model call was not recorded in full", repr(error))


class ModelCall:
    def __init__(self, recorder: Recorder, exchange: Exchange, provider: str) -> None:
        self.exchange = exchange
        self.is_reading = False
        self.held: deque[object] = deque()
        """The events that the caller has yet to get."""
        self._has_token = False
        self._began = time.perf_counter()
        request = exchange.request
        model = request.get("model")
        name = f"{exchange.operation} {model}" if model else exchange.operation
        self.span = span = recorder.span(name, kind=exchange.kind, model=model, provider=provider)
        with harmless():
            span.set(model_parameters=exchange.parameters() or None)
            if span._captures:
                span.set(input=exchange.input())
                if tools := request.get("tools"):
                    span.set(attributes={"gen_ai.tool.definitions": tools})
        _open_calls.add(self)

    def see(self, event: object) -> bool:
        """Takes an event of a stream, and says whether the caller is to get those that are held now."""
        self.held.append(event)
        with harmless():
            data = as_data(event)
            if self.exchange.add_event(data) and not self._has_token:
                self._has_token = True
                self.span.set(time_to_first_token_ms=(time.perf_counter() - self._began) * 1000)
            # A caller who leaves an async stream here closes it only later, when its step may be over.
            if self.exchange.is_last(data):
                self.end()
            if self.exchange.is_unasked(data):
                self.held.pop()
            # Many callers leave at the finish reason, which comes just before the counts.
            return not self.exchange.awaits_usage()
        return True

    def end(self, error: BaseException | None = None) -> None:
        """Records what has come so far. Only the first call counts."""
        span, exchange = self.span, self.exchange
        if span._is_ending:
            return
        with harmless():
            asked, served = exchange.request.get("model"), exchange.reply.get("model") or None
            span.set(model=served, response_id=exchange.reply.get("id") or None)
            if asked and served and asked != served:
                span.set(attributes={"gen_ai.request.model": asked})
            span.set_usage(**exchange.usage())
            if span._captures:
                span.set(output=exchange.output() or None)
        if failure := error or exchange.failure:
            status = getattr(error, "status_code", None)
            span.record_error(failure, retryable=status in (408, 409, 429) or status >= 500 if status else None)
        span.end()

    def abandon(self) -> None:
        """Ends a call whose reply the caller has let go of, which is no cancellation if all of it had come."""
        self.end(None if self.exchange.is_complete or self.exchange.failure else GeneratorExit())


_open_calls: weakref.WeakSet[ModelCall] = weakref.WeakSet()


# This runs before the last flush, which was registered earlier.
@atexit.register
def _abandon_open_calls() -> None:
    for call in list(_open_calls):
        call.abandon()
