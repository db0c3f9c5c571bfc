"""Anthropic's messages."""

from typing import TypeVar

from mcpd._client import AsyncClient, Client
from mcpd._usage import TokenCounts
from mcpd._wrap.call import Exchange
from mcpd._wrap.messages import Json, listed, media, message, part, text, tool_call
from mcpd._wrap.patch import Tracing, patch

C = TypeVar("C")


def wrap_anthropic(anthropic: C, /, *, client: Client | AsyncClient | None = None, provider: str = "anthropic") -> C:
    """Makes an `Anthropic` or `AsyncAnthropic` record its messages, and gives it back."""
    patch(anthropic, Tracing({"/v1/messages": _Messages}, provider, client))
    return anthropic


class _Messages(Exchange):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._blocks: dict[int, Json] = {}

    def parameters(self) -> Json:
        get = self.request.get
        parameters = {name: get(name) for name in ("temperature", "top_p", "top_k", "max_tokens", "stop_sequences")}
        if get("output_format") or (get("output_config") or {}).get("format"):
            parameters["has_response_format"] = True
        return parameters

    def is_last(self, event: Json) -> bool:
        return event.get("type") == "message_stop"

    def add_event(self, event: Json) -> bool:
        kind = event.get("type")
        if kind == "message_start":
            self.reply = event["message"]
        elif kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            block, delta = self._blocks[event["index"]], event["delta"]
            for name in delta.keys() & {"text", "thinking", "partial_json"}:
                block[name] = block.get(name, "") + delta[name]
        elif kind == "message_delta":
            # These counts are totals so far, and not increments.
            self.reply |= {**event["delta"], "usage": self.reply.get("usage", {}) | event.get("usage", {})}
            self.is_complete = bool(self.reply.get("stop_reason"))
        return kind == "content_block_delta"

    def input(self) -> object:
        system = self.request.get("system")
        messages = [message("system", _content(system))] if system else []
        for given in listed(self.request.get("messages")):
            parts = _content(given.get("content"))
            is_result = parts and all(each.get("type") == "tool_call_response" for each in parts)
            messages.append(message("tool" if is_result else given.get("role"), parts))
        return messages or None

    def output(self) -> object:
        parts = _content(list(self._blocks.values()) or self.reply.get("content"))
        return parts and [message("assistant", parts, finish_reason=self.reply.get("stop_reason"))]

    def usage(self) -> TokenCounts:
        if not (usage := self.reply.get("usage")):
            return {}
        read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
        return {
            # Anthropic's count leaves the cached tokens out.
            "input_tokens": (usage.get("input_tokens") or 0) + read + written,
            "output_tokens": usage.get("output_tokens"),
            "cache_read": read or None,
            "cache_write": written or None,
            "cache_write_1h": (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or None,
            "reasoning": (usage.get("output_tokens_details") or {}).get("thinking_tokens") or None,
        }


def _content(content: object) -> list[Json]:
    return [text(content)] if isinstance(content, str) else [_part(block) for block in listed(content)]


def _part(block: Json) -> Json:
    kind, source = block.get("type", ""), block.get("source") or {}
    if kind == "text":
        return text(block.get("text"))
    if kind == "thinking":
        return part("reasoning", content=block.get("thinking"))
    if kind.endswith("tool_use"):
        return tool_call(block.get("id"), block.get("name"), block.get("partial_json") or block.get("input"))
    if kind.endswith("tool_result"):
        result = {"response": block.get("content"), "is_error": block.get("is_error") or None}
        return part("tool_call_response", id=block.get("tool_use_id"), **result)
    if kind in ("image", "document") and source.get("type") == "base64":
        return part("blob", modality=kind, mime_type=source.get("media_type"), content=source.get("data"))
    if kind in ("image", "document") and source.get("type") in ("url", "file"):
        return media(kind, source.get("url") or source["file_id"])
    return block
