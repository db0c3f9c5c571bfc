import asyncio
import json
import time
from pathlib import Path

import openai
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import mcpd
import mcpd.otel
from mcpd import flow
from mcpd.otel._conventions import read_call

CORPUS = Path(__file__).parents[3] / "crates/otlp/tests/corpus"


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr("mcpd._context.bridge", None)
    return TracerProvider()


def eventually(look):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.parametrize("captures", [True, False])
def test_spans_of_both_kinds_nest(daemon, project, provider, captures):
    tracer = mcpd.otel.install(provider).get_tracer("test")
    with mcpd.Client(endpoint=daemon.url, project=project, capture_payloads=captures) as client:
        theirs = {"input.value": "secret"}
        with client.span("a") as root, tracer.start_as_current_span("b", attributes=theirs), mcpd.span("c"):
            tracer.start_span("d").end()
    spans = client.get_trace(root.trace_id).spans
    names = {span.span_id: span.name for span in spans}
    assert {span.name: names.get(span.parent_span_id) for span in spans} == {"a": None, "b": "a", "c": "b", "d": "c"}
    assert ("secret" in str(spans)) == captures


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("exporters", ["bridge", "application", "both"])
def test_pydantic_ai_trips_a_budget_and_costs_once(
    daemon, project, client, provider, llm, served, exporters, is_wrapped
):
    if exporters != "bridge":
        exporter = OTLPSpanExporter(f"{daemon.url}/v1/traces", headers={"X-Mcpd-Project": project})
        provider.add_span_processor(SimpleSpanProcessor(exporter))
    mcpd.otel.install(provider, export=exporters != "application")
    model_client = openai.AsyncOpenAI(base_url=llm, api_key="k")
    if is_wrapped:
        mcpd.wrap_openai(model_client)
    model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(openai_client=model_client))
    agent = Agent(model, capabilities=[Instrumentation(InstrumentationSettings(tracer_provider=provider))])

    @agent.tool_plain
    async def lookup_order(order_id: int) -> str:
        # The first time, only the budget ends this.
        await asyncio.sleep(600 if len(served) == 1 else 0)
        return "shipped"

    async def answer(step):
        return (await agent.run(step.input)).output

    with mcpd.Worker(mcpd.Workflow("w", [flow.agent(answer)])):
        run_id = client.start_run("w", input="Where is my order 41?", budget=mcpd.Budget(max_cost=0.0001)).run_id
        assert eventually(lambda: client.get_run(run_id).status_reason) == "budget_exceeded"
        client.resume_run(run_id, budget=mcpd.Budget(max_cost=1))
        run = client.wait_run(run_id, 60)
    client.flush()
    eventually(lambda: client.get_trace(run.trace_id).trace.status == "ok")
    detail = client.get_trace(run.trace_id)

    usages = [call.reply.usage for call in served]
    cost = sum(usage.uncached * 0.15 + usage.cache_read * 0.075 + usage.output * 0.6 for usage in usages) / 1e6
    assert (run.output, len(served)) == ("Order 41 has shipped and arrives on Tuesday.", 3)
    assert run.total_cost == detail.trace.total_cost == pytest.approx(cost)
    assert detail.trace.input_tokens == sum(usage.input for usage in usages)
    assert sum(span.kind == "model_generation" for span in detail.spans) == (6 if is_wrapped else 3)


@pytest.mark.parametrize(
    "case",
    ["anthropic-sdk", "openinference-anthropic", "openinference-openai", "pydantic-ai-openai", "litellm-v2-anthropic"],
)
def test_usage_is_read_as_the_daemon_reads_it(case):
    read = {}
    for path in (CORPUS / case).glob("*.traces.pb"):
        for resource in ExportTraceServiceRequest.FromString(path.read_bytes()).resource_spans:
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                attributes = {pair.key: pair.value.string_value or pair.value.int_value for pair in span.attributes}
                read[span.span_id.hex()] = read_call(attributes, 0, 0).counts
    traces = json.loads((CORPUS / case / "expected.json").read_text())["traces"]
    calls = [call for trace in traces for call in trace["model_calls"] if call["input_tokens"]]
    assert calls
    for call in calls:
        names = [name for name in ("input_tokens", "output_tokens", "cache_read", "cache_write") if call[name]]
        assert [read[call["span_id"]].get(name) for name in names] == [call[name] for name in names]
