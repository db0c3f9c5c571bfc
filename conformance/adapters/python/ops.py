"""Each command. Bodies are coroutines, so `block` holds up the loop that the worker was started on."""

import asyncio
import dataclasses
import gc
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from typing import Any

import mcpd
from mcpd import flow

from conformance.adapters.python.everything import EVERYTHING

Command = dict[str, Any]

HOOKS = ("on_error", "on_lease", "on_step_start", "on_step_end", "on_conflict")
STEP: ContextVar[mcpd.AsyncStep] = ContextVar("step")


class PlannedError(Exception):
    """What a case asks to have raised."""


def in_seconds(given: Command) -> Command:
    """Turns each `name_ms` into `name`."""
    return {name.removesuffix("_ms"): value / 1000 if name.endswith("_ms") else value for name, value in given.items()}


def flat(usage: Command) -> Command:
    counts = {name: count for name, count in usage.items() if name.endswith("_tokens")}
    for side in ("input", "output"):
        for name, count in usage.get(f"{side}_details", {}).items():
            counts[f"{side}_{name}" if name in ("audio", "image") else name] = count
    return counts


def throw(_: object) -> None:
    raise PlannedError("the sink threw")


def awkward(kind: str) -> Any:
    value: list[Any] = ["before"]
    if kind == "cycle":
        value.append(value)
    for _ in range(40 if kind == "doubling" else 0):
        value = [value, value]
    others = {"nan": float("nan"), "function": throw, "invalid_utf8": "\udcff\udcfe", "huge": "x" * (5 << 20)}
    return others.get(kind, value)


def live_bytes() -> int:
    """Sums what the collector can reach, which costs the other cases nothing, as `tracemalloc` would."""
    gc.collect()
    tracked = gc.get_objects()
    return sum(map(sys.getsizeof, {id(each): each for each in [*tracked, *gc.get_referents(*tracked)]}.values()))


class Adapter:
    client: mcpd.AsyncClient
    worker: mcpd.AsyncWorker

    def __init__(self) -> None:
        self.recording = mcpd.RecordingSink()
        self.handles: dict[str, mcpd.Span] = {}
        self.hooks: list[str] = []
        self.interrupted = 0

    async def do_all(self, commands: list[Command]) -> list[Any]:
        return [await self.do(command) for command in commands]

    async def do(self, command: Command) -> Any:
        fields = dict(command)
        name = fields.pop("op")
        own = getattr(self, f"op_{name}", None)
        # The rest have the names and arguments of the client's methods.
        result = (own or getattr(self.client, name))(**fields)
        return await result if asyncio.iscoroutine(result) else result

    def op_new(self, config: Command, sink: str = "") -> None:
        self.recording = mcpd.RecordingSink()
        sinks: dict[str, mcpd.Sink] = {"recording": self.recording, "console": mcpd.ConsoleSink(), "throwing": throw}
        self.client = mcpd.AsyncClient(sink=sinks.get(sink), **in_seconds(config))

    async def op_absent(self) -> None:
        await self.client.shutdown()

    async def op_flush(self) -> None:
        await self.client.flush()

    op_shutdown = op_absent

    async def op_span(self, name: str, **fields: Any) -> Command:
        span = self.client.span(name, **fields.get("options", {}))
        result: Command = {"trace_id": span.trace_id, "span_id": span.span_id}
        try:
            with span:
                later = dict(fields.get("set", {}))
                span.set_usage(**flat(later.pop("usage", {})))
                span.set(**later)
                result |= {"traceparent": mcpd.traceparent(), "results": await self.do_all(fields.get("body", []))}
                if "raise" in fields:
                    raise PlannedError(fields["raise"])
                if fields.get("cancel"):
                    raise asyncio.CancelledError
                result["value"] = fields.get("value")
        except PlannedError as error:
            result["raised"] = str(error)
        except asyncio.CancelledError:
            if not fields.get("cancel"):
                raise
        return result

    def op_start(self, handle: str, name: str, options: Command | None = None) -> Command:
        span = self.handles[handle] = self.client.span(name, **(options or {}))
        return {"trace_id": span.trace_id, "span_id": span.span_id}

    def op_end(self, handle: str) -> None:
        self.handles[handle].end()

    def op_spans(self, count: int, bytes: int) -> None:
        for number in range(count):
            self.client.span(str(number), input="x" * bytes, parent=None).end()

    def op_awkward(self, kind: str) -> bool:
        value = awkward(kind)
        with self.client.span(kind, input=value) as span:
            if kind == "mutated":
                value[0] = "after"
            span.set(output="kept")
        return True

    def op_event(self, name: str) -> None:
        if span := mcpd.current_span():
            span.event(name)

    def op_record(self, span: Command) -> None:
        times: Command = {name: datetime.fromisoformat(span[name]) for name in span if name.endswith("_time")}
        self.client.record(mcpd.types.Span(**span | times))

    async def op_sleep(self, ms: int) -> None:
        try:
            await asyncio.sleep(ms / 1000)
        except asyncio.CancelledError:
            self.interrupted += 1
            raise

    def op_block(self, ms: int) -> None:
        time.sleep(ms / 1000)

    def op_recorded(self) -> list[str]:
        return [span.name for span in self.recording.spans]

    def op_abandon(self, config: Command, count: int) -> bool:
        for number in range(count):
            mcpd.Client(**in_seconds(config)).span(str(number)).end()
        return True

    def op_memory(self) -> int:
        return live_bytes()

    def op_tasks(self) -> int:
        return threading.active_count()

    async def op_analytics_summary(self, group_by: mcpd.types.Dimension) -> mcpd.types.Summary:
        return await self.client.analytics_summary(from_="-1h", group_by=group_by)

    async def op_watch_run(self, run_id: str) -> list[str]:
        return [entry.type async for entry in self.client.watch_run(run_id)]

    async def op_register_everything(self) -> str:
        return (await self.client.register_workflow(EVERYTHING.name, EVERYTHING)).version

    async def op_worker(self, workflow: str, steps: list[Command], throwing_hooks: bool = False, **more: Any) -> None:
        calls = self.hooks = []
        self.interrupted = 0

        def hook(name: str) -> Callable[..., None]:
            def called(*_: object) -> None:
                calls.append(name)
                if throwing_hooks:
                    raise PlannedError(f"{name} threw")

            return called

        options: Command = in_seconds(more) | {name: hook(name) for name in HOOKS}
        built = mcpd.Workflow(workflow, [self.step(**step) for step in steps])
        self.worker = mcpd.AsyncWorker(built, client=self.client, **options)
        await self.worker.start()

    def step(
        self, id: str, body: list[Command] | None = None, max_attempts: int | None = None, **more: Any
    ) -> flow.Node:
        async def run(step: mcpd.AsyncStep) -> list[Any]:
            STEP.set(step)
            return await self.do_all(body or [])

        return flow.step(id, None if body is None else run, retry=max_attempts, **in_seconds(more))

    def op_worker_stats(self) -> Command:
        stats = dataclasses.asdict(self.worker.stats())
        return stats | {"hooks": Counter(self.hooks.copy()), "interrupted": self.interrupted}

    async def op_stop_worker(self, drain_ms: int) -> None:
        await self.worker.shutdown(drain_ms / 1000)

    def op_context(self) -> Command:
        return {name: getattr(STEP.get(), name) for name in ("input", "prior", "attempt", "idempotency_key")}

    def op_set_usage(self, usage: Command) -> None:
        STEP.get().set_usage(**flat(usage))

    async def op_checkpoint(self, name: str, body: list[Command]) -> Any:
        async def compute() -> int:
            await self.do_all(body)
            return STEP.get().attempt

        return await STEP.get().checkpoint(name, compute)

    def op_fail(self, message: str, retryable: bool = False, on_attempt: int | None = None) -> None:
        if on_attempt in (None, STEP.get().attempt):
            raise mcpd.Retryable(message, after=0.01) if retryable else RuntimeError(message)
