"""HTTP on asyncio's streams. A request has its own connection, so it can be cancelled and belongs to no one loop."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from mcpd._request import Prepared, parse_reply, refusal, tls_context

_CHUNK = 1 << 16
_BROKEN = (OSError, EOFError, ValueError, asyncio.TimeoutError)


async def send(request: Prepared) -> Any:
    """Gives the reply's JSON, or raises `McpdError`."""

    async def read() -> bytes:
        async with aclosing(stream(request)) as chunks:
            return b"".join([chunk async for chunk in chunks])

    try:
        return parse_reply(await asyncio.wait_for(read(), request.timeout))
    except asyncio.TimeoutError as error:
        raise request.unreachable(error) from error


async def stream(request: Prepared) -> AsyncGenerator[bytes, None]:
    """Gives the reply as it comes. Only its head has to come in time."""
    host, port, is_secure = request.origin
    try:
        opening = asyncio.open_connection(host, port, ssl=tls_context() if is_secure else None)
        reader, writer = await asyncio.wait_for(opening, request.timeout)
        try:
            lines = [f"{request.method} {request.target} HTTP/1.1", "Connection: close"]
            lines += [f"{name}: {value}" for name, value in request.headers.items()]
            writer.write("\r\n".join([*lines, "", ""]).encode("latin-1") + (request.body or b""))
            status, headers = await asyncio.wait_for(_read_head(reader), request.timeout)
            async with aclosing(_read_body(reader, headers)) as chunks:
                if status >= 300:
                    raise refusal(status, headers.get("retry-after"), b"".join([chunk async for chunk in chunks]))
                async for chunk in chunks:
                    yield chunk
        finally:
            writer.transport.abort()
    except _BROKEN as error:
        raise request.unreachable(error) from error


async def _read_head(reader: asyncio.StreamReader) -> tuple[int, dict[str, str]]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").rstrip().split("\r\n")
    pairs = (line.partition(":") for line in lines)
    return int(first.partition(" ")[2][:3]), {name.lower(): value.strip() for name, _, value in pairs}


async def _read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> AsyncGenerator[bytes, None]:
    if "chunked" in headers.get("transfer-encoding", "").lower():
        while size := int((await reader.readuntil(b"\r\n")).partition(b";")[0], 16):
            yield (await reader.readexactly(size + 2))[:-2]
    elif "content-length" in headers:
        length = int(headers["content-length"])
        for start in range(0, length, _CHUNK):
            yield await reader.readexactly(min(_CHUNK, length - start))
    else:
        while chunk := await reader.read(_CHUNK):
            yield chunk
