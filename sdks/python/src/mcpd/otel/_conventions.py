"""Reads a model call from GenAI, OpenInference and Vercel attributes, as the daemon does for the same span."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from mcpd._ledger import Call
from mcpd._usage import Counts, valid_counts

_Attributes: TypeAlias = Mapping[str, Any]

KIND_KEYS = ("gen_ai.operation.name", "openinference.span.kind", "ai.operationId", "traceloop.span.kind")
MODEL_KEYS = (
    "gen_ai.response.model", "llm.response.model_name", "ai.response.model", "llm.model_name", "embedding.model_name",
    "gen_ai.request.model", "llm.request.model_name", "ai.model.id",
)  # fmt: skip
PROVIDER_KEYS = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider")
RESPONSE_KEYS = ("gen_ai.response.id", "ai.response.id")

# A step's report tells only these kinds apart. Any other that is named is not a model call.
_KINDS = {
    "model_generation": "chat text_completion generate_content completion acompletion responses llm "
    "dogenerate dostream",
    "embedding": "embeddings embedding aembedding embed embedmany doembed",
    "tool_call": "execute_tool tool toolcall",
    "agent_run": "invoke_agent invoke_workflow agent_step invoke_node execute_task plan agent chain workflow task "
    "generatetext streamtext generateobject streamobject retrieval retrieve retriever rerank reranker dorerank "
    "apply_guardrail guardrail evaluation evaluate evaluator",
}
_KIND_BY_WORD = {word: kind for kind, words in _KINDS.items() for word in words.split()}


def _keys(gen_ai: str, openinference: str = "", vercel: str = "", other: str = "") -> list[str]:
    groups = {"gen_ai.usage.": gen_ai, "llm.token_count.": openinference, "ai.usage.": vercel, "": other}
    return [prefix + name for prefix, names in groups.items() for name in names.split()]


_TOTAL_KEYS = _keys("total_tokens", "total", "totalTokens", "llm.usage.total_tokens")
_COUNT_KEYS = {
    "input_tokens": _keys("input_tokens prompt_tokens", "prompt", "inputTokens promptTokens tokens"),
    "output_tokens": _keys("output_tokens completion_tokens", "completion", "outputTokens completionTokens"),
    "cache_read": _keys(
        "cache_read.input_tokens cache_read_input_tokens details.cache_read_tokens details.cache_read_input_tokens "
        "input_tokens.cached cached_tokens",
        "prompt_details.cache_read",
        "inputTokenDetails.cacheReadTokens cachedInputTokens",
    ),
    "cache_write": _keys(
        "cache_write.input_tokens cache_creation.input_tokens cache_creation_input_tokens cache_write_input_tokens "
        "details.cache_write_tokens details.cache_creation_input_tokens input_tokens.cache_write",
        "prompt_details.cache_write",
        "inputTokenDetails.cacheWriteTokens",
    ),
    "cache_write_1h": ["anthropic.usage.cache_creation.ephemeral_1h_input_tokens"],
    "input_audio": _keys("audio.input_tokens details.input_audio_tokens", "prompt_details.audio"),
    "input_image": _keys("image.input_tokens"),
    "reasoning": _keys(
        "reasoning.output_tokens reasoning_tokens details.reasoning_tokens details.thoughts_tokens "
        "output_tokens.reasoning",
        "completion_details.reasoning",
        "outputTokenDetails.reasoningTokens reasoningTokens",
        "llm.usage.reasoning_tokens",
    ),
    "output_audio": _keys("audio.output_tokens details.output_audio_tokens", "completion_details.audio"),
    "output_image": _keys("image.output_tokens"),
}


def read_kind(attributes: _Attributes) -> str:
    for key in KIND_KEYS:
        if kind := _KIND_BY_WORD.get(str(attributes.get(key, "")).rpartition(".")[2].lower()):
            return kind
    # Older versions of Pydantic AI name no operation.
    if "agent_name" in attributes and "model_name" in attributes:
        return "agent_run"
    is_tool = "gen_ai.tool.call.id" in attributes and "gen_ai.request.model" not in attributes
    return "tool_call" if is_tool or attributes.get("mcp.method.name") == "tools/call" else "generic"


def read_call(attributes: _Attributes, start_ns: int, end_ns: int) -> Call:
    model, provider, response_id = (_text(attributes, keys) for keys in (MODEL_KEYS, PROVIDER_KEYS, RESPONSE_KEYS))
    return Call(model, provider, response_id, _read_counts(attributes, provider or ""), start_ns, end_ns)


def _text(attributes: _Attributes, keys: tuple[str, ...]) -> str | None:
    return next((value for key in keys if isinstance(value := attributes.get(key), str) and value), None)


def _count(attributes: _Attributes, keys: list[str]) -> int | None:
    for key in keys:
        if key in attributes:
            with suppress(TypeError, ValueError, OverflowError):
                return int(attributes[key])
    return None


def _read_counts(attributes: _Attributes, provider: str) -> Counts:
    """Gives totals that include their details, however the sender divided them."""
    counts = valid_counts({name: _count(attributes, keys) for name, keys in _COUNT_KEYS.items()})
    total = _count(attributes, _TOTAL_KEYS)
    if not counts and not total:
        return {}
    leaves_cache_out = _is_early_vercel(attributes) and ("anthropic" in provider or "bedrock" in provider)
    if leaves_cache_out:
        with suppress(LookupError, TypeError, ValueError):
            written = json.loads(attributes["ai.response.providerMetadata"])["anthropic"]["cacheCreationInputTokens"]
            counts = valid_counts({"cache_write": written}) | counts
    output, reasoning = counts.get("output_tokens", 0), counts.get("reasoning", 0)
    cached = counts.get("cache_read", 0) + counts.get("cache_write", 0)
    # Embedding calls often give only a total.
    taken = counts.get("input_tokens", max((total or 0) - output, 0))
    # What the sender's total has beyond input and output tells which details those leave out.
    surplus = None if total is None else total - taken - output
    adds_both = surplus == cached + reasoning
    if leaves_cache_out or adds_both or (surplus == cached and surplus != reasoning) or cached > taken:
        taken += cached
    if adds_both or surplus == reasoning or (surplus is None and reasoning > output):
        output += reasoning
    return valid_counts(counts | {"input_tokens": taken, "output_tokens": output})


def _is_early_vercel(attributes: _Attributes) -> bool:
    """Before version 6, that SDK passed on the provider's input count as it was."""
    if "ai.model.provider" not in attributes or any(
        key.startswith("ai.usage.inputTokenDetails.") for key in attributes
    ):
        return False
    major = str(attributes.get("ai.request.headers.user-agent", "")).removeprefix("ai/").partition(".")[0]
    return not major.isdigit() or int(major) < 6
