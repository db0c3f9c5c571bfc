"""The parts of a definition that are not steps. `mcpd.flow` exports them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from mcpd._time import Duration, millis


def without_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Retry:
    """When a step is tried again. By default it has 3 attempts, with delays that double from 1 s up to 5 minutes."""

    max_attempts: int | None = None
    _: KW_ONLY
    backoff: Literal["exponential", "linear", "fixed"] | None = None
    initial: Duration | None = None
    max: Duration | None = None
    on: Literal["retryable", "any"] | None = None
    """`any` retries every exception, and not only `Retryable`."""

    def __mcpd_json__(self) -> object:
        delays = without_none({"initial_ms": self.initial, "max_ms": self.max})
        fields = without_none({"max_attempts": self.max_attempts, "backoff": self.backoff, "on": self.on})
        return fields | {name: millis(delay) for name, delay in delays.items()}


@dataclass(frozen=True)
class Concurrency:
    """At most `limit` at once, for each value of the template `key`."""

    limit: int
    key: str | None = None

    def __mcpd_json__(self) -> object:
        return without_none({"limit": self.limit, "key": self.key})


@dataclass(frozen=True)
class RateLimit:
    """At most `limit` starts in each span of `per`, for each value of the template `key`."""

    limit: int
    per: Duration
    key: str | None = None

    def __mcpd_json__(self) -> object:
        return without_none({"limit": self.limit, "per_ms": millis(self.per), "key": self.key})


@dataclass(frozen=True)
class Predicate:
    """A test that the daemon makes. `when` makes one, and `&`, `|` and `~` combine them."""

    fields: Mapping[str, Any]

    def __and__(self, other: Predicate) -> Predicate:
        return Predicate({"all": [*self.fields.get("all", [self]), other]})

    def __or__(self, other: Predicate) -> Predicate:
        return Predicate({"any": [*self.fields.get("any", [self]), other]})

    def __invert__(self) -> Predicate:
        return Predicate({"not": self})

    def __bool__(self) -> bool:
        raise TypeError("combine predicates with &, | and ~, not with and, or and not")

    def __mcpd_json__(self) -> object:
        return self.fields


def when(
    path: str, op: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "contains", "exists"], value: object = None
) -> Predicate:
    """Tests the value at a path, as in `when("steps.classify.output.kind", "eq", "bug")`."""
    has_value = op != "exists" or value is not None
    return Predicate({"path": path, "op": op} | ({"value": value} if has_value else {}))
