"""Traces each call of a function, coroutine function, generator or async generator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mcpd import _context
from mcpd._encode import MAX_VALUE_BYTES, Encoded, capture, capture_object, cut, join_object, json_of
from mcpd._span import Span
from mcpd._span_fields import SpanOptions

if TYPE_CHECKING:
    from mcpd._recorder import Recorder

F = TypeVar("F", bound=Callable[..., Any])
_Start = Callable[[tuple[Any, ...], dict[str, Any]], Span]


def decorate(recorder: Callable[[], Recorder], target: Any, options: SpanOptions) -> Any:
    """Serves both `@traced` and `@traced("name", ...)`. The client is chosen at each call."""
    if target is None or isinstance(target, str):
        return lambda function: _wrap(recorder, function, target, options)
    return _wrap(recorder, target, None, options)


def _wrap(recorder: Callable[[], Recorder], function: F, name: str | None, options: SpanOptions) -> F:
    if isinstance(function, (staticmethod, classmethod)):
        return cast(F, type(function)(_wrap(recorder, function.__func__, name, options)))
    span_name = name or getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
    signature = None
    with suppress(TypeError, ValueError):
        signature = inspect.signature(function)

    def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Span:
        span = recorder().span(span_name, **options)
        if span._captures and signature is not None:
            # Arguments that do not fit are for the call itself to complain of.
            with suppress(TypeError):
                given = signature.bind(*args, **kwargs).arguments
                if arguments := {key: value for key, value in given.items() if key not in ("self", "cls")}:
                    span._input = join_object(capture_object(arguments))
        return span

    if inspect.isasyncgenfunction(function):
        wrapper = _async_generator(function, start)
    elif inspect.isgeneratorfunction(function):
        wrapper = _generator(function, start)
    elif inspect.iscoroutinefunction(function):
        wrapper = _coroutine(function, start)
    else:
        wrapper = _function(function, start)
    return cast(F, functools.wraps(function)(wrapper))


def _keep(span: Span, result: object) -> Any:
    if span._output is None:
        span.set(output=result)
    return result


def _function(function: Callable[..., Any], start: _Start) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with start(args, kwargs) as span:
            return _keep(span, function(*args, **kwargs))

    return wrapper


def _coroutine(function: Callable[..., Any], start: _Start) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with start(args, kwargs) as span:
            return _keep(span, await function(*args, **kwargs))

    return wrapper


class _Stream:
    """A generator's span. As a context manager it is one turn of the generator.

    A generator shares its reader's context, so what is active inside is put away at each `yield`.
    """

    def __init__(self, span: Span) -> None:
        self._span = span
        self._items: list[str] = []
        self._room = MAX_VALUE_BYTES
        self._outside = _context.activate(span)
        self.__exit__()

    def __enter__(self) -> None:
        self._outside = _context.save()
        _context.restore(self._inside)

    def __exit__(self, *_: object) -> None:
        self._inside: _context.Saved = _context.save()
        _context.restore(self._outside)

    def note(self, item: object) -> Any:
        if self._span._captures and self._room >= 0:
            text = json_of(capture(item))
            self._room -= len(text) + 1
            self._items.append(text if self._room >= 0 else json_of(cut("the rest of the stream")))
        return item

    def end(self, error: BaseException | None = None) -> None:
        if self._items and self._span._output is None:
            self._span._output = Encoded(f"[{','.join(self._items)}]")
        if error is not None:
            self._span.record_error(error)
        self._span.end()


def _generator(function: Callable[..., Any], start: _Start) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        stream = _Stream(start(args, kwargs))
        resume, value = inner.send, None
        try:
            while True:
                with stream:
                    item = resume(value)
                try:
                    resume, value = inner.send, (yield stream.note(item))
                except GeneratorExit:
                    with stream:
                        inner.close()
                    raise
                except BaseException as thrown:
                    resume, value = inner.throw, thrown
        except StopIteration as stop:
            stream.end()
            return stop.value
        except BaseException as error:
            stream.end(error)
            raise

    return wrapper


def _async_generator(function: Callable[..., Any], start: _Start) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        stream = _Stream(start(args, kwargs))
        resume, value = inner.asend, None
        try:
            while True:
                with stream:
                    item = await resume(value)
                try:
                    resume, value = inner.asend, (yield stream.note(item))
                except GeneratorExit:
                    with stream:
                        await inner.aclose()
                    raise
                except BaseException as thrown:
                    resume, value = inner.athrow, thrown
        except StopAsyncIteration:
            stream.end()
        except BaseException as error:
            stream.end(error)
            raise

    return wrapper
