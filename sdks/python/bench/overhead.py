"""Measures the caller's time to start and end a span with a 1 KB string, here and in the OpenTelemetry SDK.

Both batch to an exporter that discards. Rounds alternate, and each ends in a flush that is not timed.
"""

import statistics
import time
from collections.abc import Callable, Sequence

from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import mcpd

ROUNDS = 21
SPANS = 5_000
PAYLOAD = "x" * 1024


class Discard(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return SpanExportResult.SUCCESS


client = mcpd.Client(sink=lambda batch: None)
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(Discard(), max_queue_size=10_000, max_export_batch_size=500))
tracer = provider.get_tracer("bench")


def with_mcpd() -> None:
    with client.span("call", input=PAYLOAD):
        pass


def with_opentelemetry() -> None:
    with tracer.start_as_current_span("call", attributes={"input": PAYLOAD}):
        pass


FORMS: dict[str, Callable[[], None]] = {
    "mcpd, with": with_mcpd,
    "opentelemetry, with": with_opentelemetry,
    "mcpd, by hand": lambda: client.span("call", input=PAYLOAD).end(),
    "opentelemetry, by hand": lambda: tracer.start_span("call", attributes={"input": PAYLOAD}).end(),
}


def main() -> None:
    micros: dict[str, list[float]] = {name: [] for name in FORMS}
    for _ in range(ROUNDS):
        for name, record in FORMS.items():
            began = time.perf_counter()
            for _ in range(SPANS):
                record()
            micros[name].append((time.perf_counter() - began) / SPANS * 1e6)
            client.flush()
            provider.force_flush()
    for name, samples in micros.items():
        print(f"{name}: {statistics.median(samples):.1f} µs ({min(samples):.1f} to {max(samples):.1f})")
    print(client.stats())


if __name__ == "__main__":
    main()
