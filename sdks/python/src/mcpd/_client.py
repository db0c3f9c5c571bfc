"""The two clients, and what they offer beyond one method for each route."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

from mcpd import types
from mcpd._errors import McpdError
from mcpd._request import Backoff, is_transient
from mcpd._routes import AsyncRoutes, Routes
from mcpd._time import Duration, seconds

P = ParamSpec("P")
T = TypeVar("T")
_Tailed: TypeAlias = Literal["traces", "spans", "logs", "metrics", "scores", "feedback"]

_LONG_POLL_MS = 30_000


@dataclass(frozen=True)
class TailEvent:
    """A record that has just arrived."""

    cursor: str | None
    """Continues a later tail from here."""
    record: dict[str, Any]
    """The JSON that its list gives."""


class Client(Routes):
    """Records, reads, and starts and steers runs. It is safe to share between threads, and across a fork.

    Recording never waits or raises. The other methods block, are not retried, and raise `McpdError`.
    """

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    @property
    def aio(self) -> AsyncClient:
        """This client for asyncio, with the same settings and queue."""
        twin = AsyncClient.__new__(AsyncClient)
        vars(twin).update(vars(self))
        return twin

    def flush(self, timeout: Duration | None = None) -> bool:
        """Waits for what was queued before, or until a batch is given up, and says whether all of it was stored."""
        return self._queue.flush(None if timeout is None else seconds(timeout))

    def shutdown(self) -> bool:
        """Flushes for up to one timeout, and drops later records. It happens by itself at exit."""
        return self._queue.close(self._settings.timeout)

    def paginate(
        self, method: Callable[P, types.Page[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Generator[T, None, None]:
        """Gives every item of a list, as in `client.paginate(client.list_traces, q="status:error")`."""
        while True:
            page = method(*args, **kwargs)
            yield from page.items
            if not page.next_cursor:
                return
            kwargs["cursor"] = page.next_cursor

    def wait_run(self, run_id: str, timeout: Duration | None = None) -> types.Run:
        """Gives a run once it has completed, failed or been cancelled, or raises `TimeoutError`.

        Once it has reached the daemon, it waits out a restart.
        """
        follow = _Follow(run_id, timeout)
        run = self.get_run(run_id)
        while run.finished_at is None:
            try:
                run = self.get_run(run_id, wait_ms=follow.wait_ms())
            except McpdError as error:
                time.sleep(follow.delay_after(error))
        return run

    def watch_run(self, run_id: str, *, after: int = 0) -> Generator[types.HistoryEntry, None, None]:
        """Gives each entry of a run's history as it happens, until the run has finished. It outlasts a restart."""
        follow = _Follow(run_id, None)
        page = self.get_history(run_id, after=after)
        while page.items or not page.finished:
            yield from page.items
            after = page.items[-1].seq if page.items else after
            try:
                page = self.get_history(run_id, after=after, wait_ms=0 if page.finished else follow.wait_ms())
            except McpdError as error:
                time.sleep(follow.delay_after(error))
                page = types.History(items=[], finished=False)

    def tail(
        self, signal: _Tailed = "traces", *, q: str | None = None, cursor: str | None = None
    ) -> Generator[TailEvent, None, None]:
        """Gives records as they arrive, until the connection ends. A trace comes again whenever it changes."""
        events = _EventParser()
        with closing(self._tail(signal=signal, q=q, cursor=cursor)) as chunks:
            for chunk in chunks:
                yield from events.feed(chunk)


class AsyncClient(AsyncRoutes):
    """`Client` for asyncio. Recording never waits, so only the other methods are awaited. Any loop may use it."""

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.shutdown()

    async def flush(self, timeout: Duration | None = None) -> bool:
        """Waits for what was queued before, or until a batch is given up, and says whether all of it was stored."""
        return await asyncio.to_thread(self._queue.flush, None if timeout is None else seconds(timeout))

    async def shutdown(self) -> bool:
        """Flushes for up to one timeout, even if the task is cancelled, and drops later records."""
        loop = asyncio.get_running_loop()
        return await asyncio.shield(loop.run_in_executor(None, self._queue.close, self._settings.timeout))

    async def paginate(
        self, method: Callable[P, Awaitable[types.Page[T]]], /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncGenerator[T, None]:
        """Gives every item of a list, as in `client.paginate(client.list_traces, q="status:error")`."""
        while True:
            page = await method(*args, **kwargs)
            for item in page.items:
                yield item
            if not page.next_cursor:
                return
            kwargs["cursor"] = page.next_cursor

    async def wait_run(self, run_id: str, timeout: Duration | None = None) -> types.Run:
        """Gives a run once it has completed, failed or been cancelled, or raises `TimeoutError`.

        Once it has reached the daemon, it waits out a restart.
        """
        follow = _Follow(run_id, timeout)
        run = await self.get_run(run_id)
        while run.finished_at is None:
            try:
                run = await self.get_run(run_id, wait_ms=follow.wait_ms())
            except McpdError as error:
                await asyncio.sleep(follow.delay_after(error))
        return run

    async def watch_run(self, run_id: str, *, after: int = 0) -> AsyncGenerator[types.HistoryEntry, None]:
        """Gives each entry of a run's history as it happens, until the run has finished. It outlasts a restart."""
        follow = _Follow(run_id, None)
        page = await self.get_history(run_id, after=after)
        while page.items or not page.finished:
            for entry in page.items:
                yield entry
                after = entry.seq
            try:
                page = await self.get_history(run_id, after=after, wait_ms=0 if page.finished else follow.wait_ms())
            except McpdError as error:
                await asyncio.sleep(follow.delay_after(error))
                page = types.History(items=[], finished=False)

    async def tail(
        self, signal: _Tailed = "traces", *, q: str | None = None, cursor: str | None = None
    ) -> AsyncGenerator[TailEvent, None]:
        """Gives records as they arrive, until the connection ends. A trace comes again whenever it changes."""
        events = _EventParser()
        async with aclosing(self._tail(signal=signal, q=q, cursor=cursor)) as chunks:
            async for chunk in chunks:
                for event in events.feed(chunk):
                    yield event


class _Follow:
    """The timing of the long polls that follow a run."""

    def __init__(self, run_id: str, timeout: Duration | None) -> None:
        self._run_id = run_id
        self._deadline = time.monotonic() + (float("inf") if timeout is None else seconds(timeout))
        self._backoff = Backoff()

    def wait_ms(self) -> int:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError(f"run {self._run_id} has not finished")
        return int(min(left * 1000 + 1, _LONG_POLL_MS))

    def delay_after(self, error: McpdError) -> float:
        if not is_transient(error):
            raise error
        return max(min(self._backoff.after(error), self._deadline - time.monotonic()), 0)


class _EventParser:
    """Reads server-sent events."""

    def __init__(self) -> None:
        self._rest = b""
        self._data = b""
        self._cursor: str | None = None

    def feed(self, chunk: bytes) -> Generator[TailEvent, None, None]:
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            field, _, value = line.partition(b":")
            if field == b"id":
                self._cursor = value.strip().decode()
            elif field == b"data":
                self._data += value
            elif not line.strip() and self._data:
                data, self._data = self._data, b""
                yield TailEvent(self._cursor, json.loads(data))
