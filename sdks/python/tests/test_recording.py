import asyncio
import logging
import socket
import subprocess
import sys
import threading
import weakref
from contextlib import aclosing
from dataclasses import dataclass
from datetime import date

import pydantic
import pytest

import mcpd

FORKS = """
import os, random, sys, mcpd
random.seed(1)
mcpd.span("before").end()
for _ in range(4):
    if is_child := os.fork() == 0:
        break
for _ in range(10):
    mcpd.span("root").end()
for _ in range(0 if is_child else 4):
    os.wait()
"""
PROCESS = """
import multiprocessing, mcpd
multiprocessing.get_context("fork").Process(target=lambda: [mcpd.span("root").end() for _ in range(3)]).start()
"""


@pytest.mark.parametrize(
    ("script", "runs", "traces"),
    [("import mcpd\nfor _ in range(3): mcpd.span('root').end()", 1, 3), (FORKS, 2, 100), (PROCESS, 1, 3)],
    ids=["exit", "fork", "multiprocessing"],
)
def test_a_process_that_never_flushes_loses_nothing(client, environment, script, runs, traces):
    for _ in range(runs):
        subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert len({each.trace_id for each in client.paginate(client.list_traces, q="name:root", limit=30)}) == traces


@mcpd.traced("stream")
def chunks():
    for number in range(3):
        with mcpd.span("chunk"):
            yield number


@mcpd.traced("stream")
async def async_chunks():
    for number in range(3):
        with mcpd.span("chunk"):
            yield number


def read():
    for _ in chunks():
        mcpd.span("reader").end()


async def read_async():
    async for _ in async_chunks():
        mcpd.span("reader").end()


@pytest.mark.parametrize("reader", [read, lambda: asyncio.run(read_async())])
def test_a_generators_span_lasts_the_stream_and_has_only_its_own_children(ended, reader):
    reader()
    [stream] = [span for span in ended() if span.name == "stream"]
    assert [span.name for span in ended() if span.parent_span_id == stream.span_id] == ["chunk"] * 3
    assert [span.parent_span_id for span in ended() if span.name == "reader"] == [None] * 3
    assert (stream.output, stream.end_time) == ([0, 1, 2], max(span.end_time for span in ended()))


def test_a_generator_that_is_dropped_is_cancelled(ended):
    next(chunks())
    assert [span.status for span in ended()] == ["cancelled"] * 2
    assert mcpd.current_span() is None


def test_a_decorator_records_arguments_and_result_and_a_bad_value_costs_only_itself(ended):
    class Order(pydantic.BaseModel):
        due: date
        key: pydantic.SecretStr

    @dataclass
    class Reply:
        order: Order

    @mcpd.traced(kind="tool_call", user_id=41)
    async def look_up(order, connection):
        return Reply(order)

    order = Order(due=date(2026, 1, 31), key="hunter2")
    assert asyncio.run(look_up(order, object())) == Reply(order)
    [span], plain = ended(), {"due": "2026-01-31", "key": "**********"}
    assert (span.name, span.user_id, span.output, span.input["order"]) == ("look_up", "41", {"order": plain}, plain)
    assert span.input["connection"].startswith("[mcpd: cut")


def test_the_logging_module_records_under_the_active_span(client):
    logger = logging.Logger("shop")
    logger.addHandler(mcpd.LogHandler())
    with mcpd.span("a") as span:
        logger.warning("order %d is late", 41, extra={"days": 2})
    client.flush()
    [log] = client.list_logs().items
    assert (log.level, log.message, log.span_id) == ("warn", "order 41 is late", span.span_id)
    assert log.attributes == {"days": 2, "logger": "shop"}


def test_streamed_replies_are_read_with_and_without_asyncio(client):
    async def export():
        return b"".join([chunk async for chunk in client.aio.export()])

    span = mcpd.span("a")
    span.end()
    client.flush()
    assert span.trace_id.encode() in asyncio.run(export()) == b"".join(client.export())


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tail_gives_records_as_they_arrive(client, is_async):
    seen = threading.Event()

    def keep_logging():
        while not seen.wait(0.02):
            client.log("info", "news")
            client.flush()

    async def first():
        async with aclosing(client.aio.tail("logs")) as events:
            return await anext(events)

    threading.Thread(target=keep_logging).start()
    try:
        event = asyncio.run(first()) if is_async else next(client.tail("logs"))
    finally:
        seen.set()
    assert (event.record["message"], bool(event.cursor)) == ("news", True)


def test_a_dropped_client_is_collected_once_it_has_sent_its_span():
    sent = threading.Event()

    def sink(batch):
        sent.set()

    collected = threading.Event()
    weakref.finalize(sink, collected.set)
    mcpd.Client(sink=sink, flush_interval=0.01).span("a").end()
    del sink
    assert sent.wait(60)
    assert collected.wait(60)


def test_usage_may_be_set_as_a_field(client):
    with mcpd.span("a", model="gpt-4o", usage={"input_tokens": 1000}) as span:
        span.set(usage={"output_tokens": 100})
    client.flush()
    assert client.get_trace(span.trace_id).trace.total_cost == pytest.approx(0.0035)


def test_a_script_does_not_wait_at_exit_for_a_daemon_that_is_not_there(environment):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        absent = {"MCPD_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "MCPD_TIMEOUT_MS": "3600000"}
        command = [sys.executable, "-c", "import mcpd; mcpd.span('a').end()"]
        result = subprocess.run(command, env=environment | absent, capture_output=True, text=True, timeout=60)
    assert (result.returncode, "export failed" in result.stderr) == (0, True)
