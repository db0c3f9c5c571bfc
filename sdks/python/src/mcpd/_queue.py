"""A client's bounded queue, which feeds its sink one batch at a time, and what becomes of it at a fork and at exit."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
import weakref
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from mcpd._context import random_bits
from mcpd._errors import warn
from mcpd._http_sink import MAX_BATCH_BYTES, HttpSink, PartlyStored
from mcpd._scheduler import Scheduler
from mcpd._settings import Settings
from mcpd._sinks import Batch, Sink

MAX_QUEUE_BYTES = 64 << 20
# Stands for a record's ids, times and field names.
RECORD_OVERHEAD = 512


@dataclass(frozen=True)
class Stats:
    """What became of a client's records. All but `capacity` add up to the records made."""

    queued: int
    """Waiting or in flight."""
    dropped: int
    """Pushed out of a full queue, or made after shutdown."""
    capacity: int
    exported: int
    failed: int
    """Given up, or refused by the daemon."""
    rejected: int
    """Malformed, and never queued."""


class Entry(Protocol):
    _queued_size: int
    """Zero unless it is waiting in the queue."""

    def _record(self) -> tuple[str, str]:
        """Gives its signal's list in a batch, and its JSON."""


class Record:
    """An entry that is already encoded."""

    __slots__ = ("_json", "_queued_size", "_signal")

    def __init__(self, signal: str, json: str) -> None:
        self._signal = signal
        self._json = json
        self._queued_size = 0

    def _record(self) -> tuple[str, str]:
        return self._signal, self._json


class Queue:
    """Entries are numbered in order of arrival, which is how a flush knows that its own have gone."""

    def __init__(self, settings: Settings, sink: Sink | None) -> None:
        self._settings = settings
        self._given_sink = sink
        self._is_closed = False
        self._entries: deque[Entry] = deque()
        self._reset()
        _process.queues.add(self)

    def _reset(self) -> None:
        for entry in self._entries:
            entry._queued_size = 0
        self._entries = deque()
        # Reentrant, since a finalizer or a signal handler may record while this thread holds it.
        self._lock = threading.RLock()
        self._settled = threading.Condition(self._lock)
        self._written_off = threading.Event()
        given = self._given_sink
        self._sink = (
            HttpSink(self._settings, self._written_off, lambda: _process.is_exiting) if given is None else given
        )
        self._bytes = 0
        self._head = 0  # the number of the first entry
        self._due = 0  # entries before it go even in a batch that is not full
        self._in_flight = self._flight_start = 0
        self._is_draining = self._has_timer = False
        self._dropped = self._exported = self._failed = self._rejected = self._batches_given_up = 0

    def put(self, entry: Entry, size: int) -> None:
        """Queues an entry. One that is still waiting keeps its place, and goes once."""
        settings = self._settings
        with self._lock:
            entries = self._entries
            if not entry._queued_size:
                if self._is_closed or size > MAX_QUEUE_BYTES:
                    self._dropped += 1
                    return
                if not entries:
                    _process.mark_busy(self)
                entries.append(entry)
            self._bytes += size - entry._queued_size
            entry._queued_size = size
            while len(entries) > settings.max_queue or self._bytes > MAX_QUEUE_BYTES:
                self._pop()
                self._dropped += 1
            if not self._has_timer:
                self._has_timer = True
                _process.scheduler.call_later(settings.flush_interval, partial(_tick, weakref.ref(self)))
            if len(entries) >= settings.max_batch or self._bytes >= MAX_BATCH_BYTES:
                self._start_draining()

    def reject(self, cause: object) -> None:
        with self._lock:
            self._rejected += 1
        warn("a record was rejected", cause)

    def stats(self) -> Stats:
        with self._lock:
            queued = len(self._entries) + self._in_flight
            return Stats(queued, self._dropped, self._settings.max_queue, self._exported, self._failed, self._rejected)

    def flush(self, timeout: float | None) -> bool:
        with self._lock:
            failed, given_up, end = self._failed, self._batches_given_up, self._hurry()
        _process.scheduler.run_stranded()
        with self._lock:
            self._settled.wait_for(lambda: self._has_sent(end) or self._batches_given_up > given_up, timeout)
            return self._has_sent(end) and self._failed == failed

    def close(self, timeout: float) -> bool:
        with self._lock:
            self._is_closed = True
            failed, end = self._failed, self._hurry()
        _process.scheduler.run_stranded()
        with self._lock:
            self._settled.wait_for(lambda: self._has_sent(end), timeout)
            # The batch in flight is written off too, since nothing can interrupt a sink.
            self._written_off.set()
            lost, self._in_flight = len(self._entries) + self._in_flight, 0
            while self._entries:
                self._pop()
            self._failed += lost
            _process.busy.discard(self)
            self._settled.notify_all()
        if lost:
            warn("records were lost at shutdown", lost)
        return self._failed == failed

    def _drain(self) -> None:
        while entries := self._take():
            failed, is_given_up = 0, False
            try:
                records = [entry._record() for entry in entries]
                self._sink(Batch(self._settings.resource, f"{random_bits(128):032x}", records))
            except BaseException as error:
                failed, is_given_up = (error.lost, False) if isinstance(error, PartlyStored) else (len(entries), True)
                if not self._written_off.is_set():
                    warn("export failed", error)
            with self._lock:
                failed = min(failed, self._in_flight)
                self._failed += failed
                self._exported += self._in_flight - failed
                self._batches_given_up += is_given_up
                self._in_flight = 0
                self._settled.notify_all()

    def _take(self) -> list[Entry]:
        """Puts the next batch in flight. An empty one ends the drain."""
        with self._lock:
            entries, max_batch = self._entries, self._settings.max_batch
            taken: list[Entry] = []
            self._flight_start, room = self._head, MAX_BATCH_BYTES
            if self._head < self._due or len(entries) >= max_batch or self._bytes >= MAX_BATCH_BYTES:
                while entries and len(taken) < max_batch and (not taken or entries[0]._queued_size <= room):
                    room -= entries[0]._queued_size
                    taken.append(self._pop())
            self._in_flight = len(taken)
            if not taken:
                self._is_draining = False
                self._settled.notify_all()
                if not entries:
                    _process.busy.discard(self)
            return taken

    # The methods below need the lock.

    def _pop(self) -> Entry:
        entry = self._entries.popleft()
        self._head += 1
        self._bytes -= entry._queued_size
        entry._queued_size = 0
        return entry

    def _has_sent(self, end: int) -> bool:
        return (self._flight_start if self._in_flight else self._head) >= end

    def _hurry(self) -> int:
        """Makes all that is waiting due, and gives the number after the last of it."""
        self._due = self._head + len(self._entries)
        if self._entries:
            self._start_draining()
        return self._due

    def _start_draining(self) -> None:
        if not self._is_draining:
            self._is_draining = True
            _process.scheduler.call_later(0, self._drain)


def _tick(reference: weakref.ref[Queue]) -> None:
    """A timer holds its queue weakly, so that a long interval does not keep a dropped client with nothing to send."""
    if queue := reference():
        with queue._lock:
            queue._has_timer = False
            queue._hurry()


class _Process:
    """All the queues of this process."""

    def __init__(self) -> None:
        self.queues: weakref.WeakSet[Queue] = weakref.WeakSet()
        self.start_afresh()

    def start_afresh(self) -> None:
        """After a fork, what was queued is the parent's to send, and its threads and locks are of no use."""
        self.scheduler = Scheduler()
        # This keeps a dropped client's queue until it has sent what it holds.
        self.busy: set[Queue] = set()
        self._has_recorded = self.is_exiting = False
        for queue in self.queues:
            queue._reset()

    def mark_busy(self, queue: Queue) -> None:
        self.busy.add(queue)
        if not self._has_recorded:
            self._has_recorded = True
            # A child of `multiprocessing` leaves by `os._exit`, and runs only that module's own finalizers.
            if (util := sys.modules.get("multiprocessing.util")) and util.process.parent_process():
                util.Finalize(None, self.flush, exitpriority=-100)

    def flush(self) -> None:
        """At exit, flushes every queue at once, each for up to its timeout."""
        self.is_exiting = True
        began, queues = time.monotonic(), list(self.busy)
        for queue in queues:
            queue.flush(0)
        for queue in queues:
            queue.flush(max(began + queue._settings.timeout - time.monotonic(), 0))
            if lost := queue.stats().queued:
                warn("records were lost at exit", f"{lost} could not be sent to {queue._settings.endpoint} in time")


_process = _Process()
atexit.register(_process.flush)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.start_afresh)
