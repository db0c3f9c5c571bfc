"""The life of one lease in a worker."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mcpd import types
from mcpd._context import SpanContext, parse_traceparent, random_bits
from mcpd._encode import Encoded, encode
from mcpd._errors import APIError, McpdError, Retryable, StepStopped, describe
from mcpd._ledger import Ledger, Tally
from mcpd._request import Request, is_transient, segment, status_of
from mcpd._time import millis
from mcpd._wire import from_wire
from mcpd._worker.body import RunningBody, is_async
from mcpd._worker.step import AsyncStep, Step, StepResult

if TYPE_CHECKING:
    from mcpd._worker.engine import Engine

# Well inside the two seconds that the daemon allows, and late enough that a quick step needs none.
_FIRST_HEARTBEAT = 0.5
# How long a body has to return once a shutdown has stopped it.
BODY_GRACE = 1.0
# Keeps a worker from spinning on a step that it cannot run.
_UNSERVABLE_PAUSE = 0.25


class Attempt:
    def __init__(self, engine: Engine, lease: types.Lease) -> None:
        self._engine = engine
        self._lease = lease
        self._wake = threading.Event()
        self._ledger = Ledger(lease.run_id, lease.step_id, self._wake.set)
        self._body: RunningBody | None = None
        self._is_lost = False
        self._abandon_at = math.inf

    def serve(self) -> list[types.Lease]:
        """Sees the lease to its end, and gives the one that came with the closing call, if any."""
        engine, lease = self._engine, self._lease
        engine.count("claims")
        engine.hook("on_lease", lease)
        body = engine.bodies.get((lease.workflow, lease.step_id))
        if body is None:
            engine.count("unservable")
            self._close("release", {"started": False})
            engine.polling_over.wait(_UNSERVABLE_PAUSE)
            return []
        if engine.polling_over.is_set() or (lease.effect == "at_most_once" and not self._confirm()):
            self._close("release", {"started": False})
            return []

        result = self._run(body)
        if result.error is None:
            # Even on a lost lease: a late output settles an unknown outcome.
            return self._complete(result.output)
        if self._ledger.stop_reason is None:
            return self._fail(result.error, "permanent")
        if self._ledger.stop_reason == "timeout":
            return self._fail(TimeoutError(f"{lease.path} ran past its timeout"), "timeout")
        self._close("release", {"started": True})
        return []

    def abandon(self) -> None:
        """Stops the body for a shutdown, and gives the lease back soon whether or not it obeys."""
        self._abandon_at = time.monotonic() + BODY_GRACE
        self._stop("shutdown")

    def _stop(self, reason: str) -> None:
        self._ledger.stop(reason)
        if self._body is not None:
            self._body.cancel()
        self._wake.set()

    def _confirm(self) -> bool:
        """Makes the heartbeat without which an at-most-once body must not begin."""
        try:
            self._engine.persist(self._heartbeat, self._engine.polling_over)
        except McpdError:
            return False
        return self._ledger.stop_reason is None

    def _run(self, body: Callable[[Any], Any]) -> StepResult:
        engine, lease = self._engine, self._lease
        parent = parse_traceparent(lease.traceparent) or SpanContext(random_bits(128), 0, True)
        parent._recorder, parent._tally = engine.client, Tally(self._ledger)
        step = (AsyncStep if is_async(body) else Step)(lease, self._ledger, self._save_checkpoint)
        engine.count("in_flight")
        engine.hook("on_step_start", lease)
        running = self._body = RunningBody(engine.get_loop, self._wake.set)
        running.start(body, step, parent, engine.context)
        if self._ledger.stop_reason is not None:
            running.cancel()
        result = self._keep_alive(running)
        engine.count("in_flight", -1)
        engine.hook("on_step_end", lease, result)
        return result

    def _keep_alive(self, running: RunningBody) -> StepResult:
        """Until the body ends, sends a heartbeat three times a term, and after each model call for the budget."""
        lease, ledger, now = self._lease, self._ledger, time.monotonic()
        interval = lease.lease_ms / 3000
        beat_at = now + min(interval, _FIRST_HEARTBEAT)
        timeout_at = math.inf if lease.timeout_ms is None else now + lease.timeout_ms / 1000
        while running.result is None:
            now = time.monotonic()
            if now >= self._abandon_at:
                running.end(error=StepStopped("shutdown"))
            elif ledger.stop_reason is not None:
                self._wait(self._abandon_at - now)
            elif now >= timeout_at:
                self._stop("timeout")
            elif now >= beat_at or ledger.has_news:
                beat_at = now + interval
                try:
                    # One that hangs must leave time for another.
                    self._heartbeat(max(interval, 1))
                except McpdError as error:
                    beat_at = min(beat_at, time.monotonic() + _FIRST_HEARTBEAT)
                    if status_of(error) != 409:
                        self._engine.report(error)
            else:
                self._wait(min(beat_at, timeout_at) - now)
        return running.result

    def _wait(self, timeout: float) -> None:
        self._wake.wait(min(timeout, 3600))
        self._wake.clear()

    def _heartbeat(self, timeout: float = math.inf) -> None:
        revision, spending = self._ledger.report()
        try:
            if stop := self._call("heartbeat", spending, timeout).get("stop"):
                self._stop(stop)
        finally:
            self._ledger.mark_heard(revision)

    def _save_checkpoint(self, name: str, value: Encoded) -> None:
        # Work that is paid for is worth one try even if the body was just told to stop.
        def save() -> None:
            try:
                self._call("checkpoints", {"name": name, "value": value})
            except McpdError:
                self._ledger.raise_if_stopped()
                raise

        self._engine.persist(save, self._engine.calling_over)

    def _complete(self, output: object) -> list[types.Lease]:
        try:
            encoded = encode(output)
        except Exception as error:
            return self._fail(ValueError(f"the output of {self._lease.path} cannot be sent: {error}"), "permanent")
        reply = self._close("complete", {"output": encoded, "next": self._engine.next_request()})
        if isinstance(reply, McpdError):
            # Another attempt would only be refused again.
            return self._fail(reply, "permanent") if status_of(reply) in (400, 413) else []
        if reply.step_error:
            self._engine.count_in("failures", "permanent")
        else:
            self._engine.count("completions")
        return reply.leases

    def _fail(self, error: BaseException, error_class: types.ErrorClass) -> list[types.Lease]:
        fields: dict[str, object] = {"next": self._engine.next_request()}
        if isinstance(error, Retryable):
            error_class = "retryable"
            with suppress(TypeError, ValueError, OverflowError):
                fields["retry_after_ms"] = None if error.after is None else max(millis(error.after), 0)
        self._engine.count_in("failures", error_class)
        reply = self._close("fail", {**fields, "error": {**describe(error), "class": error_class}})
        return [] if isinstance(reply, McpdError) else reply.leases

    def _close(self, action: str, fields: dict[str, object]) -> types.Leases | McpdError:
        """Makes a closing call with the final spending, through an outage."""
        body = self._ledger.close() | fields
        try:
            reply = self._engine.persist(lambda: self._call(action, body), self._engine.calling_over)
        except McpdError as error:
            if status_of(error) != 409 and not is_transient(error):
                self._engine.report(error)
            return error
        return from_wire(types.Leases, {"leases": [], **reply})

    def _call(self, action: str, body: dict[str, Any], timeout: float = math.inf) -> Any:
        try:
            request = Request("POST", f"leases/{segment(self._lease.lease_id)}/{action}", body=body)
            return self._engine.send(request, timeout)
        except APIError as error:
            if error.status == 409 and not self._is_lost:
                self._is_lost = True
                self._stop(error.code)
                self._engine.count_in("conflicts", error.code)
                self._engine.hook("on_conflict", self._lease, error.code)
            raise
