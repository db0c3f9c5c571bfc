"""Shares the active span with OpenTelemetry, and follows each of its spans to the end."""

from __future__ import annotations

import time
import weakref
from typing import Any

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider

from mcpd import _context
from mcpd._context import SpanContext
from mcpd._default import default_client
from mcpd._errors import warn
from mcpd._ledger import Tally
from mcpd._recorder import Recorder
from mcpd._sinks import OTLP
from mcpd.otel._conventions import read_call, read_kind
from mcpd.otel._otlp import to_json

# What we know of each OpenTelemetry span that is open, by its id. The span holds the only strong reference.
_places: weakref.WeakValueDictionary[int, _Place] = weakref.WeakValueDictionary()
_processors: weakref.WeakKeyDictionary[TracerProvider, _Processor] = weakref.WeakKeyDictionary()


class _Place(SpanContext):
    __slots__ = ("__weakref__",)


class _StandIn(trace.NonRecordingSpan):
    """An mcpd span or step, as OpenTelemetry sees it."""

    def __init__(self, ours: SpanContext) -> None:
        flags = trace.TraceFlags(trace.TraceFlags.SAMPLED if ours.sampled else trace.TraceFlags.DEFAULT)
        super().__init__(trace.SpanContext(ours._trace, ours._id, is_remote=False, trace_flags=flags))
        self.ours = ours


def _as_parent(span: trace.Span, around: SpanContext | None) -> SpanContext | None:
    if isinstance(span, _StandIn):
        return span.ours
    ids = span.get_span_context()
    if not ids.is_valid:
        return None
    if (place := _places.get(ids.span_id)) is not None:
        return place
    # It is remote, unsampled or of another provider.
    parent = SpanContext(ids.trace_id, ids.span_id, ids.trace_flags.sampled)
    if around is not None and around._trace == ids.trace_id:
        parent._recorder, parent._tally = around._recorder, around._tally
    return parent


class _SharedContext:
    """Each mcpd span is made current in OpenTelemetry too, so whatever is current there is the innermost of both."""

    def innermost(self, ours: SpanContext | None) -> SpanContext | None:
        return _as_parent(trace.get_current_span(), ours) or ours

    def activate(self, span: SpanContext) -> None:
        context.attach(trace.set_span_in_context(_StandIn(span)))

    def save(self) -> context.Context:
        return context.get_current()

    def restore(self, saved: context.Context) -> None:
        context.attach(saved)


class _Processor(SpanProcessor):
    recorder: Recorder | None = None
    exports = True

    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        ids = span.get_span_context()
        if ids is None:
            return
        parent = _as_parent(trace.get_current_span(parent_context), _context.active.get())
        recorder = (parent and parent._recorder) or self.recorder
        place = _places[ids.span_id] = _Place(ids.trace_id, ids.span_id, ids.trace_flags.sampled, recorder)
        vars(span)["_mcpd_place"] = place
        if parent is not None and parent._tally is not None:
            place._tally = parent._tally.child(read_kind(span.attributes or {}))
            _report_before_end(span, place._tally)

    def on_end(self, span: ReadableSpan) -> None:
        if not self.exports or span.context is None or not span.context.trace_flags.sampled:
            return
        place = _places.get(span.context.span_id)
        recorder = (place and place._recorder) or self.recorder or default_client()
        if recorder._settings.enabled:
            try:
                recorder._put(OTLP, to_json(span, recorder._settings))
            except Exception as error:
                recorder._queue.reject(error)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return (self.recorder or default_client())._queue.flush(timeout_millis / 1000)


def _report_before_end(span: Span, tally: Tally) -> None:
    """Enters a span's usage in its step's report, and marks the span as entered.

    Every exporter's copy must have the marks, since the daemon may keep any one. A processor hears of the end only
    when the attributes are frozen, so this goes in front of the span's own `end`.
    """
    finish = span.end

    def end(end_time: int | None = None) -> None:
        # Taking this off again breaks the cycle that it makes with the span.
        if vars(span).pop("end", None):
            try:
                _report(span, tally, end_time or time.time_ns())
            except Exception as error:
                warn("the usage of an OpenTelemetry span was not reported", error)
        finish(end_time)

    vars(span)["end"] = end


def _report(span: Span, tally: Tally, end_ns: int) -> None:
    attributes: dict[str, Any] = dict(span.attributes or {})
    tally.kind, ledger = read_kind(attributes), tally.ledger
    if ledger.enter(tally, read_call(attributes, span.start_time or end_ns, end_ns)):
        span.set_attributes({"mcpd.run_id": ledger.run_id, "mcpd.step_id": ledger.step_id})


def attach(provider: TracerProvider | None, recorder: Recorder | None, exports: bool) -> TracerProvider:
    if provider is None:
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider())
        found = trace.get_tracer_provider()
        if not isinstance(found, TracerProvider):
            raise TypeError(f"the global tracer provider is not the OpenTelemetry SDK's, so pass one: got {found!r}")
        provider = found
    if provider not in _processors:
        _processors[provider] = _Processor()
        provider.add_span_processor(_processors[provider])
    _processors[provider].recorder, _processors[provider].exports = recorder, exports
    _context.bridge = _SharedContext()
    return provider
