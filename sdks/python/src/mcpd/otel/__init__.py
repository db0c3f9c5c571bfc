"""Joins OpenTelemetry's spans, such as an agent framework's, with mcpd's. It needs `opentelemetry-sdk`.

    mcpd.otel.install()
    Agent.instrument_all()  # or whatever turns on your framework's spans

Spans of either kind then nest under one another, and those in a step count toward its cost and budget.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

    from mcpd._client import AsyncClient, Client

__all__ = ["install"]


def install(
    provider: TracerProvider | None = None, *, client: Client | AsyncClient | None = None, export: bool = True
) -> TracerProvider:
    """Bridges a tracer provider, and gives it back. By default that is the global one, which is made if there is none.

    Its spans go to the daemon through the client of the mcpd span or step around them, else `client`, else the default
    one. It does no harm if the application exports them there too, but `export=False` then saves the second copy.
    A second call for a provider only changes these options.
    """
    try:
        from mcpd.otel._bridge import attach
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("mcpd.otel needs the package opentelemetry-sdk", name=error.name) from error
    return attach(provider, client, export)
