import asyncio
import gc
import inspect
import json
import queue
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import openai
import pydantic
import pytest
from examples.mock_llm import QUESTIONS

import mcpd

ASKED = [{"role": "user", "content": QUESTIONS["order"]}]
CHAT = {"model": "gpt-5-mini", "messages": ASKED, "max_completion_tokens": 99}
RESPONSES = {"model": "gpt-5-mini", "input": QUESTIONS["order"], "max_output_tokens": 99}
MESSAGES = {"model": "claude-sonnet-4-5", "messages": ASKED, "max_tokens": 99}
APIS = {
    "chat": lambda model: (model.chat.completions, CHAT),
    "responses": lambda model: (model.responses, RESPONSES),
    "messages": lambda model: (model.messages, MESSAGES),
}
FORMS = {
    "create": lambda api, request: api.create(**request),
    "parse": lambda api, request: api.parse(**request),
    "create-stream": lambda api, request: api.create(**request, stream=True),
    "helper-stream": lambda api, request: api.stream(**request),
    "raw": lambda api, request: api.with_raw_response.create(**request),
    "raw-stream": lambda api, request: api.with_streaming_response.create(**request, stream=True),
}

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def connect(llm, api, is_async=False):
    if api == "messages":
        make = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
        return mcpd.wrap_anthropic(make(base_url=llm, api_key="k", max_retries=0))
    return mcpd.wrap_openai(
        (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=llm, api_key="k", max_retries=0)
    )


async def consume(value):
    """Takes whatever a form gives to its end, as its caller would."""
    if inspect.isawaitable(value):
        await consume(await value)
    elif hasattr(value, "http_response"):
        await consume(value.parse())
    elif hasattr(value, "__anext__"):
        assert [event async for event in value]
    elif hasattr(value, "__next__"):
        assert list(value)
    elif hasattr(value, "__aenter__"):
        async with value as inner:
            await consume(inner)
    elif hasattr(value, "__enter__"):
        with value as inner:
            await consume(inner)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("api", APIS)
def test_a_call_is_recorded_as_it_was_served(llm, served, ended, api, form, is_async):
    asyncio.run(consume(FORMS[form](*APIS[api](connect(llm, api, is_async).with_options(timeout=60)))))
    [span], [call] = ended(), served
    assert (span.status, span.model, span.response_id) == ("ok", call.served_model, call.id)
    assert span.model_parameters.max_tokens == 99
    assert span.input == [{"role": "user", "parts": [{"type": "text", "content": QUESTIONS["order"]}]}]
    [part] = span.output[0]["parts"]
    assert (part["type"], part["name"], part["arguments"]) == ("tool_call", "lookup_order", {"order_id": 41})
    assert (span.time_to_first_token_ms is not None) == call.stream
    assert call.usage_sent == ((api, form) != ("chat", "raw-stream"))
    if call.usage_sent:
        usage, truth = span.usage, call.reply.usage
        assert (usage.input_tokens, usage.output_tokens) == (truth.input, truth.output)
        assert (usage.input_details.cache_read, usage.output_details.reasoning) == (truth.cache_read, truth.reasoning)
        assert (usage.input_details.cache_write or 0) == truth.cache_write


def test_the_caller_gets_the_same_stream(llm, ended):
    plain = openai.OpenAI(base_url=llm, api_key="k")
    streams = [each.chat.completions.create(**CHAT, stream=True) for each in (plain, connect(llm, "chat"))]
    first, second = ([(type(chunk), len(chunk.choices), chunk.usage) for chunk in stream] for stream in streams)
    assert (type(streams[0]), first, len(ended())) == (type(streams[1]), second, 1)


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_an_abandoned_stream_is_cancelled(llm, served, ended, api, is_closed):
    stream = FORMS["create-stream"](*APIS[api](connect(llm, api)))
    next(stream)
    if is_closed:
        stream.close()
    else:
        del stream
        gc.collect()
    assert [(span.status, span.response_id) for span in ended()] == [("cancelled", served[0].id)]


def test_a_refusal_is_recorded_and_raised_unchanged(llm, ended):
    with pytest.raises(openai.InternalServerError):
        connect(llm, "responses").responses.create(model="m", input=QUESTIONS["outage"])
    assert [(span.error.kind, span.error.retryable) for span in ended()] == [("InternalServerError", True)]


def test_a_reply_that_does_not_fit_its_schema_still_has_its_tokens(llm, served, ended):
    messages = [*ASKED, {"role": "tool", "tool_call_id": "c", "content": json.dumps("shipped")}]
    answer = pydantic.create_model("Answer", day=(str, ...))
    with pytest.raises(pydantic.ValidationError):
        connect(llm, "chat").chat.completions.parse(model="m", messages=messages, response_format=answer)
    assert [(span.status, span.usage.output_tokens) for span in ended()] == [("error", served[0].reply.usage.output)]


def test_an_embedding_has_its_tokens_and_not_its_vector(llm, ended):
    assert len(connect(llm, "chat").embeddings.create(model="e", input="hi").data[0].embedding) == 4
    assert [(span.kind, span.usage.input_tokens, span.output) for span in ended()] == [
        ("embedding", 13, {"embeddings": 1})
    ]


def test_a_budget_stops_a_plain_function_at_its_next_call(client, llm, served):
    model, results = connect(llm, "chat"), queue.SimpleQueue()

    def runaway(step):
        while True:
            model.chat.completions.create(**CHAT)

    workflow = mcpd.Workflow("w", [mcpd.flow.agent(runaway)], budget=mcpd.Budget(max_tokens=2_000))
    with mcpd.Worker(workflow, on_step_end=lambda _, result: results.put(result)):
        run_id = client.start_run("w").run_id
        assert results.get(timeout=60).error.reason == "budget_exceeded"
    run = client.get_run(run_id)
    assert (run.status, run.usage.input_tokens) == ("paused", sum(call.reply.usage.input for call in served))


@pytest.mark.parametrize("api", APIS)
def test_an_async_helper_that_is_left_early_is_cancelled_and_lets_go_of_its_connection(llm, served, ended, api):
    async def leave():
        async with FORMS["helper-stream"](*APIS[api](connect(llm, api, is_async=True))) as stream:
            await anext(stream)
        assert [(span.status, span.response_id) for span in ended()] == [("cancelled", served[0].id)]
        assert stream._raw_stream.response.is_closed

    asyncio.run(leave())


@pytest.mark.parametrize("is_async", [False, True])
def test_a_chat_stream_that_is_left_at_its_finish_reason_has_its_tokens(llm, served, ended, is_async):
    def leave(stream):
        with stream:
            assert any(chunk.choices[0].finish_reason for chunk in stream)

    async def leave_async(opening):
        async with await opening as stream:
            while not (await anext(stream)).choices[0].finish_reason:
                pass

    opened = connect(llm, "chat", is_async).chat.completions.create(**CHAT, stream=True)
    asyncio.run(leave_async(opened)) if is_async else leave(opened)
    assert [(span.status, span.usage.output_tokens) for span in ended()] == [("ok", served[0].reply.usage.output)]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_the_last_chunk_arrives_though_no_counts_follow_it(ended, fails, is_async):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}\n\n')
            self.wfile.write(b'data: {"error":{"message":"overloaded"}}\n\n' if fails else b"data: [DONE]\n\n")

    async def read(opened):
        if is_async:
            async for chunk in await opened:
                seen.append(chunk.choices[0].finish_reason)
        else:
            for chunk in opened:
                seen.append(chunk.choices[0].finish_reason)

    seen = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server, pytest.raises(openai.APIError) if fails else nullcontext():
        threading.Thread(target=server.handle_request, daemon=True).start()
        model = connect(f"http://127.0.0.1:{server.server_port}", "chat", is_async)
        asyncio.run(read(model.chat.completions.create(**CHAT, stream=True)))
    assert (seen, [span.status for span in ended()]) == (["stop"], ["error" if fails else "ok"])


@pytest.mark.parametrize("api", APIS)
def test_an_async_stream_that_is_left_open_at_its_last_event_has_ended_with_its_tokens(llm, served, ended, api):
    def is_last(event):
        return event.choices[0].finish_reason if api == "chat" else event.type in ("response.completed", "message_stop")

    async def leave():
        stream = await FORMS["create-stream"](*APIS[api](connect(llm, api, is_async=True)))
        async for event in stream:
            if is_last(event):
                break
        assert [(span.status, span.usage.output_tokens) for span in ended()] == [("ok", served[0].reply.usage.output)]
        await stream.close()

    asyncio.run(leave())
