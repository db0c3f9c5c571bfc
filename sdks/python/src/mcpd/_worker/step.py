"""What a body is given."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mcpd import types
from mcpd._encode import Encoded, dumps, encode
from mcpd._ledger import Ledger
from mcpd._time import Duration, seconds
from mcpd._usage import TokenCounts, valid_counts

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class StepResult:
    """How a body ended. `duration` is in seconds."""

    output: object
    error: BaseException | None
    duration: float


class _BaseStep:
    def __init__(self, lease: types.Lease, ledger: Ledger, save: Callable[[str, Encoded], None]) -> None:
        self.lease = lease
        self.run_id = lease.run_id
        self.step_id = lease.step_id
        self.path = lease.path
        """The id, with the indexes of the maps and loops around the step."""
        self.attempt = lease.attempt
        """Counts from 1."""
        self.input: Any = lease.input
        self.prior: dict[str, Any] = lease.prior
        """The outputs of the earlier steps that this one sees, by id."""
        self.idempotency_key = lease.idempotency_key
        """The same for every attempt. Pass it to what the body calls."""
        self._ledger = ledger
        self._send_checkpoint = save
        self._saved: dict[str, str] = {name: dumps(value) for name, value in lease.checkpoints.items()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.path} run_id={self.run_id} attempt={self.attempt}>"

    @property
    def checkpoints(self) -> dict[str, Any]:
        """A copy of what this attempt and earlier ones have saved, by name."""
        return {name: json.loads(text) for name, text in self._saved.copy().items()}

    @property
    def stop_reason(self) -> str | None:
        """Why the body must end, if it must: `cancelled`, `budget_exceeded`, `timeout`, `shutdown`, or a conflict."""
        return self._ledger.stop_reason

    def raise_if_stopped(self) -> None:
        """Raises `StepStopped` if the body must end."""
        self._ledger.raise_if_stopped()

    def set_model(self, model: str, provider: str | None = None) -> None:
        """Names the step's model, in place of the last that a span named. Call it before `set_usage`."""
        self._ledger.set_model(model, provider)

    def set_usage(self, **counts: Unpack[TokenCounts]) -> None:
        """Overrides these counts in the sum of the body's spans. The step is then priced as one call."""
        self._ledger.override(valid_counts(counts))

    def _save(self, name: str, value: Encoded) -> None:
        self._send_checkpoint(name, value)
        self._saved[name] = value


class Step(_BaseStep):
    """One attempt of a step, for a body that is a plain function.

    Python cannot interrupt a thread. So when the body must end, `StepStopped` is raised from its next `sleep`,
    `checkpoint`, `raise_if_stopped` or call on a wrapped model client.
    """

    def checkpoint(self, name: str, compute: Callable[[], object]) -> Any:
        """Gives the value saved under a name, or else computes and saves it.

        The value always comes back as it is in JSON, so the first attempt sees what a later one would.
        """
        if name not in self._saved:
            self._ledger.wait_for_verdict()
            self.raise_if_stopped()
            self.save_checkpoint(name, compute())
        return json.loads(self._saved[name])

    def save_checkpoint(self, name: str, value: object) -> None:
        """Saves a value for later attempts, in place of any of that name. It is on disk when this returns."""
        self._save(name, encode(value))

    def sleep(self, duration: Duration) -> None:
        """Waits, unless the body must end first."""
        self._ledger.wait_for_stop(seconds(duration))
        self.raise_if_stopped()


class AsyncStep(_BaseStep):
    """One attempt of a step, for an `async def` body. When the body must end, its task is cancelled."""

    async def checkpoint(self, name: str, compute: Callable[[], Awaitable[object]]) -> Any:
        """Gives the value saved under a name, or else computes and saves it.

        The value always comes back as it is in JSON, so the first attempt sees what a later one would.
        """
        if name not in self._saved:
            if self._ledger.has_news:
                await asyncio.to_thread(self._ledger.wait_for_verdict)
            self.raise_if_stopped()
            await self.save_checkpoint(name, await compute())
        return json.loads(self._saved[name])

    async def save_checkpoint(self, name: str, value: object) -> None:
        """Saves a value for later attempts, in place of any of that name. It is on disk when this returns."""
        saving = asyncio.get_running_loop().run_in_executor(None, self._save, name, encode(value))
        try:
            await asyncio.shield(saving)
        except asyncio.CancelledError:
            # The call that spends a budget is often the one being saved, and the lease must outlast the saving.
            await asyncio.gather(saving, return_exceptions=True)
            raise
