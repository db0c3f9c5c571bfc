"""The one shape that mcpd gives to messages, whichever API they came from."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

_DATA_URI = re.compile(r"data:([^;,]*)[^,]*;base64,")


def as_data(value: Any) -> Any:
    """Copies a request or a reply as plain data. An iterator is left unread, since the client has yet to send it."""
    if isinstance(value, Mapping):
        return {key: as_data(item) for key, item in value.items() if type(item).__name__ not in ("NotGiven", "Omit")}
    if isinstance(value, (list, tuple)):
        return [as_data(item) for item in value]
    if hasattr(type(value), "model_dump") or hasattr(type(value), "__fields__"):
        return {key: as_data(item) for key, item in value if item is not None}
    return value


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def part(type: str, **fields: object) -> Json:
    return {"type": type, **{name: value for name, value in fields.items() if value is not None}}


def message(role: object, parts: list[Json], **fields: object) -> Json:
    return {"role": role, "parts": parts, **{name: value for name, value in fields.items() if value is not None}}


def text(content: object) -> Json:
    return part("text", content=content)


def tool_call(id: object, name: object, arguments: object) -> Json:
    if isinstance(arguments, str):
        # A model may write broken JSON, and a stream may end in the middle of it.
        try:
            arguments = json.loads(arguments)
        except ValueError:
            return part("tool_call", id=id, name=name, arguments=arguments)
    return part("tool_call", id=id, name=name, arguments=arguments)


def media(modality: str, source: str) -> Json:
    """Takes a `data:` URI, a URL or a provider's file id."""
    if found := _DATA_URI.match(source):
        return part("blob", modality=modality, mime_type=found[1], content=source[found.end() :])
    return part("uri", modality=modality, uri=source)
