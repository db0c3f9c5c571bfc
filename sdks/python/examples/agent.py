"""Traces a support agent. It needs a daemon, the `openai` package, and a model: examples/mock_llm will do."""

import json
from typing import Any

from openai import OpenAI

import mcpd

openai = mcpd.wrap_openai(OpenAI())

PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]}
TOOLS: list[Any] = [{"type": "function", "function": {"name": "lookup_order", "parameters": PARAMETERS}}]


@mcpd.traced(kind="tool_call")
def lookup_order(order_id: int) -> dict[str, object]:
    return {"order_id": order_id, "status": "shipped", "arrives": "Tuesday"}


@mcpd.traced(kind="agent_run")
def answer(question: str) -> str | None:
    messages: list[Any] = [{"role": "user", "content": question}]
    while True:
        reply = openai.chat.completions.create(model="gpt-5-mini", messages=messages, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            if call.type == "function":
                order = lookup_order(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(order)})


if __name__ == "__main__":
    mcpd.configure(service_name="support-agent")
    print(answer("Where is my order 41?"))
