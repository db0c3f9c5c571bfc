"""The SDK's exceptions, and how it describes and reports others."""

import logging
import time
import traceback

from mcpd._time import Duration

logger = logging.getLogger("mcpd")

_MAX_TEXT = 65_536
_WARNING_INTERVAL = 30.0
_quiet_until: dict[str, float] = {}


class McpdError(Exception):
    """A call to the daemon failed."""


class APIConnectionError(McpdError, ConnectionError):
    """The daemon could not be reached, or did not answer in time."""


class APIError(McpdError):
    """The daemon refused a request. `code` is a word such as `not_found`, and `retry_after` is in seconds."""

    def __init__(self, status: int, code: str, message: str, retry_after: float = 0) -> None:
        super().__init__(status, code, message, retry_after)
        self.status = status
        self.code = code
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.message}"


class Retryable(Exception):
    """Raised by a step's body to ask for another attempt, `after` a while or else after the step's backoff."""

    def __init__(self, message: object = "", *, after: Duration | None = None) -> None:
        super().__init__(message)
        self.after = after


class StepStopped(BaseException):
    """Ends a body that must not go on. Like `asyncio.CancelledError`, it passes through `except Exception`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def text_of(value: object) -> str:
    """Gives `str(value)`, even if that raises, and short enough for any record."""
    try:
        return str(value)[:_MAX_TEXT]
    except Exception:
        return f"<unprintable {type(value).__name__}>"


def describe(error: BaseException) -> dict[str, str]:
    kind = type(error).__qualname__
    described = {"message": text_of(error) or kind, "kind": kind}
    if error.__traceback__ is not None:
        described["stack"] = "".join(traceback.format_exception(error))[-_MAX_TEXT:]
    return described


def warn(topic: str, cause: object) -> None:
    """Logs trouble, at most once an interval for each topic."""
    now = time.monotonic()
    if now >= _quiet_until.get(topic, 0):
        _quiet_until[topic] = now + _WARNING_INTERVAL
        logger.warning("mcpd: %s: %s", topic, text_of(cause) or type(cause).__name__)
