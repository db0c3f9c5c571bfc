package dev.mcpd

import kotlinx.coroutines.flow.toList
import kotlinx.serialization.json.JsonPrimitive
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNull
import kotlin.time.Clock
import kotlin.time.Duration.Companion.hours
import kotlin.time.Instant

/** The generated methods, against the real daemon. */
class RoutesTest {
    private val anHourAgo = Clock.System.now() - 1.hours

    @Test
    fun `schedules are set, paged, paused and deleted`() = withDaemon { mcpd ->
        mcpd.registerWorkflow(Workflow("report").step("a"))
        val set = mcpd.setSchedule("yearly", "report", "0 9 1 1 *", "north", "Asia/Tokyo", Overlap.QUEUE, CatchUp.ALL)
        assertContains(set.nextFireTimes.first().toString(), "-01-01T00:00:00Z")
        mcpd.setSchedule("held", "report", "0 0 1 1 *", paused = true)
        with(mcpd.getSchedule("yearly")) {
            assertEquals(listOf(JsonPrimitive("north"), Overlap.QUEUE, CatchUp.ALL), listOf(input, overlap, catchUp))
        }
        val listed = pages { mcpd.listSchedules(limit = 1, cursor = it) }
        assertEquals(mapOf("held" to true, "yearly" to false), listed.associate { it.id to it.paused })
        assertEquals(true to false, mcpd.pauseSchedule("yearly").paused to mcpd.resumeSchedule("held").paused)
        mcpd.deleteSchedule("yearly")
        assertEquals("not_found", assertFailsWith<McpdException> { mcpd.getSchedule("yearly") }.code)
    }

    @Test
    fun `a failed run is retried, forked and compared`() = withDaemon { mcpd ->
        val tries = AtomicInteger()
        val workflow = Workflow("flaky")
            .step("first") { "kept" }
            .step("second") { tries.incrementAndGet().also { check(it > 1) { "not yet" } } }
        mcpd.serving(workflow) {
            val run = mcpd.finished(mcpd.startRun("flaky"))
            assertEquals("not yet" to ErrorClass.PERMANENT, run.error?.message to run.error?.`class`)
            assertEquals(JsonPrimitive(2), mcpd.finished(mcpd.retryRun(run.runId)).output)

            val fork = mcpd.finished(mcpd.forkRun(run.runId, fromStep = "second"))
            assertEquals(run.runId to JsonPrimitive(3), fork.forkedFrom to fork.output)
            assertEquals(true to JsonPrimitive("kept"), mcpd.getStep(fork.runId, "first").run { reused to output })
            val steps = mcpd.compareRuns(fork.runId, with = run.runId).steps
            assertEquals(listOf("first" to true, "second" to false), steps.map { it.path to it.sameOutput })
            assertEquals("flaky", mcpd.listWorkers().items.single().workflows?.single()?.name)
        }
    }

    @Test
    fun `runs are paged, paused, resumed and cancelled in bulk`() = withDaemon { mcpd ->
        val version = mcpd.registerWorkflow(Workflow("idle").step("a")).version
        assertEquals(version to listOf("a"), mcpd.getWorkflow("idle").let { it.version to it.unservedSteps })
        assertEquals(listOf("idle"), pages { mcpd.listWorkflows(limit = 1, cursor = it) }.map { it.name })
        val ids = List(3) { mcpd.startRun("idle", idempotencyKey = "key $it").runId }
        assertEquals(ids[0], mcpd.startRun("idle", idempotencyKey = "key 0").runId)
        assertEquals(ids.sorted(), pages { mcpd.listRuns(limit = 2, cursor = it) }.map { it.runId }.sorted())

        assertEquals(RunStatus.PAUSED, mcpd.pauseRun(ids[0]).status)
        assertEquals(listOf(ids[0]), mcpd.listRuns(q = "status:paused").items.map { it.runId })
        assertEquals(Budget(maxCost = 2.0), mcpd.resumeRun(ids[0], Budget(maxCost = 2.0)).budget)
        assertEquals(409, assertFailsWith<McpdException> { mcpd.retryRun(ids[0]) }.status)

        assertEquals(BulkReply(3, 0, emptyList()), mcpd.actInBulk(BulkAction.CANCEL, "workflow:idle", dryRun = true))
        assertEquals(BulkReply(3, 3, emptyList()), mcpd.actInBulk(BulkAction.CANCEL, "workflow:idle", anHourAgo))
        assertEquals(List(3) { RunStatus.CANCELLED }, mcpd.listRuns().items.map { it.status })
    }

    @Test
    fun `a price is set, applied to stored calls and deleted`() = withDaemon { mcpd ->
        val model = "harbour/pilot 1"
        val traceId = mcpd.span("call", SpanKind.MODEL_GENERATION) { span ->
            span.setModel(model)
            span.setUsage(inputTokens = 1_000_000, outputTokens = 500_000)
            span.traceId
        }
        mcpd.flush()
        assertNull(mcpd.getTrace(traceId).trace.totalCost)

        val since = Instant.parse("2020-01-01T00:00:00Z")
        val price = mcpd.setPrice(model, inputPerMillion = 1.0, outputPerMillion = 4.0, effectiveFrom = since)
        assertEquals(model to since, price.model to price.effectiveFrom)
        assertEquals(listOf(price), mcpd.listPrices().items)
        assertEquals(PriceSource.PROJECT to 4.0, mcpd.getPrice(model).run { priceSource to outputPerMillion })
        assertEquals(RepriceReply(spansChanged = 1, tracesChanged = 1), mcpd.reprice(from = anHourAgo))
        assertEquals(3.0, mcpd.getTrace(traceId).trace.totalCost)
        mcpd.deletePrice(model)
        assertEquals(emptyList(), mcpd.listPrices().items)
    }

    @Test
    fun `every list of signals is paged to its end`() = withDaemon { mcpd ->
        val spans = mcpd.recordTurns()
        val names = listOf("turn 0", "turn 1", "turn 2")
        val numbers = listOf(0.0, 1.0, 2.0)
        assertEquals(names, pages { mcpd.listTraces(limit = 2, cursor = it) }.map { it.name }.sorted())
        assertEquals(names, pages { mcpd.listSpans(limit = 2, cursor = it) }.map { it.name }.sorted())
        assertEquals(names, pages { mcpd.listLogs(limit = 2, cursor = it) }.map { it.message }.sorted())
        assertEquals(names, pages { mcpd.listFeedback(limit = 2, cursor = it) }.mapNotNull { it.comment }.sorted())
        assertEquals(numbers, pages { mcpd.listMetrics(limit = 2, cursor = it) }.map { it.value }.sorted())
        assertEquals(numbers, pages { mcpd.listScores(limit = 2, cursor = it) }.map { it.value }.sorted())
        assertEquals(JsonPrimitive("question 1"), mcpd.getSpan(spans[1].traceId, spans[1].spanId).input)
    }

    @Test
    fun `sessions, users, errors and analytics add up, and are exported`() = withDaemon { mcpd ->
        val spans = mcpd.recordTurns()
        assertEquals(SESSION to 3L, mcpd.listSessions().items.single().run { sessionId to traceCount })
        val start = mcpd.getSession(SESSION, limit = 2)
        val rest = mcpd.getSession(SESSION, cursor = start.nextCursor)
        assertEquals(spans.map { it.traceId }, (start.traces + rest.traces).map { it.traceId })
        assertEquals("aino" to 30L, mcpd.listUsers().items.single().run { userId to inputTokens })
        assertEquals("no berth" to 1L, mcpd.listErrors().items.single().run { message to count })
        assertEquals(listOf(Facet("gpt-4o", 3)), mcpd.listFacets("model").items)
        assertContains(mcpd.listProjects().items.map { it.name }, mcpd.config.project)
        assertEquals(3, mcpd.analyticsTimeseries(from = anHourAgo, bucketMs = 60_000).buckets.sumOf { it.traceCount })
        val comparison = mcpd.analyticsCompare(from = anHourAgo, aQ = "status:ok", bQ = "status:error")
        assertEquals(2L to 1L, comparison.a.traceCount to comparison.b.traceCount)

        val lines = mcpd.export(q = "status:error", format = "csv", rows = "spans").toList()
        assertEquals(listOf("span_id", spans[2].spanId), lines.map { it.split(',')[1].trim('"') })
    }

    /** Three traces of one session, each with one signal of every kind. The last fails. */
    private suspend fun Mcpd.recordTurns(): List<Span> = List(3) { turn ->
        span("turn $turn", SpanKind.MODEL_GENERATION, "question $turn", sessionId = SESSION, userId = "aino") { span ->
            span.setModel("gpt-4o")
            span.setUsage(inputTokens = 10)
            log(LogLevel.INFO, "turn $turn")
            metric("depth", turn.toDouble())
            score(scorerId = "fit", value = turn.toDouble(), min = 0.0, max = 2.0)
            feedback(kind = FeedbackKind.THUMBS, value = "up", comment = "turn $turn")
            if (turn == 2) span.setError("no berth")
            span
        }
    }.also { flush() }

    private suspend fun <T> pages(fetch: suspend (cursor: String?) -> Page<T>): List<T> = buildList {
        var cursor: String? = null
        do {
            val page = fetch(cursor)
            addAll(page.items)
            cursor = page.nextCursor
        } while (cursor != null)
    }

    private companion object {
        /** It needs escaping in a path. */
        const val SESSION = "deck 4/å+?"
    }
}
