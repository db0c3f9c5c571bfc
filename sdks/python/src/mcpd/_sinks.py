"""Where batches go in place of the daemon."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TextIO, TypeAlias, TypeVar

from mcpd import types
from mcpd._encode import to_bytes
from mcpd._wire import from_wire

T = TypeVar("T")

OTLP = "resourceSpans"


class _Signals:
    records: list[tuple[str, str]]

    def _read(self, signal: str, kind: type[T]) -> list[T]:
        return [from_wire(kind, json.loads(text)) for name, text in self.records if name == signal]

    @property
    def spans(self) -> list[types.Span]:
        """A span comes twice if its start was sent before it ended."""
        return self._read("spans", types.Span)

    @property
    def logs(self) -> list[types.Log]:
        return self._read("logs", types.Log)

    @property
    def metrics(self) -> list[types.Metric]:
        return self._read("metrics", types.Metric)

    @property
    def scores(self) -> list[types.Score]:
        return self._read("scores", types.Score)

    @property
    def feedback(self) -> list[types.Feedback]:
        return self._read("feedback", types.Feedback)

    @property
    def otlp(self) -> list[Any]:
        """The spans of `mcpd.otel`, each as OTLP's `ResourceSpans` in JSON."""
        return self._read(OTLP, object)


@dataclass
class Batch(_Signals):
    """What a sink is given."""

    resource: dict[str, str]
    idempotency_key: str
    records: list[tuple[str, str]]
    """In order: the name of a signal's list, such as `spans`, and one record's JSON."""


Sink: TypeAlias = Callable[[Batch], object]
"""Takes batches one at a time, on a background thread. If it raises, the batch has failed."""


class RecordingSink(_Signals):
    """Keeps everything, for tests. Flush the client before reading it."""

    def __init__(self) -> None:
        self.records = []

    def __call__(self, batch: Batch) -> None:
        self.records.extend(batch.records)

    def clear(self) -> None:
        self.records.clear()


class ConsoleSink:
    """Writes a line of JSON for each record, to standard error unless it is given a file."""

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file

    def __call__(self, batch: Batch) -> None:
        lines = "".join(f'{{"signal":"{name.removesuffix("s")}",{text[1:]}\n' for name, text in batch.records)
        print(to_bytes(lines).decode(), end="", file=self._file or sys.stderr, flush=True)
