"""Trace AI agents and run durable workflows with mcpd.

    import mcpd

    with mcpd.span("answer", kind="agent_run", input="Where is order 41?") as span:
        span.set(output="It has shipped.")

The functions here record to the client of the active span or step, and otherwise to a default client, which
`configure` sets up. `Client` and `AsyncClient` also read what was recorded, and start and steer runs.
"""

from mcpd import flow, types
from mcpd._client import AsyncClient, Client, TailEvent
from mcpd._context import traceparent
from mcpd._default import configure, default_client, feedback, flush, log, metric, score, span, traced
from mcpd._errors import APIConnectionError, APIError, McpdError, Retryable, StepStopped
from mcpd._logging import LogHandler
from mcpd._queue import Stats
from mcpd._sinks import Batch, ConsoleSink, RecordingSink, Sink
from mcpd._span import Span, current_span
from mcpd._worker.engine import WorkerStats
from mcpd._worker.step import AsyncStep, Step, StepResult
from mcpd._worker.workers import AsyncWorker, Worker
from mcpd._wrap.anthropic import wrap_anthropic
from mcpd._wrap.openai import wrap_openai
from mcpd.flow import Workflow
from mcpd.types import Budget

__all__ = [
    "APIConnectionError",
    "APIError",
    "AsyncClient",
    "AsyncStep",
    "AsyncWorker",
    "Batch",
    "Budget",
    "Client",
    "ConsoleSink",
    "LogHandler",
    "McpdError",
    "RecordingSink",
    "Retryable",
    "Sink",
    "Span",
    "Stats",
    "Step",
    "StepResult",
    "StepStopped",
    "TailEvent",
    "Worker",
    "WorkerStats",
    "Workflow",
    "configure",
    "current_span",
    "default_client",
    "feedback",
    "flow",
    "flush",
    "log",
    "metric",
    "score",
    "span",
    "traced",
    "traceparent",
    "types",
    "wrap_anthropic",
    "wrap_openai",
]
