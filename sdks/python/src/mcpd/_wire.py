"""Converts between JSON and the dataclasses of `mcpd.types`."""

import dataclasses
from collections.abc import Callable
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from mcpd import types
from mcpd._time import format_datetime, parse_datetime

T = TypeVar("T")
_Decoder = Callable[[Any], Any]


def from_wire(kind: type[T], data: Any) -> T:
    """Unknown fields are ignored, so that an older SDK reads a newer daemon."""
    return cast(T, _decoder(cast(Any, kind))(data))


def to_wire(value: Any) -> Any:
    """Unpacks the API's own types, leaving out what is `None`. The caller's payloads pass untouched."""
    if isinstance(value, datetime):
        return format_datetime(value)
    if isinstance(value, (list, tuple)) and value and _is_api_type(value[0]):
        return [to_wire(item) for item in value]
    if _is_api_type(value):
        return {name.removesuffix("_"): to_wire(item) for name, item in vars(value).items() if item is not None}
    return value


def _is_api_type(value: object) -> bool:
    return type(value).__module__ == types.__name__


@cache
def _decoder(kind: Any) -> _Decoder:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _decoder(arguments[0])
    if origin is list:
        item = _decoder(arguments[0])
        return lambda data: [item(each) for each in data]
    if origin is dict:
        member = _decoder(arguments[1])
        return lambda data: {key: member(each) for key, each in data.items()}
    if origin is types.Page:
        row = _decoder(arguments[0])
        return lambda data: types.Page(items=[row(each) for each in data["items"]], next_cursor=data.get("next_cursor"))
    if kind is datetime:
        return parse_datetime
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _record_decoder(kind)
    return lambda data: data


def _record_decoder(kind: type) -> _Decoder:
    fields = [(name, name.removesuffix("_"), _decoder(hint)) for name, hint in get_type_hints(kind).items()]
    return lambda data: kind(
        **{name: None if (value := data.get(key)) is None else decode(value) for name, key, decode in fields}
    )
