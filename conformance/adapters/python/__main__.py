import asyncio
import dataclasses
import json
import sys
from datetime import datetime
from typing import Any

import mcpd

from conformance.adapters.python.ops import Adapter


def plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else dataclasses.asdict(value)


async def main() -> None:
    adapter = Adapter()
    while line := await asyncio.to_thread(sys.stdin.readline):
        answer: dict[str, Any]
        try:
            answer = {"ok": await adapter.do(json.loads(line))}
        except mcpd.APIError as error:
            answer = {"error": {"status": error.status, "code": error.code, "message": error.message}}
        except mcpd.McpdError as error:
            answer = {"error": {"message": str(error)}}
        print(json.dumps(answer, default=plain), flush=True)


asyncio.run(main())
