import pytest

from bench.daemon import Daemon
from conformance.adapter import op
from conformance.server import Reply
from conformance.support import Project, eventually, model_call

FOR_EVER = op("sleep", ms=600_000)


def stats_once(sdk, **expected):
    """Waits for these counts, and gives them all."""

    def look():
        stats = sdk("worker_stats")
        return all(stats[name] == count for name, count in expected.items()) and stats

    return eventually(look)


def present(counts):
    return {name: count for name, count in (counts or {}).items() if count}


def test_18_a_worker_serves_a_run_and_takes_each_next_step_with_its_reply(sdk, serve, server, project):
    flaky = [op("fail", message="busy", retryable=True, on_attempt=1), op("context")]
    serve(a=[op("context")], b=flaky, c={"effect": "at_most_once", "body": [op("context")]})
    run_id = project.start(input={"n": 1})
    [context] = project.run(run_id)["output"]
    assert (context["input"], context["attempt"], context["idempotency_key"]) == ({"n": 1}, 1, f"{run_id}:c")
    assert [context["prior"][id][-1]["attempt"] for id in "ab"] == [1, 2]
    assert all(request.json.get("next") for request in server.sent("complete"))
    assert server.sent("fail")[0].json["retry_after_ms"] == 10


def test_18_a_worker_claims_only_what_it_can_start(sdk, serve, project):
    serve(a=[FOR_EVER])
    runs = [project.start() for _ in range(5)]
    stats_once(sdk, in_flight=2)
    sdk("sleep", ms=200)
    assert sum(project.history(run_id).count("step_leased") for run_id in runs) == 2


def test_18_a_body_that_blocks_keeps_its_lease(serve, project):
    serve(a={"lease_ms": 1_200, "max_attempts": 1, "body": [op("block", ms=6_100), op("context")]})
    assert project.run(project.start())["output"][1]["attempt"] == 1


def test_18_an_at_most_once_body_waits_for_its_first_heartbeat(sdk, serve, server, project):
    # Every one is refused, since the daemon offers the step again if the worker gives it back.
    late = Reply(409, {"error": {"code": "lease_expired", "message": "too late"}})
    server.script = lambda request: late if request.is_for("heartbeat") else server.serve(request)
    serve(a={"effect": "at_most_once", "body": [op("log", level="info", message="sent")]})
    project.start()
    assert list(eventually(lambda: present(sdk("worker_stats")["conflicts"]))) == ["lease_expired"]
    sdk("flush")
    assert (server.taken("logs"), server.sent("complete")) == ([], [])


def test_18_a_cancel_stops_the_body(sdk, serve, project):
    serve(a={"lease_ms": 900, "body": [FOR_EVER]})
    run_id = project.start()
    stats_once(sdk, in_flight=1)
    project.call("POST", f"runs/{run_id}/cancel")
    assert stats_once(sdk, in_flight=0, interrupted=1)["completions"] == 0


def test_18_a_budget_stops_a_body_after_its_call_and_a_checkpoint_is_not_paid_twice(sdk, serve, project):
    turn = op("checkpoint", name="turn", body=[model_call("first")])
    # With so long a lease, only the heartbeat that follows a model call can stop it in time.
    serve(a={"lease_ms": 600_000, "body": [turn, model_call("second"), op("sleep", ms=1_500), op("context")]})
    run_id = project.start(budget={"max_tokens": 2_000})
    project.run(run_id, "paused")
    stats_once(sdk, in_flight=0, interrupted=1)
    project.call("POST", f"runs/{run_id}/resume", {"budget": {"max_tokens": 9_000}})
    run = project.run(run_id)
    assert (run["output"][0], run["total_cost"]) == (1, 0.0105)


def test_18_a_lost_reply_to_complete_is_sent_again(sdk, serve, server, project):
    server.first("complete", lambda request: server.serve(request) and None)
    serve(a=[model_call("chat")])
    assert project.run(project.start())["total_cost"] == 0.0035
    assert stats_once(sdk, completions=1)["claims"] == 1


def test_18_a_poll_that_is_never_answered_is_given_up(serve, server, project):
    server.first("poll", server.hold)
    serve(config={"timeout_ms": 1_000}, options={"concurrency": 1, "poll_wait_ms": 100}, a=[op("context")])
    assert project.run(project.start())["output"][0]["attempt"] == 1


def test_18_a_worker_outlasts_a_restart_of_the_daemon(sdk, serve, server, project, tmp_path):
    with Daemon(tmp_path) as first:
        server.upstream = first.address
        serve(a=[op("sleep", ms=700)], b=[op("context")])
        run_id = Project(first.url, project.name).start()
        stats_once(sdk, in_flight=1)
        server.script = lambda _: None
    eventually(lambda: server.sent("complete"))
    with Daemon(tmp_path) as second:
        server.upstream = second.address
        server.release()
        restarted = Project(second.url, project.name)
        restarted.run(run_id)
        assert restarted.history(run_id).count("step_leased") == 2


@pytest.mark.parametrize(("ms", "drain_ms", "status"), [(400, 60_000, "completed"), (600_000, 50, "ready")])
def test_18_shutdown_drains_and_then_releases(sdk, serve, project, ms, drain_ms, status):
    serve(options={"concurrency": 1}, a={"lease_ms": 600_000, "body": [op("sleep", ms=ms)]}, b=[op("context")])
    run_id = project.start()
    stats_once(sdk, in_flight=1)
    sdk("stop_worker", drain_ms=drain_ms)
    first, second = project.call("GET", f"runs/{run_id}")["steps"]
    assert first["status"] == status
    assert second["status"] != "completed"


def test_18_a_lease_for_a_step_that_it_lacks_is_given_back(sdk, serve, server, project):
    def rename_step(request):
        while not (reply := server.serve(request)).body["leases"]:
            pass
        reply.body["leases"][0]["step_id"] = "unheard_of"
        return reply

    server.first("poll", rename_step)
    serve(options={"concurrency": 1}, a={"effect": "at_most_once", "body": [op("context")]})
    assert project.run(project.start())["output"][0]["attempt"] == 1
    assert server.sent("release")[0].json["started"] is False
    assert sdk("worker_stats")["unservable"] == 1


@pytest.mark.parametrize("config", [{}, {"sample_rate": 0}, {"enabled": False}])
def test_19_a_steps_cost_is_its_calls_each_once(sdk, serve, project, config):
    wrapper = model_call("wrapper", body=[model_call("inner")])
    serve(config=config, a=[op("span", name="plan", body=[wrapper, model_call("cheap", "gpt-4o-mini")])])
    run = project.run(project.start())
    [step] = run["steps"]
    assert (run["total_cost"], step["usage"]["input_tokens"], step["model"]) == (0.00371, 2_000, "gpt-4o-mini")
    sdk("flush")
    detail = project.trace_of(run["run_id"])
    assert detail["trace"]["total_cost"] == 0.00371
    names = {span["span_id"]: span["name"] for span in detail["spans"]}
    parents = {span["name"]: names.get(span.get("parent_span_id")) for span in detail["spans"]}
    own = {"plan": "a", "wrapper": "plan", "inner": "wrapper", "cheap": "plan"} if config.get("enabled", True) else {}
    assert parents == {"w": None, "a": "w", **own}


def test_19_a_response_id_joins_only_calls_that_overlap(sdk, serve, project):
    def call(name, *body):
        command = model_call(name, body=[*body, op("sleep", ms=2)])
        return {**command, "set": {**command["set"], "response_id": "r"}}

    tool = op("span", name="tool", options={"kind": "tool_call"}, body=[op("sleep", ms=2), call("copy")])
    serve(a=[call("first", tool), op("sleep", ms=2), call("cached")])
    run = project.run(project.start())
    sdk("flush")
    assert run["total_cost"] == project.trace_of(run["run_id"])["trace"]["total_cost"] == 0.007


def test_19_usage_set_on_the_step_overrides_the_fields_that_it_names(serve, project):
    serve(a=[model_call("chat"), op("set_usage", usage={"input_tokens": 2_000})])
    run = project.run(project.start())
    usage = run["steps"][0]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], run["total_cost"]) == (2_000, 100, 0.006)


def test_09_with_capture_off_a_runs_values_stay_out_of_its_trace(sdk, serve, project):
    serve(config={"capture_payloads": False}, a=[op("context")])
    run = project.run(sdk("start_run", workflow="w", input="secret")["run_id"])
    assert run["output"][0]["input"] == "secret"
    assert "secret" not in str(project.trace_of(run["run_id"]))


@pytest.mark.parametrize("throwing_hooks", [False, True])
def test_20_hooks_and_stats_tell_what_happened(sdk, serve, server, project, throwing_hooks):
    gone = Reply(409, {"error": {"code": "run_cancelled", "message": "it was cancelled"}})
    server.first("complete", server.serve, lambda _: gone)
    flaky = [op("fail", message="busy", retryable=True, on_attempt=1), op("fail", message="no van")]
    serve(options={"throwing_hooks": throwing_hooks}, a=[op("context")], b=flaky)
    assert "no van" in project.run(project.start(), "failed")["error"]["message"]
    project.start()
    eventually(lambda: (hooks := sdk("worker_stats")["hooks"]).get("on_conflict") and hooks.get("on_step_end") == 4)
    stats = stats_once(sdk, claims=4, in_flight=0, completions=1, unservable=0)
    assert present(stats["failures"]) == {"retryable": 1, "permanent": 1}
    assert present(stats["conflicts"]) == {"run_cancelled": 1}
    assert [stats["hooks"][name] for name in ("on_lease", "on_step_start", "on_conflict")] == [4, 4, 1]


def test_20_a_refused_poll_reaches_on_error_and_the_worker_goes_on(sdk, serve, server, project):
    server.first("poll", lambda _: Reply(500, {"error": {"code": "internal", "message": "it broke"}}))
    serve(options={"throwing_hooks": True}, a=[op("context")])
    project.run(project.start())
    assert sdk("worker_stats")["hooks"]["on_error"] >= 1
