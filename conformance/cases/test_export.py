import json

import pytest

from conformance.adapter import Adapter
from conformance.server import Reply
from conformance.support import counted, eventually

MIB = 1 << 20


def names(server):
    return [span["name"] for span in server.taken()]


def log(sdk, count):
    """A log is always one record, where a span may be two."""
    for number in range(count):
        sdk("log", level="info", message=str(number))


def test_03_the_oldest_are_dropped_and_what_is_in_flight_is_queued(sdk, connect, server):
    server.script = server.hold
    connect(max_queue=10, max_batch=1, timeout_ms=600_000)
    sdk("log", level="info", message="in flight")
    eventually(lambda: server.requests)
    assert counted(sdk("stats")) == {"queued": 1}
    log(sdk, 30)
    stats = sdk("stats")
    assert (stats["capacity"], stats["queued"] + stats["dropped"]) == (10, 31)
    assert stats["queued"] in (10, 11)
    server.release()
    sdk("flush")
    newest = [str(number) for number in range(stats["dropped"], 30)]
    assert [record["message"] for record in server.taken("logs")] == ["in flight", *newest]


def test_03_the_queue_is_bounded_in_bytes(sdk, connect, server):
    server.script = server.hold
    connect(timeout_ms=600_000)
    sdk("spans", count=100, bytes=MIB)
    stats = sdk("stats")
    assert stats["dropped"] >= 20
    assert 50 <= stats["queued"] <= 80


def test_03_memory_stays_flat_for_a_million_spans_with_the_daemon_down(sdk, connect, server):
    server.script = lambda _: None
    connect(max_queue=1_000, timeout_ms=200, flush_interval_ms=100)
    sdk("spans", count=100_000, bytes=100)
    early = sdk("memory")
    for _ in range(9):
        sdk("spans", count=100_000, bytes=100)
    assert sdk("memory") < early + 16 * MIB
    stats = sdk("stats")
    assert stats["queued"] <= 1_500
    assert stats["exported"] == 0
    # A span is two records when its start was taken for a batch before its end.
    assert 1_000_000 <= sum(counted(stats).values()) <= 1_001_000


def test_03_what_the_daemon_refuses_has_failed(sdk, connect, server):
    refusal = {"signal": "log", "index": 1, "message": "message: too long"}
    server.first("ingest", lambda _: Reply(200, {"accepted": 2, "rejected": [refusal], "duplicate": False}))
    connect()
    log(sdk, 3)
    sdk("flush")
    assert counted(sdk("stats")) == {"exported": 2, "failed": 1}


def test_11_only_batches_above_a_kibibyte_are_gzipped_and_each_has_its_own_key(sdk, connect, server):
    connect()
    for size in (1, 2_000):
        sdk("spans", count=1, bytes=size)
        sdk("flush")
    assert [request.headers.get("content-encoding") for request in server.requests] == [None, "gzip"]
    assert len({request.headers["idempotency-key"] for request in server.requests}) == 2


@pytest.mark.parametrize("status", [None, 429, 502, 503, 504])
def test_11_a_passing_fault_is_retried_under_the_same_key(sdk, connect, server, status):
    server.first("ingest", *[lambda _: status and Reply(status)] * 2)
    connect()
    log(sdk, 2)
    sdk("flush")
    assert len(server.requests) == 3
    assert len({(request.headers["idempotency-key"], request.raw) for request in server.requests}) == 1
    assert counted(sdk("stats")) == {"exported": 2}


def test_11_retry_after_is_honoured(sdk, connect, server):
    server.first("ingest", lambda _: Reply(429, headers={"Retry-After": "1"}))
    connect()
    log(sdk, 1)
    sdk("flush")
    refused, taken = server.requests
    assert taken.time - refused.time >= 0.99


@pytest.mark.parametrize("status", [400, 401, 500])
def test_11_any_other_refusal_is_final(sdk, connect, server, status):
    server.script = lambda _: Reply(status)
    connect()
    log(sdk, 2)
    sdk("flush")
    assert (len(server.requests), counted(sdk("stats"))) == (1, {"failed": 2})


@pytest.mark.parametrize("fault", ["hung", "busy", "back in a day"])
def test_11_retries_have_an_end(sdk, connect, server, fault):
    wait = {"Retry-After": "86400"} if fault == "back in a day" else {}
    server.script = server.hold if fault == "hung" else lambda _: Reply(503, headers=wait)
    connect(timeout_ms=150)
    log(sdk, 1)
    sdk("flush")
    eventually(lambda: counted(sdk("stats")) == {"failed": 1})


def test_11_a_reply_lost_after_the_write_counts_nothing_twice(sdk, connect_daemon, server, project):
    server.first("ingest", lambda request: server.serve(request) and None)
    connect_daemon()
    log(sdk, 2)
    sdk("flush")
    assert (len(server.requests), len(project.call("GET", "logs")["items"])) == (2, 2)
    assert counted(sdk("stats")) == {"exported": 2}


def test_11_a_413_splits_the_batch_down_to_the_record_that_is_too_large(sdk, connect, server):
    def refuse_large(request):
        messages = [record["message"] for record in request.json["logs"]]
        return Reply(413) if len(messages) > 2 or "5" in messages else server.serve(request)

    server.script = refuse_large
    connect()
    log(sdk, 8)
    sdk("flush")
    assert sorted(record["message"] for record in server.taken("logs")) == list("0123467")
    assert len({request.headers["idempotency-key"] for request in server.requests}) == len(server.requests)
    assert counted(sdk("stats")) == {"exported": 7, "failed": 1}


def test_12_a_sink_takes_the_place_of_http(sdk, connect, server):
    connect(sink="recording")
    sdk("spans", count=2, bytes=1)
    sdk("flush")
    assert (sdk("recorded"), counted(sdk("stats"))) == (["0", "1"], {"exported": 2})
    sdk("shutdown")

    connect(sink="console")
    sdk("span", name="two\nlines")
    log(sdk, 1)
    sdk("flush")
    lines = eventually(lambda: len(found := [line for line in sdk.stderr if line[0] == "{"]) == 2 and found)
    assert sorted("two\\nlines" in json.dumps(json.loads(line)) for line in lines) == [False, True]
    sdk("shutdown")

    connect(sink="throwing")
    for _ in range(2):
        log(sdk, 1)
        sdk("flush")
    assert (counted(sdk("stats")), server.requests) == ({"failed": 2}, [])


def test_15_flush_waits_for_every_batch(sdk, connect, server):
    connect(max_batch=10)
    log(sdk, 95)
    sdk("flush")
    assert [record["message"] for record in server.taken("logs")] == [str(number) for number in range(95)]
    assert max(len(request.json["logs"]) for request in server.requests) == 10


def test_15_shutdown_flushes_and_may_be_called_twice(sdk, connect, server):
    connect()
    sdk("spans", count=3, bytes=1)
    sdk("shutdown")
    assert names(server) == ["0", "1", "2"]
    sdk("shutdown")


def test_15_a_hung_daemon_holds_up_neither_shutdown_nor_exit(adapters, server):
    server.script = server.hold
    sdk = Adapter(adapters[-1].sdk)
    sdk("new", config={"endpoint": server.url, "timeout_ms": 300, "max_batch": 1})
    # Were each batch given its time, this would take far longer than the adapter may.
    sdk("spans", count=2_000, bytes=1)
    sdk("shutdown")
    sdk("new", config={"endpoint": server.url, "timeout_ms": 300})
    sdk("spans", count=1, bytes=1)
    assert sdk.close() == 0


def test_15_clients_that_are_dropped_send_their_span_and_leave_nothing_behind(adapters, server):
    def abandon(round):
        if not sdk("abandon", config={"endpoint": server.url, "flush_interval_ms": 50}, count=1_000):
            pytest.skip("a client cannot be dropped in this language")
        eventually(lambda: len({span["span_id"] for span in server.taken() if span.get("end_time")}) == 1_000 * round)
        eventually(lambda: sdk("tasks") < 100 and server.open_connections < 100)
        return sdk("memory")

    sdk = Adapter(adapters[-1].sdk)
    try:
        early = abandon(1)
        abandon(2)
        eventually(lambda: sdk("memory") < early + 2 * MIB)
    finally:
        sdk.close()
