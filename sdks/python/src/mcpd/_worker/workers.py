"""The two workers, which differ in how they wait and in whose event loop runs the coroutine bodies."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mcpd._client import AsyncClient, Client
from mcpd._default import default_client
from mcpd._time import Duration, millis, seconds
from mcpd._worker.engine import Engine, Hooks, WorkerStats
from mcpd.flow import Workflow

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _BaseWorker:
    def __init__(
        self,
        *workflows: Workflow,
        client: Client | AsyncClient | None = None,
        concurrency: int = 10,
        poll_wait: Duration = 30,
        drain: Duration = 30,
        id: str | None = None,
        **hooks: Unpack[Hooks],
    ) -> None:
        """Serves up to `concurrency` bodies at once. At shutdown they have `drain` to finish."""
        if unknown := hooks.keys() - Hooks.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}: the hooks are {', '.join(Hooks.__annotations__)}")
        if not workflows or not all(isinstance(workflow, Workflow) for workflow in workflows):
            raise TypeError(f"expected one or more workflows, got {workflows!r}")
        if concurrency < 1:
            raise ValueError(f"concurrency: expected at least 1, got {concurrency!r}")
        self._engine = Engine(client or default_client(), workflows, id, concurrency, max(millis(poll_wait), 1), hooks)
        self._drain = drain

    @property
    def id(self) -> str:
        """The name by which the daemon knows this worker."""
        return self._engine.id

    def stats(self) -> WorkerStats:
        """Gives the counts so far."""
        return self._engine.stats()

    def _shutdown(self, drain: Duration | None) -> bool:
        return self._engine.shutdown(seconds(self._drain if drain is None else drain))


class Worker(_BaseWorker):
    """Runs the bodies of workflows, in the background for a `with` block, or in the foreground with `run`.

    A plain function runs on a thread of its own. Coroutine functions share an event loop that the worker makes.
    """

    def __enter__(self) -> Worker:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def start(self) -> None:
        """Registers the workflows, waiting for the daemon if it is down, and then serves in the background."""
        self._engine.start(None)

    def shutdown(self, drain: Duration | None = None) -> bool:
        """Stops claiming steps, and says whether the running bodies finished in time. The rest are released."""
        return self._shutdown(drain)

    def run(self) -> None:
        """Serves until Ctrl-C, SIGTERM or `shutdown`, and then drains."""
        try:
            with self, _on_sigterm(_interrupt):
                while not self._engine.polling_over.wait(1):
                    pass
        except KeyboardInterrupt:
            return


class AsyncWorker(_BaseWorker):
    """`Worker` for asyncio. Coroutine bodies run on the loop that starts it, and keep their leases if they block it."""

    async def __aenter__(self) -> AsyncWorker:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.shutdown()

    async def start(self) -> None:
        """Registers the workflows, waiting for the daemon if it is down, and then serves in the background."""
        try:
            await asyncio.to_thread(self._engine.start, asyncio.get_running_loop())
        except asyncio.CancelledError:
            self._engine.stop_polling()
            raise

    async def shutdown(self, drain: Duration | None = None) -> bool:
        """Stops claiming steps, and says whether the running bodies finished in time. The rest are released."""
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._shutdown, drain))

    async def run(self) -> None:
        """Serves until it is cancelled, as by Ctrl-C, or until SIGTERM or `shutdown`, and then drains."""
        terminated: list[bool] = []
        async with self:
            with _on_sigterm(lambda: terminated.append(True)):
                while not terminated and not self._engine.polling_over.is_set():
                    await asyncio.sleep(0.1)


def _interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def _on_sigterm(action: Callable[[], None]) -> Iterator[None]:
    """Handles SIGTERM for a block, unless the application does."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
