package dev.mcpd

import kotlinx.coroutines.CompletableDeferred
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonPrimitive
import java.io.IOException
import java.math.BigInteger
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull

class RecordingTest {
    @Serializable
    data class Berth(val deck: Int, val isInside: Boolean = true)

    @Serializable
    class Chain(var next: Chain? = null)

    @Test
    fun `setters reach the record until the span ends`() {
        val sink = recorded { mcpd ->
            val span = mcpd.trace("batch", SpanKind.WORKFLOW_RUN, tags = listOf("old"), userId = "u")
            span.setTags("new")
            span.setCorrelation(sessionId = "s")
            span.setMetadata(mapOf("shard" to 2))
            span.setAttribute("a", 1)
            span.setAttributes(mapOf("b" to true))
            span.setModelParameters(
                topP = 0.5,
                topK = 3,
                seed = 0,
                stopSequences = listOf("."),
                hasResponseFormat = false,
            )
            span.addLink("a".repeat(32))
            span.addLink("malformed")
            span.child("part").apply { setError("no seats") }.end()
            span.setError(IOException("no route"), retryable = true)
            span.end()
            span.addLink("b".repeat(32))
        }
        with(sink.span("batch")) {
            assertEquals(listOf(listOf("new"), "s", "u"), listOf(tags, sessionId, userId))
            assertEquals("""{"shard":2} {"a":1,"b":true}""", "$metadata $attributes")
            assertEquals(ModelParameters(null, 0.5, 3, null, 0, listOf("."), false), modelParameters)
            assertEquals(listOf(Link("a".repeat(32))), links)
            assertEquals(SpanError("no route", "java.io.IOException", retryable = true), error?.copy(stack = null))
            assertContains(error?.stack.orEmpty(), "RecordingTest")
            assertEquals(spanId to Status.ERROR, sink.span("part").let { it.parentSpanId to it.status })
        }
    }

    @Test
    fun `Kotlin's values have a JSON form`() {
        val values = listOf(Berth(4), SpanKind.TOOL_CALL, intArrayOf(1), 'c', "k" to 1.5f, BigInteger.TEN.pow(22))
        val out = StringBuilder()
        Mcpd(McpdConfig(sink = ConsoleSink(out))).use { it.trace("a", input = values).end() }
        assertContains(out, """[{"deck":4,"isInside":true},"tool_call",[1],"c",["k",1.5],10000000000000000000000]""")
    }

    @Test
    fun `a bad attribute leaves the others`() {
        val cycle = Chain().apply { next = this }
        val sink = recorded { mcpd -> mcpd.span("a") { it.setAttributes(mapOf("cycle" to cycle, "n" to 1)) } }
        assertEquals("""{"cycle":"[mcpd: cut, a cycle, or nested too deep]","n":1}""", "${sink.span("a").attributes}")
    }

    @Test
    fun `capture is overridden for one span only, and holds for finished spans`() {
        val finished = recorded { it.trace("imported", input = "secret").end() }.span("imported")
        val sink = recorded(McpdConfig(capturePayloads = false)) { mcpd ->
            mcpd.span("open", input = "shown", capturePayloads = true) { mcpd.span("closed", input = "secret") {} }
            mcpd.record(finished)
        }
        assertEquals(JsonPrimitive("shown"), sink.span("open").input)
        assertNull(sink.span("closed").input)
        assertEquals(finished.copy(input = null), sink.span("imported"))
    }

    @Test
    fun `what cannot be stored is rejected and what does not fit is dropped`() {
        recorded(McpdConfig(maxQueue = 2)) { mcpd ->
            mcpd.metric("ratio", Double.NaN)
            mcpd.score(scorerId = "no trace", value = 1.0, min = 0.0, max = 1.0)
            mcpd.score("a".repeat(32), "off the scale", value = 2.0, min = 0.0, max = 1.0)
            repeat(3) { mcpd.log(LogLevel.INFO, "$it") }
            assertEquals(
                Stats(queued = 2, dropped = 1, capacity = 2, exported = 0, failed = 0, rejected = 3),
                mcpd.stats(),
            )
            assertEquals(1, mcpd.droppedSignals)
        }
    }

    @Test
    fun `links and tags weigh on the queue`() {
        val large = "x".repeat(3 shl 20)
        val finished = recorded { it.trace("imported").end() }.span("imported")
        val link = Link("a".repeat(32), attributes = JsonPrimitive(large))
        val ways = listOf<(Mcpd) -> Unit>(
            { it.trace("linked").apply { addLink(link.traceId, attributes = mapOf("note" to large)) }.end() },
            { it.trace("tagged").apply { setTags(large) }.end() },
            { it.record(finished.copy(links = listOf(link))) },
        )
        for (record in ways) {
            val gate = CompletableDeferred<Unit>()
            Mcpd(McpdConfig(sink = Sink { gate.await() })).use { mcpd ->
                repeat(40) { record(mcpd) }
                val dropped = mcpd.droppedSignals
                gate.complete(Unit)
                // 21 fit in the queue's 64 MiB. The sink may hold two, or some records of spans that had just started.
                assertContains(17L..40L, dropped)
            }
        }
    }

    @Test
    fun `the key stays out of the settings' text`() {
        assertFalse("sesame" in McpdConfig(apiKey = "sesame").toString())
    }
}
