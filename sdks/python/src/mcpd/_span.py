"""A span that is being timed."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter_ns, time_ns
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal

from mcpd import _context
from mcpd._context import Saved, SpanContext, random_bits
from mcpd._encode import capture, capture_object, dumps, join_object, json_of
from mcpd._errors import Retryable, describe, text_of, warn
from mcpd._ledger import Call
from mcpd._queue import RECORD_OVERHEAD
from mcpd._span_fields import PLAIN_FIELDS, SpanFields, texts
from mcpd._time import format_ns
from mcpd._usage import Counts, TokenCounts, usage_on_wire, valid_counts

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from mcpd._recorder import Recorder

_SAMPLING_BITS = (1 << 56) - 1


class Span(SpanContext):
    """An operation being timed, from `span(...)` until its `with` block is left or `end` is called.

    No method raises, and what is set after the end is ignored.
    """

    __slots__ = (
        "_captures", "_clock", "_counts", "_end_ns", "_fields", "_input", "_is_ending", "_is_recorded", "_kind",
        "_name", "_objects", "_output", "_parent_id", "_queued_size", "_saved", "_start_ns", "_status",
    )  # fmt: skip
    _recorder: Recorder

    def __init__(
        self, recorder: Recorder, parent: SpanContext | None, name: str, kind: str, capture_payloads: bool | None
    ) -> None:
        # This is the hot path, so it sets the base's slots itself, and leaves ids and times as integers.
        settings = recorder._settings
        self._recorder = recorder
        self._id = random_bits(64) or 1
        if parent is None:
            self._trace = trace = random_bits(128) or 1
            self.sampled = trace & _SAMPLING_BITS >= recorder._sampling_threshold
            self._parent_id = 0
            self._tally = None
        else:
            self._trace = parent._trace
            self.sampled = parent.sampled
            self._parent_id = parent._id
            self._tally = parent._tally and parent._tally.child(kind)
        self._is_recorded = is_recorded = self.sampled and settings.enabled
        self._captures = is_recorded and (settings.capture_payloads if capture_payloads is None else capture_payloads)
        self._name = name if type(name) is str else text_of(name)
        self._kind = kind
        self._status = "ok"
        self._input: str | None = None
        self._output: str | None = None
        # These three are replaced and never changed, since the exporter reads them from its own thread.
        self._fields: dict[str, Any] = _NOTHING
        self._objects: dict[str, dict[str, str]] = _NOTHING
        self._counts: Counts = _NOTHING
        self._saved: Saved | None = None
        self._is_ending = False
        self._queued_size = self._end_ns = 0
        self._start_ns = time_ns()
        self._clock = perf_counter_ns()

    def __repr__(self) -> str:
        return f"<Span {self._name!r} trace_id={self.trace_id} span_id={self.span_id}>"

    def __enter__(self) -> Span:
        self._saved = _context.activate(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        saved, self._saved = self._saved, None
        # A generator that was dropped is closed wherever the collector runs, and must not disturb what is active there.
        if saved is not None and (kind is not GeneratorExit or _context.active.get() is self):
            _context.restore(saved)
        if error is not None:
            self.record_error(error)
        self.end()

    @contextmanager
    def activate(self) -> Iterator[Span]:
        """Makes this the parent of the spans in a block, such as on another thread, and leaves it open."""
        saved = _context.activate(self)
        try:
            yield self
        finally:
            _context.restore(saved)

    def set(self, *, input: object = None, **fields: Unpack[SpanFields]) -> None:
        """Sets fields. Values are captured now, so later changes to them do not show."""
        if not self._is_ending:
            self._set({"input": input, **fields})

    def set_usage(self, **counts: Unpack[TokenCounts]) -> None:
        """Sets token counts, which with `model` give the span its price. The totals include their details."""
        if self._is_ending:
            return
        valid = valid_counts(counts)
        if wrong := [name for name, count in counts.items() if count is not None and name not in valid]:
            warn("a token count was ignored", wrong[0])
        self._counts = self._counts | valid

    def record_error(
        self, error: BaseException | str, *, domain: str | None = None, retryable: bool | None = None
    ) -> None:
        """Makes the span end as an error, or as cancelled if that is what the exception means."""
        if self._is_ending or (isinstance(error, SystemExit) and not error.code):
            return
        if isinstance(error, BaseException) and _is_cancellation(error):
            self._status = "cancelled"
            return
        self._status = "error"
        if self._is_recorded:
            failure: dict[str, object] = {"message": text_of(error) or "error"}
            if isinstance(error, BaseException):
                failure.update(describe(error))
            if domain is not None:
                failure["domain"] = text_of(domain)
            if retryable is not None or isinstance(error, Retryable):
                failure["retryable"] = retryable is None or bool(retryable)
            self._fields = self._fields | {"error": failure}

    def event(self, name: str, attributes: Mapping[str, object] | None = None) -> None:
        """Records a moment, as a child with no duration."""
        event = Span(self._recorder, self, name, "event", None)
        event._set({"attributes": attributes})
        event._is_ending, event._end_ns = True, event._start_ns
        event._enqueue()

    def end(self, status: Literal["ok", "error", "cancelled"] | None = None) -> None:
        """Ends the span. Only the first call counts."""
        if self._is_ending:
            return
        self._is_ending = True
        end_ns = self._start_ns + perf_counter_ns() - self._clock
        if status is not None and status in ("ok", "error", "cancelled"):
            self._status = status
        if (tally := self._tally) is not None:
            get, ledger = self._fields.get, tally.ledger
            call = Call(get("model"), get("provider"), get("response_id"), self._counts, self._start_ns, end_ns)
            if ledger.enter(tally, call):
                self._fields = self._fields | {"run_id": ledger.run_id, "step_id": ledger.step_id}
        # Last, because the exporter takes a span with an end to be complete.
        self._end_ns = end_ns
        self._enqueue()

    def _set(self, fields: Mapping[str, Any]) -> None:
        for name, value in fields.items():
            if value is None:
                continue
            try:
                if name in PLAIN_FIELDS:
                    self._fields = self._fields | {name: PLAIN_FIELDS[name](value)}
                elif name == "input":
                    self._input = capture(value) if self._captures else None
                elif name == "output":
                    self._output = capture(value) if self._captures else None
                elif name == "usage":
                    self.set_usage(**value)
                elif name == "tags":
                    tags = dict.fromkeys([*self._fields.get(name, ()), *texts(value)])
                    self._fields = self._fields | {name: list(tags)}
                elif name not in ("attributes", "metadata"):
                    raise TypeError("a span has no such field")
                elif self._is_recorded:
                    self._objects = self._objects | {name: capture_object(value, self._objects.get(name))}
            except Exception as error:
                warn(f"a span's {name} was ignored", error)

    def _enqueue(self) -> None:
        if not self._is_recorded:
            return
        size = RECORD_OVERHEAD + len(self._name) + len(self._input or "") + len(self._output or "")
        if self._fields:
            size += len(str(self._fields))
        if self._objects:
            size += sum(len(key) + len(value) for each in self._objects.values() for key, value in each.items())
        self._recorder._queue.put(self, size)

    def _record(self) -> tuple[str, str]:
        end_ns = self._end_ns
        text = (
            f'{{"trace_id":"{self._trace:032x}","span_id":"{self._id:016x}","name":{dumps(self._name)},'
            f'"kind":{dumps(text_of(self._kind))},"start_time":"{format_ns(self._start_ns)}"'
        )
        text += f',"end_time":"{format_ns(end_ns)}","status":"{self._status}"' if end_ns else ',"status":"running"'
        if self._parent_id:
            text += f',"parent_span_id":"{self._parent_id:016x}"'
        if self._fields:
            text += f",{dumps(self._fields)[1:-1]}"
        # Usage goes only with the end: before it, a step's report does not cover the span, and both would count.
        if self._counts and end_ns:
            text += f',"usage":{dumps(usage_on_wire(self._counts))}'
        for name, members in self._objects.items():
            text += f',"{name}":{join_object(members)}'
        if self._input is not None:
            text += f',"input":{json_of(self._input)}'
        if self._output is not None:
            text += f',"output":{json_of(self._output)}'
        return "spans", text + "}"


_NOTHING: dict[str, Any] = {}


def _is_cancellation(error: BaseException) -> bool:
    """That is `CancelledError`, `GeneratorExit`, `KeyboardInterrupt`, `StepStopped`, and their like elsewhere."""
    return isinstance(error, concurrent.futures.CancelledError) or not isinstance(error, (Exception, SystemExit))


def current_span() -> Span | None:
    """Gives the span of the innermost `with` block or traced function."""
    span = _context.active.get()
    return span if isinstance(span, Span) else None
