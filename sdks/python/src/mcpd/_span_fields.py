"""What can be said about a span, and how each field is made safe to send."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict

from mcpd import types
from mcpd._encode import dumps
from mcpd._errors import text_of
from mcpd._usage import TokenCounts
from mcpd._wire import to_wire


class SpanFields(TypedDict, total=False):
    """`None` leaves a field as it is. `attributes`, `metadata`, `tags` and `usage` add to what is there."""

    output: object
    attributes: Mapping[str, object] | None
    metadata: Mapping[str, object] | None
    tags: Iterable[str] | None
    session_id: str | None
    thread_id: str | None
    user_id: str | None
    entity: types.Entity | None
    model: str | None
    provider: str | None
    response_id: str | None
    usage: TokenCounts | None
    model_parameters: types.ModelParameters | Mapping[str, object] | None
    time_to_first_token_ms: float | None
    reported_cost: float | None
    external_parent_span_id: str | None


class SpanOptions(SpanFields, total=False):
    """What a decorator takes."""

    kind: types.SpanKind
    capture_payloads: bool | None


def _amount(value: Any) -> float:
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"expected a number that is not negative, got {value!r}")
    return float(value)


def _number(value: Any) -> float:
    dumps(float(value))  # refuses NaN and infinity
    return float(value)


def texts(values: Any) -> list[str]:
    return [values] if isinstance(values, str) else [text_of(value) for value in values]


_PARAMETERS: dict[str, Callable[[Any], object]] = {
    "temperature": _number,
    "top_p": _number,
    "top_k": lambda value: int(_amount(value)),
    "max_tokens": lambda value: int(_amount(value)),
    "seed": int,
    "stop_sequences": texts,
    "has_response_format": bool,
}


def _parameters(value: Any) -> dict[str, object]:
    given = to_wire(value)
    return {name: read(given[name]) for name, read in _PARAMETERS.items() if given.get(name) is not None}


def _entity(value: Any) -> dict[str, str]:
    return {name: text_of(item) for name, item in to_wire(value).items()}


# A field of the wrong type would get the whole span refused.
PLAIN_FIELDS: dict[str, Callable[[Any], object]] = {
    "session_id": text_of,
    "thread_id": text_of,
    "user_id": text_of,
    "entity": _entity,
    "model": text_of,
    "provider": text_of,
    "response_id": text_of,
    "model_parameters": _parameters,
    "time_to_first_token_ms": _amount,
    "reported_cost": _amount,
    "external_parent_span_id": text_of,
}
