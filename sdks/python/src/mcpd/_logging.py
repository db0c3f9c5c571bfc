"""Records what the `logging` module is given."""

import logging

from mcpd import types
from mcpd._client import AsyncClient, Client
from mcpd._default import current_recorder
from mcpd._errors import describe, logger

_LEVELS: list[tuple[int, types.Level]] = [
    (logging.CRITICAL, "fatal"),
    (logging.ERROR, "error"),
    (logging.WARNING, "warn"),
    (logging.INFO, "info"),
]
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class LogHandler(logging.Handler):
    """Records each log with the ids of the active span, and with its `extra` as attributes."""

    def __init__(self, level: int | str = logging.NOTSET, *, client: Client | AsyncClient | None = None) -> None:
        super().__init__(level)
        self._client = client

    def emit(self, record: logging.LogRecord) -> None:
        # A warning about a failed export must not become one more record to export.
        if record.name == logger.name:
            return
        try:
            attributes = {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
            attributes["logger"] = record.name
            if record.exc_info and record.exc_info[1]:
                attributes["exception"] = describe(record.exc_info[1])
            level = next((name for least, name in _LEVELS if record.levelno >= least), None)
            message = self.format(record) if self.formatter else record.getMessage()
            (self._client or current_recorder()).log(level or "debug", message, attributes)
        except Exception:
            self.handleError(record)
