"""What one attempt of a step has spent, with each call counted once by the daemon's rules for a trace."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcpd._errors import StepStopped
from mcpd._usage import Counts, add_counts, usage_on_wire

# The daemon takes 10,000 calls in a report. The rest of the room is for models not yet seen.
_MAX_SEPARATE_CALLS = 9_900
# How long a model call waits to hear what the last one did to the budget.
_VERDICT_WAIT = 0.5


@dataclass(frozen=True, slots=True)
class Call:
    model: str | None
    provider: str | None
    response_id: str | None
    counts: Counts
    start_ns: int
    end_ns: int


class Tally:
    """A span's place in the tree under a step."""

    __slots__ = ("kind", "ledger", "parent")

    def __init__(self, ledger: Ledger, parent: Tally | None = None, kind: str = "generic") -> None:
        self.ledger = ledger
        self.parent = parent
        self.kind = kind

    def child(self, kind: str) -> Tally:
        return Tally(self.ledger, self, kind)


class Ledger:
    def __init__(self, run_id: str, step_id: str, on_change: Callable[[], None]) -> None:
        self.run_id = run_id
        self.step_id = step_id
        self.stop_reason: str | None = None
        self._on_change = on_change
        self._changed = threading.Condition()
        self._is_closed = False
        self._revision = 0
        self._heard_revision = 0
        self._calls: dict[Tally, Call] = {}
        self._last_model: tuple[str | None, str | None] = (None, None)
        self._own_model: tuple[str, str | None] | None = None
        self._own_counts: Counts = {}

    def enter(self, tally: Tally, call: Call) -> bool:
        """Takes a span that has ended, and says whether the step's report covers it."""
        with self._changed:
            if self._is_closed:
                return False
            if call.model:
                self._last_model = call.model, call.provider
            if not any(call.counts.values()):
                return False
            self._calls[tally] = call
            self._revision += 1
        self._on_change()
        return True

    def set_model(self, model: str, provider: str | None) -> None:
        self._own_model = model, provider

    def override(self, counts: Counts) -> None:
        with self._changed:
            self._own_counts = self._own_counts | counts
            self._revision += 1
        self._on_change()

    @property
    def has_news(self) -> bool:
        return self._heard_revision < self._revision and not self._is_closed and self.stop_reason is None

    def report(self) -> tuple[int, dict[str, Any]]:
        """Gives the totals so far, and their revision for `mark_heard`."""
        with self._changed:
            revision, calls, own_counts = self._revision, self._calls.copy(), self._own_counts
            model, provider = self._own_model or self._last_model
        total: Counts = {}
        priced: list[tuple[tuple[str | None, str | None], Counts]] = []
        latest: dict[tuple[str | None, str | None], Counts] = {}
        for call in _counted(calls):
            add_counts(total, call.counts)
            key = (call.model, call.provider) if call.model else self._own_model or (None, None)
            if len(priced) >= _MAX_SEPARATE_CALLS and key in latest:
                add_counts(latest[key], call.counts)
            else:
                latest[key] = dict(call.counts)
                priced.append((key, latest[key]))
        report: dict[str, Any] = {"model": model, "provider": provider}
        if total or own_counts:
            report["usage"] = usage_on_wire(total | own_counts)
        if priced and not own_counts:
            report["calls"] = [{"model": m, "provider": p, "usage": usage_on_wire(counts)} for (m, p), counts in priced]
        return revision, report

    def mark_heard(self, revision: int) -> None:
        with self._changed:
            self._heard_revision = revision
            self._changed.notify_all()

    def stop(self, reason: str) -> None:
        with self._changed:
            self.stop_reason = self.stop_reason or reason
            self._changed.notify_all()

    def close(self) -> dict[str, Any]:
        """Gives the final totals. A span that ends later counts in the trace by itself."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        return self.report()[1]

    def wait_for_stop(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.stop_reason, timeout)

    def wait_for_verdict(self) -> None:
        """Lets the heartbeat for the last call come back, so that a spent budget stops the next before it is paid."""
        with self._changed:
            self._changed.wait_for(lambda: not self.has_news, _VERDICT_WAIT)

    def raise_if_stopped(self) -> None:
        if self.stop_reason is not None:
            raise StepStopped(self.stop_reason)


def _counted(calls: dict[Tally, Call]) -> list[Call]:
    """A model call counts unless it wraps another or is a copy; any other span, only if nothing below it has usage."""
    above_usage: set[Tally] = set()
    wrappers: set[Tally] = set()
    for tally in calls:
        above, is_direct = tally.parent, True
        while above is not None and above not in (wrappers if is_direct else above_usage):
            above_usage.add(above)
            if is_direct:
                wrappers.add(above)
            is_direct = is_direct and above.kind not in ("tool_call", "mcp_tool_call")
            above = above.parent

    counted: dict[Tally, Call] = {}
    responses: dict[str, Tally] = {}
    for tally, call in sorted(calls.items(), key=lambda item: item[1].start_ns):
        is_model_call = tally.kind in ("model_generation", "embedding") or (tally.kind == "generic" and call.model)
        if tally in (wrappers if is_model_call else above_usage):
            continue
        if is_model_call and call.response_id:
            # The id alone proves nothing, since caches and local servers repeat them.
            earlier = responses.get(call.response_id)
            if earlier is not None and calls[earlier].end_ns > call.start_ns:
                del counted[earlier]
            responses[call.response_id] = tally
        counted[tally] = call
    return [call for tally, call in calls.items() if tally in counted]
