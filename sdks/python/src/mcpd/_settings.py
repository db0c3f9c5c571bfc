"""A client's settings: from code, else from the environment, else the default."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict
from urllib.parse import urlsplit

from mcpd._errors import warn
from mcpd._time import Duration, seconds

if TYPE_CHECKING:
    from mcpd._sinks import Sink
    from mcpd.types import Level

LEVELS = {"debug": 0, "info": 1, "warn": 2, "error": 3, "fatal": 4}


class Options(TypedDict, total=False):
    """What a client takes. `None` is the same as leaving one out."""

    endpoint: str | None
    project: str | None
    api_key: str | None
    environment: str | None
    service_name: str | None
    service_version: str | None
    enabled: bool | None
    capture_payloads: bool | None
    log_level: Level | None
    sample_rate: float | None
    max_queue: int | None
    max_batch: int | None
    flush_interval: Duration | None
    timeout: Duration | None
    sink: Sink | None


@dataclass(frozen=True, slots=True, repr=False)
class Settings:
    endpoint: str = "http://localhost:4317"
    project: str | None = None
    api_key: str | None = None
    environment: str | None = None
    service_name: str | None = None
    service_version: str | None = None
    enabled: bool = True
    capture_payloads: bool = True
    log_level: str = "debug"
    sample_rate: float = 1.0
    max_queue: int = 10_000
    max_batch: int = 500
    flush_interval: float = 1.0
    timeout: float = 10.0

    @property
    def resource(self) -> dict[str, str]:
        names = ("service_name", "service_version", "environment")
        return {name: value for name in names if (value := getattr(self, name))}


def resolve(options: Options) -> Settings:
    """Raises for a mistake in code. One in the environment is only logged, since it must not stop a deploy."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown setting {min(unknown)!r}: expected one of {', '.join(Options.__annotations__)}")
    values = {}
    for name, read in _READERS.items():
        variable = f"MCPD_{name.upper()}{'_MS' if read is _duration else ''}"
        if (given := options.get(name)) is not None:
            try:
                values[name] = read(given)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{name}: {error}") from None
        elif text := os.environ.get(variable, "").strip():
            try:
                values[name] = read(float(text) / 1000 if read is _duration else text)
            except ValueError as error:
                warn(f"{variable} is ignored", error)
    return Settings(**values)


def _endpoint(value: Any) -> str:
    url = urlsplit(str(value))
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(f"expected an http or https URL, got {value!r}")
    return str(value).rstrip("/")


def _header(value: Any) -> str:
    text = str(value).strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("expected printable ASCII")
    return text


def _flag(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(f"expected true or false, got {value!r}")
    return word in ("true", "1", "yes", "on")


def _level(value: Any) -> str:
    if (word := str(value).lower()) not in LEVELS:
        raise ValueError(f"expected one of {', '.join(LEVELS)}, got {value!r}")
    return word


def _rate(value: Any) -> float:
    if not 0 <= float(value) <= 1:
        raise ValueError(f"expected a number from 0 to 1, got {value!r}")
    return float(value)


def _count(value: Any) -> int:
    if int(value) < 1:
        raise ValueError(f"expected at least 1, got {value!r}")
    return int(value)


def _duration(value: Any) -> float:
    if not 0 < seconds(value) < math.inf:
        raise ValueError(f"expected a positive duration, got {value!r}")
    return seconds(value)


_READERS: dict[str, Callable[[Any], Any]] = {
    "endpoint": _endpoint,
    "project": _header,
    "api_key": _header,
    "environment": str,
    "service_name": str,
    "service_version": str,
    "enabled": _flag,
    "capture_payloads": _flag,
    "log_level": _level,
    "sample_rate": _rate,
    "max_queue": _count,
    "max_batch": _count,
    "flush_interval": _duration,
    "timeout": _duration,
}
