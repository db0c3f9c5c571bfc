"""A support agent traced and scored with the Langfuse SDK. Nothing in it is specific to mcpd."""

from langfuse import get_client, observe, propagate_attributes

langfuse = get_client()

PHOTO = "data:image/png;base64,iVBORw0KGgo="
QUESTION = "Where is order 41?"


@observe(as_type="tool")
def lookup_order(order: int) -> dict[str, int | str]:
    return {"order": order, "status": "shipped"}


def draft(instructions: str, question: str, status: int | str) -> str:
    """Stands in for a model call, so that the example needs no provider."""
    content = [{"type": "text", "text": question}, {"type": "image_url", "image_url": {"url": PHOTO}}]
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": content}]
    with langfuse.start_as_current_observation(name="draft", as_type="generation", model="gpt-4o") as generation:
        reply = f"It has {status}."
        generation.update(input=messages, output=reply, usage_details={"input": 1000, "output": 100})
        generation.score(name="grounded", value=True, data_type="BOOLEAN")
    return reply


@observe(as_type="agent")
def support_agent(question: str) -> str:
    prompt = langfuse.get_prompt("support", fallback="You help the customers of {{shop}}.")
    reply = draft(prompt.compile(shop="Acme"), question, lookup_order(41)["status"])
    langfuse.score_current_trace(name="relevance", value=0.9, comment="It answers the question.")
    langfuse.score_current_trace(name="stars", value=4)
    langfuse.score_current_trace(name="tone", value="polite", data_type="CATEGORICAL")
    print(langfuse.get_trace_url())
    return reply


def main() -> None:
    langfuse.auth_check()
    with propagate_attributes(user_id="customer-4477", session_id="chat-1"):
        support_agent(QUESTION)
    langfuse.shutdown()


if __name__ == "__main__":
    main()
