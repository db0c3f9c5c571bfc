"""The threads that export for all the clients of a process. They exist only while there is work."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable

# Enough that a few hung daemons do not hold up the others, and few enough for a thousand clients.
_MAX_THREADS = 32
_IDLE_SECONDS = 5.0


class Scheduler:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._threads = 0
        self._idle = 0

    def call_later(self, delay: float, job: Callable[[], None]) -> None:
        """Runs a job, which must not raise, on another thread."""
        with self._changed:
            heapq.heappush(self._jobs, (time.monotonic() + delay, next(self._order), job))
            self._see_to_jobs()

    def run_stranded(self) -> None:
        """Runs the jobs that are due, if no thread could be started for them, as at exit in Python 3.12."""
        while True:
            with self._changed:
                if self._threads or not self._jobs or self._jobs[0][0] > time.monotonic():
                    return
                job = heapq.heappop(self._jobs)[2]
            job()

    def _see_to_jobs(self) -> None:
        if self._idle:
            self._changed.notify()
        elif self._threads < _MAX_THREADS:
            try:
                threading.Thread(target=self._serve, name="mcpd-export", daemon=True).start()
            except RuntimeError:
                return
            self._threads += 1
            self._idle += 1

    def _serve(self) -> None:
        while job := self._next_job():
            job()
            # Or this thread would keep the job's client alive while it waits for the next.
            del job
            with self._changed:
                self._idle += 1

    def _next_job(self) -> Callable[[], None] | None:
        with self._changed:
            leave_at = time.monotonic() + _IDLE_SECONDS
            while True:
                now = time.monotonic()
                if self._jobs and self._jobs[0][0] <= now:
                    self._idle -= 1
                    job = heapq.heappop(self._jobs)[2]
                    if self._jobs:
                        self._see_to_jobs()
                    return job
                # The last idle thread stays for the jobs that are not yet due.
                if now >= leave_at and (self._idle > 1 or not self._jobs):
                    self._idle -= 1
                    self._threads -= 1
                    return None
                self._changed.wait(min(self._jobs[0][0] - now, _IDLE_SECONDS) if self._jobs else _IDLE_SECONDS)
