"""Durations and timestamps, to and from their wire forms."""

import math
import re
import time
from datetime import datetime, timedelta
from functools import lru_cache
from typing import TypeAlias

Duration: TypeAlias = float | timedelta
"""Seconds, or a `timedelta`."""

_FRACTION = re.compile(r"\.(\d+)")


def seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else float(duration)


def millis(duration: Duration) -> int:
    """Rounds up, since a short duration must not become none."""
    return math.ceil(round(seconds(duration) * 1000, 3))


def format_ns(ns: int) -> str:
    second, fraction = divmod(ns, 1_000_000_000)
    return f"{_format_second(second)}.{fraction:09d}Z"


@lru_cache(maxsize=64)
def _format_second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def format_datetime(moment: datetime) -> str:
    """A naive time is local, as it is everywhere in the standard library."""
    return (moment if moment.tzinfo else moment.astimezone()).isoformat()


def parse_datetime(text: str) -> datetime:
    # Python 3.10 takes neither `Z` nor nanoseconds.
    text = _FRACTION.sub(lambda found: f".{found[1][:6]:0<6}", text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
