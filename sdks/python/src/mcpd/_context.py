"""Ids, `traceparent`, and which span is active."""

from __future__ import annotations

import os
import random
import re
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    from mcpd._ledger import Tally
    from mcpd._recorder import Recorder

# A generator of our own, which `random.seed` does not reach and a fork does not repeat.
_random = random.Random()
random_bits = _random.getrandbits
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)

_TRACEPARENT = re.compile(r"(?!ff)([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?")


class SpanContext:
    """What a child needs of its parent, which may be a span, a step, or a span of another service or library."""

    __slots__ = ("_id", "_recorder", "_tally", "_trace", "sampled")

    def __init__(
        self, trace: int, id: int, sampled: bool, recorder: Recorder | None = None, tally: Tally | None = None
    ) -> None:
        self._trace = trace
        self._id = id
        self.sampled = sampled
        self._recorder = recorder
        self._tally = tally

    @property
    def trace_id(self) -> str:
        """32 hex digits."""
        return f"{self._trace:032x}"

    @property
    def span_id(self) -> str:
        """16 hex digits."""
        return f"{self._id:016x}"

    @property
    def traceparent(self) -> str:
        """The W3C header that makes this the parent of a span elsewhere."""
        return f"00-{self._trace:032x}-{self._id:016x}-0{self.sampled:d}"


def parse_traceparent(header: object) -> SpanContext | None:
    found = _TRACEPARENT.fullmatch(header.strip()) if isinstance(header, str) else None
    if not found or (found[1] == "00" and found[5]):
        return None
    trace, id = int(found[2], 16), int(found[3], 16)
    return SpanContext(trace, id, bool(int(found[4], 16) & 1)) if trace and id else None


class Bridge(Protocol):
    """Keeps another library's active span in step with ours."""

    def innermost(self, ours: SpanContext | None) -> SpanContext | None: ...

    def activate(self, span: SpanContext) -> None: ...

    def save(self) -> Any: ...

    def restore(self, saved: Any) -> None: ...


active: ContextVar[SpanContext | None] = ContextVar("mcpd.active", default=None)
bridge: Bridge | None = None

Saved: TypeAlias = tuple[SpanContext | None, Any]


def innermost() -> SpanContext | None:
    return active.get() if bridge is None else bridge.innermost(active.get())


def save() -> Saved:
    return active.get(), None if bridge is None else bridge.save()


def activate(span: SpanContext) -> Saved:
    """Makes a span active, and gives what `restore` needs to undo that."""
    saved = save()
    active.set(span)
    if bridge is not None:
        bridge.activate(span)
    return saved


def restore(saved: Saved) -> None:
    # Not by a token, which raises when a generator is resumed in another context.
    active.set(saved[0])
    if bridge is not None and saved[1] is not None:
        bridge.restore(saved[1])


def traceparent() -> str | None:
    """Gives the W3C header for the active span, to send with a request. `span(..., traceparent=)` takes it."""
    span = innermost()
    return None if span is None else span.traceparent
