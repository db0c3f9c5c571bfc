"""Writes an OpenTelemetry span as OTLP in JSON, which leaves all its conventions for the daemon to read."""

import base64
import math
from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext

from mcpd._encode import MAX_VALUE_BYTES, cut, dumps
from mcpd._settings import Settings
from mcpd.otel._conventions import KIND_KEYS, MODEL_KEYS, PROVIDER_KEYS, RESPONSE_KEYS

_RESOURCE_KEYS = {
    "service_name": "service.name",
    "service_version": "service.version",
    "environment": "deployment.environment.name",
}
# With capture off, these are the only texts that are sent. Any other could be some library's name for a prompt.
_NOT_CONTENT = {
    *KIND_KEYS, *MODEL_KEYS, *PROVIDER_KEYS, *RESPONSE_KEYS, "mcpd.run_id", "mcpd.step_id", "session.id", "user.id",
    "gen_ai.conversation.id", "gen_ai.agent.name", "gen_ai.tool.name", "gen_ai.tool.call.id", "tool.name",
    "agent.name", "agent_name", "model_name", "mcp.method.name", "gen_ai.response.finish_reasons", "error.type",
    "exception.type", "exception.message", "exception.stacktrace",
}  # fmt: skip


def to_json(span: ReadableSpan, settings: Settings) -> str:
    """Gives a `ResourceSpans` with this one span."""

    def attributes(given: Mapping[str, Any] | None) -> list[Any]:
        kept = {
            key: value
            for key, value in (given or {}).items()
            if settings.capture_payloads or key in _NOT_CONTENT or isinstance(value, (int, float))
        }
        return _pairs(kept)

    assert span.context is not None
    fields = {
        **_ids(span.context),
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": span.name,
        # OTLP's kinds start from an unspecified one.
        "kind": span.kind.value + 1,
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": attributes(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "events": [
            {"name": event.name, "timeUnixNano": str(event.timestamp), "attributes": attributes(event.attributes)}
            for event in span.events
        ],
        "links": [{**_ids(link.context), "attributes": attributes(link.attributes)} for link in span.links],
        "status": {"code": span.status.status_code.value, "message": span.status.description or ""},
    }
    resource = dict(span.resource.attributes)
    if str(resource.get("service.name")).startswith("unknown_service"):
        del resource["service.name"]
    resource = {_RESOURCE_KEYS[name]: value for name, value in settings.resource.items()} | resource
    library = span.instrumentation_scope
    scope = {"name": library.name, "version": library.version or ""} if library else {}
    return dumps({"resource": {"attributes": _pairs(resource)}, "scopeSpans": [{"scope": scope, "spans": [fields]}]})


def _ids(ids: SpanContext) -> dict[str, str]:
    return {"traceId": f"{ids.trace_id:032x}", "spanId": f"{ids.span_id:016x}"}


def _pairs(attributes: Mapping[str, Any]) -> list[Any]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value if len(value) <= MAX_VALUE_BYTES else cut(f"larger than {MAX_VALUE_BYTES} bytes")}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return {"intValue": str(int(value))}
    if isinstance(value, float) and math.isfinite(value):
        return {"doubleValue": value}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _pairs(value)}}
    if isinstance(value, Sequence):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {} if value is None else {"stringValue": str(value)}
