"""The default sink: the daemon."""

import socket
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mcpd import _http
from mcpd._encode import Encoded, dumps, join_object
from mcpd._errors import McpdError
from mcpd._request import Backoff, Request, is_transient, prepare, status_of
from mcpd._settings import Settings
from mcpd._sinks import OTLP, Batch

MAX_BATCH_BYTES = 8 << 20


class PartlyStored(McpdError):
    """The daemon answered, but did not keep all of a batch."""

    def __init__(self, lost: int, cause: object) -> None:
        super().__init__(f"{lost} records were not stored: {cause}")
        self.lost = lost
        self.cause = cause


class HttpSink:
    def __init__(self, settings: Settings, given_up: threading.Event, is_exiting: Callable[[], bool]) -> None:
        self._settings = settings
        self._given_up = given_up
        self._is_exiting = is_exiting

    def __call__(self, batch: Batch) -> None:
        deadline = time.monotonic() + 3 * self._settings.timeout
        native = [record for record in batch.records if record[0] != OTLP]
        if 0 < len(native) < len(batch.records):
            self._send_parts(batch, native, [record for record in batch.records if record[0] == OTLP], deadline)
        else:
            self._send(batch, deadline)

    def _send(self, batch: Batch, deadline: float) -> None:
        records, request = batch.records, _request(batch)
        middle = len(records) // 2
        # The queue only estimates sizes, and escapes can make a string six times as long.
        if middle and len(request.body) > MAX_BATCH_BYTES:
            self._send_parts(batch, records[:middle], records[middle:], deadline)
            return
        try:
            reply = self._persist(request, deadline)
        except McpdError as error:
            if status_of(error) != 413:
                raise
            if not middle:
                raise PartlyStored(1, error) from error
            self._send_parts(batch, records[:middle], records[middle:], deadline)
            return
        if rejected := reply.get("rejected"):
            raise PartlyStored(len(rejected), rejected[0]["message"])
        if lost := int((partial := reply.get("partialSuccess") or {}).get("rejectedSpans", 0)):
            raise PartlyStored(lost, partial.get("errorMessage"))

    def _send_parts(
        self, batch: Batch, first: list[tuple[str, str]], second: list[tuple[str, str]], deadline: float
    ) -> None:
        losses = []
        for suffix, records in (("a", first), ("b", second)):
            try:
                self._send(Batch(batch.resource, batch.idempotency_key + suffix, records), deadline)
            except McpdError as error:
                losses.append(error if isinstance(error, PartlyStored) else PartlyStored(len(records), error))
        if losses:
            raise PartlyStored(sum(loss.lost for loss in losses), losses[0].cause)

    def _persist(self, request: Request, deadline: float) -> Any:
        prepared, backoff = prepare(self._settings, request), Backoff()
        while True:
            timeout = max(min(prepared.timeout, deadline - time.monotonic()), 0.001)
            try:
                return _http.send(replace(prepared, timeout=timeout))
            except McpdError as error:
                # A script should not linger for a daemon that is not there.
                if self._is_exiting() and isinstance(error.__cause__, (ConnectionRefusedError, socket.gaierror)):
                    raise
                delay = backoff.after(error)
                if not is_transient(error) or time.monotonic() + delay > deadline or self._given_up.wait(delay):
                    raise


def _request(batch: Batch) -> Request:
    lists: dict[str, list[str]] = {}
    for signal, text in batch.records:
        lists.setdefault(signal, []).append(text)
    members = {signal: Encoded(f"[{','.join(texts)}]") for signal, texts in lists.items()}
    if OTLP in members:
        return Request("POST", "/v1/traces", body=join_object(members))
    body = join_object({"resource": Encoded(dumps(batch.resource)), **members})
    return Request("POST", "ingest", body=body, idempotency_key=batch.idempotency_key)
