"""Token counts. They are flat here, which makes them easy to add and override, and nested on the wire."""

from collections.abc import Mapping
from typing import Any, TypeAlias, TypedDict

Counts: TypeAlias = dict[str, int]


class TokenCounts(TypedDict, total=False):
    """The two totals include their details, and `cache_write` includes `cache_write_1h`."""

    input_tokens: int | None
    output_tokens: int | None
    cache_read: int | None
    cache_write: int | None
    cache_write_1h: int | None
    input_audio: int | None
    input_image: int | None
    reasoning: int | None
    output_audio: int | None
    output_image: int | None


_DETAILS = {
    "cache_read": ("input_details", "cache_read"),
    "cache_write": ("input_details", "cache_write"),
    "cache_write_1h": ("input_details", "cache_write_1h"),
    "input_audio": ("input_details", "audio"),
    "input_image": ("input_details", "image"),
    "reasoning": ("output_details", "reasoning"),
    "output_audio": ("output_details", "audio"),
    "output_image": ("output_details", "image"),
}
# Far past any real call. A count that the daemon refused would cost a step its whole report.
_MAX_COUNT = 10**12


def valid_counts(given: Mapping[str, object]) -> Counts:
    return {
        name: int(count)
        for name, count in given.items()
        if name in TokenCounts.__annotations__ and isinstance(count, (int, float)) and 0 <= count <= _MAX_COUNT
    }


def add_counts(total: Counts, more: Counts) -> None:
    for name, count in more.items():
        total[name] = total.get(name, 0) + count


def usage_on_wire(counts: Counts) -> dict[str, Any]:
    usage: dict[str, Any] = {}
    for name, count in counts.items():
        if name in _DETAILS:
            section, key = _DETAILS[name]
            usage.setdefault(section, {})[key] = count
        else:
            usage[name] = count
    return usage
