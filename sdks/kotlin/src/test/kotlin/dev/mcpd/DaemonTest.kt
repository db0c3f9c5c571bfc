package dev.mcpd

import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.last
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import kotlinx.serialization.json.JsonPrimitive
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.time.Clock
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.milliseconds

class DaemonTest {
    @Test
    fun `every signal is read back`() = withDaemon { mcpd ->
        val traceId = mcpd.span("chat", SpanKind.MODEL_GENERATION) { span ->
            span.setModel("gpt-4o", provider = "openai")
            span.setUsage(inputTokens = 1_000, outputTokens = 100)
            mcpd.metric("replies", 1.0, MetricKind.COUNTER, unit = "{reply}")
            span.traceId
        }
        mcpd.score(traceId = traceId, scorerId = "fit", value = 3.0, min = 1.0, max = 5.0, reason = "fair")
        mcpd.feedback(traceId = traceId, kind = FeedbackKind.RATING, value = 4, comment = "good", authorId = "u")
        mcpd.flush()

        val detail = mcpd.getTrace(traceId, include = listOf("scores", "feedback", "metrics"))
        assertEquals("ok model_generation", "${detail.trace.status} ${detail.spans.single().kind}")
        assertEquals("fair", detail.scores?.single()?.reason)
        assertEquals(JsonPrimitive(4), detail.feedback?.single()?.value)
        assertEquals("{reply}", detail.metrics?.single()?.unit)
        val now = Clock.System.now()
        assertEquals(0.0035, mcpd.analyticsSummary(from = now - 1.hours, to = now).totalCost)
        assertContains(mcpd.export().toList().single(), traceId)
    }

    @Test
    fun `a tail gives new records and can be left`() = withDaemon { mcpd ->
        val event = async { mcpd.tail(signal = "logs").first() }
        while (!event.isCompleted) {
            mcpd.log(LogLevel.INFO, "ahoy")
            mcpd.flush()
            delay(20)
        }
        assertContains(event.await().record.toString(), "ahoy")
        assertEquals(400, assertFailsWith<McpdException> { mcpd.tail(signal = "none").first() }.status)
    }

    @Test
    fun `a body that runs past its timeout fails the run, which is then compensated`() = withDaemon { mcpd ->
        val undone = CompletableDeferred<String>()
        val undo = Compensation("unbook", input = $$"${steps.book.output}") { undone.complete(it.input<String>()) }
        val workflow = Workflow("trip")
            .step("book", StepOptions(compensate = undo)) { "berth 4" }
            .step("pay", StepOptions(timeout = 200.milliseconds, retry = RetryPolicy(1))) { awaitCancellation() }
        val worker = Worker(mcpd, workflow).apply { start() }
        assertEquals(HistoryType.RUN_FAILED, mcpd.watchRun(mcpd.startRun("trip").runId).last().type)
        worker.shutdown()
        assertEquals("berth 4", undone.await())
        assertEquals(mapOf(ErrorClass.TIMEOUT to 1L), worker.stats().failures)
    }

    @Test
    fun `an output with no JSON form fails its step, and a cancelled worker returns`() = withDaemon { mcpd ->
        val workflow = Workflow("odd").step("a") { Any() }
        mcpd.registerWorkflow(workflow)
        val serving = launch { Worker(mcpd, workflow).run() }
        val run = mcpd.getRun(mcpd.startRun("odd").runId, waitMs = 30_000)
        serving.cancelAndJoin()
        assertContains(run.error?.message.orEmpty(), "java.lang.Object is not serializable")
    }

    @Test
    fun `spans with one response id count once if they overlap, in a step as in a trace`() = withDaemon { mcpd ->
        fun call(parent: Span, id: String, tokens: Long) = parent.child(id, SpanKind.MODEL_GENERATION).apply {
            setModel("gpt-4o")
            setResponseId(id)
            setUsage(inputTokens = tokens)
        }
        suspend fun calls() = mcpd.span("calls") { parent ->
            val overlapping = listOf(call(parent, "a", 1), call(parent, "a", 10), call(parent, "b", 100))
            overlapping.forEach(Span::end)
            call(parent, "a", 1_000).end()
            parent.traceId
        }
        val traceId = calls()
        val run = mcpd.runToEnd(Workflow("twice").step("a") { calls() })
        mcpd.flush()
        assertEquals(1_110, mcpd.getTrace(traceId).trace.inputTokens)
        assertEquals(1_110, run.usage.inputTokens)
        assertEquals(1_110, mcpd.getTrace(run.traceId).trace.inputTokens)
    }

    @Test
    fun `a negative count costs neither the span nor the step`() = withDaemon { mcpd ->
        val workflow = Workflow("unknown").step("a") { step ->
            step.span("call", SpanKind.MODEL_GENERATION) { it.setUsage(inputTokens = -1, outputTokens = 7) }
            step.setUsage(reasoningTokens = -1)
        }
        val run = mcpd.runToEnd(workflow)
        mcpd.flush()
        assertEquals(RunStatus.COMPLETED to 7L, run.status to run.usage.outputTokens)
        assertEquals(7, mcpd.getTrace(run.traceId).spans.single { it.name == "call" }.usage?.outputTokens)
    }

    private suspend fun Mcpd.runToEnd(workflow: Workflow): Run = serving(workflow) { finished(startRun(workflow.name)) }

    @Test
    fun `the traced agent runs`() {
        assertEquals("plan_crossing is ok: 5 spans, 1 failed, 0.0035 USD", runExample("TracedAgentKt"))
    }

    @Test
    fun `the durable workflow runs`() {
        assertEquals("completed for 0.007 USD: \"week 12: salmon soup, cinnamon bun\"", runExample("DurableWorkflowKt"))
    }

    private fun runExample(name: String): String {
        val java = "${System.getProperty("java.home")}/bin/java"
        val classpath = System.getProperty("java.class.path")
        val example = ProcessBuilder(java, "-XX:TieredStopAtLevel=1", "-cp", classpath, "dev.mcpd.examples.$name")
            .redirectErrorStream(true)
            .apply { environment()["MCPD_ENDPOINT"] = daemonUrl }
            .start()
        return example.inputReader().readText().trim().also { assertEquals(0, example.waitFor(), it) }
    }
}
