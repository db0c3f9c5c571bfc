"""A throwaway daemon for tests, whose clock can be moved.

with Daemon() as daemon, Worker(workflow, client=daemon.client):
    run = daemon.client.start_run(workflow.name)
    daemon.advance(timedelta(days=7))
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from mcpd import _http
from mcpd._client import Client
from mcpd._errors import McpdError
from mcpd._request import Request, prepare
from mcpd._time import Duration, millis, parse_datetime

__all__ = ["Daemon"]

_BANNER = re.compile(r"Listening on (http://\S+)\n")
_PATIENCE_SECONDS = 120


class Daemon:
    """Runs `mcpd serve` on a free port and an empty directory, for the length of a `with` block.

    The binary is the one given, else `MCPD_BIN`, else `mcpd` on the path.
    """

    url: str
    client: Client
    """A client of this daemon, which is shut down with it."""

    def __init__(self, binary: str | os.PathLike[str] | None = None) -> None:
        wanted = os.fspath(binary or os.environ.get("MCPD_BIN") or "mcpd")
        found = shutil.which(wanted)
        if found is None:
            raise FileNotFoundError(f"{wanted} was not found: put mcpd on the path, or name it in MCPD_BIN")
        self._binary = found

    def __enter__(self) -> Daemon:
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mcpd-")))
            output = folder / "output"
            # The developer's own settings must not reach a test.
            environment = {name: value for name, value in os.environ.items() if not name.startswith("MCPD_")}
            command = [self._binary, "serve", "--test-clock", "--listen", "127.0.0.1:0", "--data-dir", f"{folder}/data"]
            with output.open("wb") as file:
                process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
            cleanup.callback(process.wait)
            # Its data is thrown away, so there is nothing to stop gently for.
            cleanup.callback(process.kill)
            self.url = _wait_for_url(process, output)
            self.client = cleanup.enter_context(Client(endpoint=self.url, enabled=True, sample_rate=1))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def advance(self, duration: Duration) -> datetime:
        """Moves the time of runs and schedules forward, letting workers finish what comes due, and gives the new time.

        It blocks, so beside an `AsyncWorker` use `await asyncio.to_thread(daemon.advance, duration)`.
        """
        request = prepare(self.client._settings, Request("POST", "clock/advance", body={"ms": millis(duration)}))
        return parse_datetime(_http.send(replace(request, timeout=_PATIENCE_SECONDS))["now"])


def _wait_for_url(process: subprocess.Popen[bytes], output: Path) -> str:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (banner := _BANNER.search(output.read_text(errors="replace"))):
        if process.poll() is not None or time.monotonic() > deadline:
            raise McpdError(f"the daemon did not start:\n{output.read_text(errors='replace')}")
        time.sleep(0.005)
    return banner[1]
