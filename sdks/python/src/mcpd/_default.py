"""Recording without a client in hand."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, overload

from mcpd import _context
from mcpd._client import Client
from mcpd._decorator import decorate
from mcpd._recorder import Recorder
from mcpd._settings import Options
from mcpd._span_fields import SpanOptions
from mcpd._time import Duration, seconds

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
T = TypeVar("T")

# A dict, since `setdefault` settles a race between threads with no lock that a fork could leave held.
_default: dict[None, Client] = {}


def configure(**options: Unpack[Options]) -> Client:
    """Replaces the default client, and gives the new one. The old one still sends what it holds."""
    client = _default[None] = Client(**options)
    return client


def default_client() -> Client:
    """Gives the client that `configure` made, or else one with the settings of the environment."""
    return _default.get(None) or _default.setdefault(None, Client())


def current_recorder() -> Recorder:
    """That of the active span or step, so that a library's spans go to the same project as those around them."""
    span = _context.active.get()
    return (span and span._recorder) or default_client()


def _on_current(method: Callable[Concatenate[Recorder, P], T]) -> Callable[P, T]:
    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def function(*args: P.args, **kwargs: P.kwargs) -> T:
        return method(current_recorder(), *args, **kwargs)

    # So that `help` shows the signature without `self`.
    function.__wrapped__ = functools.partial(method, None)  # type: ignore[arg-type]
    return function


span = _on_current(Recorder.span)
log = _on_current(Recorder.log)
metric = _on_current(Recorder.metric)
score = _on_current(Recorder.score)
feedback = _on_current(Recorder.feedback)


@overload
def traced(function: F, /) -> F: ...


@overload
def traced(name: str | None = None, /, **options: Unpack[SpanOptions]) -> Callable[[F], F]: ...


def traced(target: Any = None, /, **options: Unpack[SpanOptions]) -> Any:
    """Decorates a function, so that each call is a span with its arguments as input and its result as output.

    A generator's span lasts until it is used up or closed, and its output is what it yielded.
    """
    return decorate(current_recorder, target, options)


def flush(timeout: Duration | None = None) -> bool:
    """Waits for what was recorded before, and says whether all of it was stored. It happens by itself at exit."""
    return current_recorder()._queue.flush(None if timeout is None else seconds(timeout))
