"""OpenAI's chat completions, responses and embeddings."""

from typing import Any, TypeVar

from mcpd._client import AsyncClient, Client
from mcpd._usage import TokenCounts
from mcpd._wrap.call import Exchange
from mcpd._wrap.messages import Json, as_data, listed, media, message, part, text, tool_call
from mcpd._wrap.patch import Tracing, patch

C = TypeVar("C")


def wrap_openai(
    openai: C, /, *, client: Client | AsyncClient | None = None, provider: str = "openai", stream_usage: bool = True
) -> C:
    """Makes an `OpenAI` or `AsyncOpenAI` record its chat completions, responses and embeddings, and gives it back.

    A chat stream has token counts only if it asks for them. So unless the call says either way, it does ask, and the
    extra chunk is kept from the caller. `stream_usage=False` is for a server that refuses `stream_options`.
    """
    routes = {"/chat/completions": _Chat, "/responses": _Responses, "/embeddings": _Embeddings}
    patch(openai, Tracing(routes, provider, client, stream_usage))
    return openai


class _OpenAI(Exchange):
    def parameters(self) -> Json:
        get = self.request.get
        form = get("response_format") or (get("text") or {}).get("format")
        parameters = {
            **{name: get(name) for name in ("temperature", "top_p", "top_k", "seed")},
            "max_tokens": get("max_completion_tokens") or get("max_output_tokens") or get("max_tokens"),
            "stop_sequences": get("stop"),
            "has_response_format": form.get("type") != "text" if form else None,
        }
        return {name: value for name, value in parameters.items() if value is not None}

    def usage(self) -> TokenCounts:
        usage = self.reply.get("usage") or {}
        taken = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
        given = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}
        return {
            "input_tokens": usage.get("prompt_tokens", usage.get("input_tokens")),
            "output_tokens": usage.get("completion_tokens", usage.get("output_tokens")),
            "cache_read": taken.get("cached_tokens") or None,
            "cache_write": taken.get("cache_write_tokens") or None,
            "input_audio": taken.get("audio_tokens") or None,
            "input_image": taken.get("image_tokens") or None,
            "reasoning": given.get("reasoning_tokens") or None,
            "output_audio": given.get("audio_tokens") or None,
        }


class _Chat(_OpenAI):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._has_asked = False
        self._choices: dict[int, Json] = {}

    def ask_for_usage(self) -> Json:
        options = self.request.get("stream_options") or {}
        self._has_asked = bool(self.request.get("stream")) and "include_usage" not in options
        return {"stream_options": {**options, "include_usage": True}} if self._has_asked else {}

    def is_unasked(self, event: Json) -> bool:
        return self._has_asked and bool(event.get("usage")) and not event.get("choices")

    def is_last(self, event: Json) -> bool:
        return self.is_complete and bool(event.get("usage")) and not event.get("choices")

    def awaits_usage(self) -> bool:
        return self._has_asked and self.is_complete and not self.reply.get("usage")

    def add_event(self, event: Json) -> bool:
        self.reply.update({name: event[name] for name in ("id", "model", "usage") if event.get(name)})
        has_answer = False
        for update in listed(event.get("choices")):
            choice = self._choices.setdefault(update.get("index", 0), {"message": {}, "calls": {}})
            delta = update.get("delta") or {}
            has_answer |= _append(choice["message"], delta, "content", "refusal", "reasoning_content", "reasoning")
            for piece in listed(delta.get("tool_calls")):
                call = choice["calls"].setdefault(piece.get("index", 0), {"id": piece.get("id"), "function": {}})
                has_answer |= _append(call["function"], piece.get("function") or {}, "name", "arguments")
            choice["finish_reason"] = update.get("finish_reason") or choice.get("finish_reason")
            self.is_complete = all(each["finish_reason"] for each in self._choices.values())
        return has_answer

    def input(self) -> object:
        return [_chat_message(each) for each in listed(self.request.get("messages"))] or None

    def output(self) -> object:
        streamed = [
            {**choice, "message": {**choice["message"], "tool_calls": list(choice["calls"].values())}}
            for choice in self._choices.values()
        ]
        return [
            _chat_message({"role": "assistant", **choice.get("message", {})}, choice.get("finish_reason"))
            for choice in streamed or listed(self.reply.get("choices"))
        ]


class _Responses(_OpenAI):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._items: dict[int, Json] = {}

    def take_reply(self, reply: Any) -> None:
        super().take_reply(reply)
        self.failure = (self.reply.get("error") or {}).get("message")

    def add_event(self, event: Json) -> bool:
        kind, index = event.get("type", ""), event.get("output_index", 0)
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            self.take_reply(event["response"])
        elif "response" in event:
            self.reply = event["response"]
        elif kind == "error":
            self.failure = event.get("message") or "the stream failed"
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._items[index] = event["item"]
        elif kind in ("response.output_text.delta", "response.function_call_arguments.delta"):
            # Only an abandoned stream needs these, since a finished one repeats everything.
            field = "content" if "output_text" in kind else "arguments"
            item = self._items.setdefault(index, {"type": "message"})
            item[field] = (item.get(field) or "") + event["delta"]
        return bool(kind.endswith(".delta"))

    def input(self) -> object:
        instructions, given = self.request.get("instructions"), self.request.get("input")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else listed(given)
        system = [message("system", [text(instructions)])] if instructions else []
        return system + [_item_message(item) for item in items] or None

    def output(self) -> object:
        items = self.reply.get("output") or self._items.values()
        parts = [each for item in items for each in _item_message(item)["parts"]]
        reason = (self.reply.get("incomplete_details") or {}).get("reason")
        return parts and [message("assistant", parts, finish_reason=reason)]


class _Embeddings(_OpenAI):
    operation = "embeddings"
    kind = "embedding"

    def take_reply(self, reply: Any) -> None:
        # The vectors are large, and of no use to a reader.
        fields = dict(reply)
        super().take_reply({**as_data({**fields, "data": None}), "count": len(fields.get("data") or ())})

    def input(self) -> object:
        return self.request.get("input")

    def output(self) -> object:
        return self.reply and {"embeddings": self.reply["count"]}


def _append(whole: Json, delta: Json, *names: str) -> bool:
    pieces = {name: delta[name] for name in names if delta.get(name) and isinstance(delta[name], str)}
    for name, piece in pieces.items():
        whole[name] = whole.get(name, "") + piece
    return bool(pieces)


def _chat_message(given: Json, finish_reason: str | None = None) -> Json:
    if given.get("role") == "tool":
        return message(
            "tool", [part("tool_call_response", id=given.get("tool_call_id"), response=given.get("content"))]
        )
    thought = given.get("reasoning_content") or given.get("reasoning")
    parts = [part("reasoning", content=thought)] if thought else []
    parts += _content(given.get("content")) + _content(given.get("refusal"))
    for call in listed(given.get("tool_calls")):
        function = call.get("function") or call.get("custom") or {}
        parts.append(tool_call(call.get("id"), function.get("name"), function.get("arguments", function.get("input"))))
    return message(given.get("role"), parts, name=given.get("name"), finish_reason=finish_reason)


def _item_message(item: Json) -> Json:
    kind = item.get("type", "message")
    if kind == "message":
        return message(item.get("role"), _content(item.get("content")))
    if kind in ("function_call", "custom_tool_call"):
        arguments = item.get("arguments", item.get("input"))
        return message("assistant", [tool_call(item.get("call_id"), item.get("name"), arguments)])
    if kind.endswith("_call_output"):
        return message("tool", [part("tool_call_response", id=item.get("call_id"), response=item.get("output"))])
    if kind == "reasoning":
        thoughts = listed(item.get("summary")) + listed(item.get("content"))
        return message("assistant", [part("reasoning", content=each.get("text")) for each in thoughts])
    return message("assistant", [item])


def _content(content: object) -> list[Json]:
    return [text(content)] if content and isinstance(content, str) else [_part(each) for each in listed(content)]


def _part(given: Json) -> Json:
    kind = given.get("type")
    if kind in ("text", "input_text", "output_text", "refusal"):
        return text(given.get("text", given.get("refusal")))
    if kind in ("image_url", "input_image"):
        image = given.get("image_url") or given.get("file_id") or ""
        return media("image", image if isinstance(image, str) else image.get("url", ""))
    if kind == "input_audio":
        audio = given.get("input_audio") or {}
        return part("blob", modality="audio", mime_type=f"audio/{audio.get('format')}", content=audio.get("data"))
    if kind in ("file", "input_file"):
        file = given.get("file") or given
        return media("document", file.get("file_data") or file.get("file_url") or file.get("file_id") or "")
    return given
