"""The recording half of a client, which is the same with and without asyncio because it never waits."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from enum import Enum
from time import time_ns
from typing import TYPE_CHECKING, Any, TypeVar, overload

from mcpd import _context, types
from mcpd._context import SpanContext, parse_traceparent
from mcpd._decorator import decorate
from mcpd._encode import Encoded, capture, capture_object, encode, join_object
from mcpd._errors import text_of
from mcpd._queue import Queue, Record, Stats
from mcpd._settings import LEVELS, Options, resolve
from mcpd._span import Span
from mcpd._span_fields import SpanFields, SpanOptions
from mcpd._time import format_ns
from mcpd._wire import to_wire

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])

_IDS = {"trace_id": 32, "span_id": 16, "parent_span_id": 16}
_HEX = re.compile("(?!0*$)[0-9a-fA-F]+")


class Parent(Enum):
    ACTIVE = "active"


ACTIVE = Parent.ACTIVE


class Recorder:
    def __init__(self, **options: Unpack[Options]) -> None:
        """Takes each setting from here, else from its `MCPD_*` variable. Durations are seconds or a `timedelta`."""
        self._settings = resolve(options)
        self._queue = Queue(self._settings, options.get("sink"))
        self._sampling_threshold = int((1 - self._settings.sample_rate) * 2**56)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._settings.endpoint} project={self._settings.project or 'default'}>"

    def span(
        self,
        name: str,
        *,
        kind: types.SpanKind = "generic",
        input: object = None,
        parent: Span | Parent | None = ACTIVE,
        traceparent: str | None = None,
        capture_payloads: bool | None = None,
        **fields: Unpack[SpanFields],
    ) -> Span:
        """Starts a span. Use it in `with`, which makes it active and ends it, or call its `end`.

        Its parent is the active span, unless `parent` or another service's `traceparent` names one. `parent=None`
        and a malformed `traceparent` start a new trace.
        """
        if traceparent is not None:
            above = _remote_parent(traceparent)
        elif parent is ACTIVE:
            above = _context.innermost()
        else:
            above = parent if isinstance(parent, Span) else None
        span = Span(self, above, name, kind, capture_payloads)
        if input is not None and span._captures:
            span._input = capture(input)
        if fields:
            span._set(fields)
        span._enqueue()
        return span

    @overload
    def traced(self, function: F, /) -> F: ...

    @overload
    def traced(self, name: str | None = None, /, **options: Unpack[SpanOptions]) -> Callable[[F], F]: ...

    def traced(self, target: Any = None, /, **options: Unpack[SpanOptions]) -> Any:
        """Decorates a function, so that each call is a span with its arguments as input and its result as output.

        A generator's span lasts until it is used up or closed, and its output is what it yielded.
        """
        return decorate(lambda: self, target, options)

    def log(self, level: types.Level, message: str, attributes: Mapping[str, object] | None = None) -> None:
        """Records a log, with the ids of the active span. `LogHandler` does so for the `logging` module."""
        rank = LEVELS.get(text_of(level))
        if rank is None:
            self._queue.reject(f"level: expected one of {', '.join(LEVELS)}, got {text_of(level)}")
        elif rank >= LEVELS[self._settings.log_level]:
            text = message if isinstance(message, str) else text_of(message)
            self._emit("logs", {"level": level, "message": text, "attributes": attributes})

    def metric(
        self,
        name: str,
        value: float,
        kind: types.MetricKind = "gauge",
        *,
        unit: str | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> None:
        """Records a point of a metric, with the ids of the active span."""
        self._emit("metrics", {"name": name, "value": value, "kind": kind, "unit": unit, "attributes": attributes})

    def score(
        self,
        scorer_id: str,
        value: float,
        *,
        min: float,
        max: float,
        reason: str | None = None,
        version: str | None = None,
        metadata: Mapping[str, object] | None = None,
        trace_id: str | None = None,
        span_id: str | None = None,
        id: str | None = None,
    ) -> None:
        """Scores the active span, or the trace that is named. A known `id` replaces the earlier score."""
        score = {"scorer_id": scorer_id, "value": value, "min": min, "max": max, "reason": reason, "version": version}
        self._emit("scores", {**score, "metadata": metadata, "trace_id": trace_id, "span_id": span_id, "id": id})

    def feedback(
        self,
        kind: types.FeedbackKind,
        value: object,
        *,
        comment: str | None = None,
        author_id: str | None = None,
        author_type: str | None = None,
        metadata: Mapping[str, object] | None = None,
        trace_id: str | None = None,
        span_id: str | None = None,
        id: str | None = None,
    ) -> None:
        """Records a person's verdict on the active span, or the trace that is named. `thumbs` is `up` or `down`."""
        given = {"kind": kind, "value": value, "comment": comment, "author_id": author_id, "author_type": author_type}
        self._emit("feedback", {**given, "metadata": metadata, "trace_id": trace_id, "span_id": span_id, "id": id})

    def record(self, span: types.Span) -> None:
        """Queues a finished span as it is: neither sampling nor the active span applies."""
        if not self._settings.enabled:
            return
        try:
            fields = to_wire(span)
            _check_ids(fields, required=("trace_id", "span_id"))
            if not self._settings.capture_payloads:
                fields = fields | {"input": None, "output": None}
            self._put("spans", _to_json(fields))
        except Exception as error:
            self._queue.reject(error)

    def stats(self) -> Stats:
        """Tells what became of the records so far."""
        return self._queue.stats()

    def _emit(self, signal: str, fields: dict[str, Any]) -> None:
        if not self._settings.enabled:
            return
        is_judgement = signal in ("scores", "feedback")
        if fields.get("trace_id") is None and (span := _context.innermost()) is not None:
            # A judgement of a trace that is not kept would be of nothing.
            if is_judgement and not span.sampled:
                return
            fields |= {"trace_id": span.trace_id, "span_id": fields.get("span_id") or span.span_id}
        try:
            _check_ids(fields, required=("trace_id",) if is_judgement else ())
            if signal in ("metrics", "scores"):
                fields["value"] = encode(float(fields["value"]))
            if signal == "scores":
                _check_range(float(fields["value"]), fields["min"], fields["max"])
            self._put(signal, _to_json({"time": format_ns(time_ns()), **fields}))
        except Exception as error:
            self._queue.reject(error)

    def _put(self, signal: str, json: str) -> None:
        self._queue.put(Record(signal, json), len(json))


def _remote_parent(traceparent: str) -> SpanContext | None:
    parent, active = parse_traceparent(traceparent), _context.innermost()
    if parent is not None and active is not None and active._trace == parent._trace:
        parent._tally = active._tally
    return parent


def _check_ids(fields: Mapping[str, Any], required: tuple[str, ...]) -> None:
    for name, digits in _IDS.items():
        id = fields.get(name)
        if (id is not None or name in required) and not (id and len(id) == digits and _HEX.fullmatch(id)):
            raise ValueError(f"{name}: expected {digits} hex digits that are not all zero, got {id!r}")


def _check_range(value: float, least: float, most: float) -> None:
    if not (least < most and least <= value <= most):
        raise ValueError(f"expected min < max and a score between them, got {value} from {least} to {most}")


def _to_json(fields: Mapping[str, Any]) -> str:
    def member(name: str, value: Any) -> str:
        if name in ("attributes", "metadata") and isinstance(value, Mapping):
            return join_object(capture_object(value))
        return value if isinstance(value, Encoded) else capture(value)

    return join_object({name: member(name, value) for name, value in fields.items() if value is not None})
