package dev.mcpd.internal

import dev.mcpd.Heartbeat
import dev.mcpd.InputDetails
import dev.mcpd.Lease
import dev.mcpd.ModelCall
import dev.mcpd.OutputDetails
import dev.mcpd.SpanKind
import dev.mcpd.Usage

/** The model calls of one lease. Each counts once, by the rules that the daemon applies to a trace. */
internal class Spending(private val lease: Lease, private val onCall: () -> Unit) {
    private val lock = Any()
    private val calls = LinkedHashMap<Node, ModelCall>()
    private var model: String? = null
    private var provider: String? = null
    private var override: Usage? = null
    private var isClosed = false

    val root = Node(parent = null, SpanKind.WORKFLOW_STEP)

    /** A span's response id, and when it ran by the monotonic clock. */
    class Response(val id: String, val startNanos: Long, val endNanos: Long)

    /** A span's place under the step. */
    inner class Node(private val parent: Node?, private val kind: SpanKind) {
        private var hasUsageBelow = false
        private var wrapsModelCall = false
        private var isModelCall = false
        private val isRepeat get() = if (isModelCall) wrapsModelCall else hasUsageBelow

        var response: Response? = null
            private set

        val owner: Spending get() = this@Spending

        fun child(kind: SpanKind) = Node(this, kind)

        /** Adds what the span spent as it ends. Gives the lease if its report covers that. */
        fun report(call: ModelCall, response: Response?): Lease? {
            if (call.usage.isEmpty()) return null
            synchronized(lock) {
                if (isClosed) return null
                isModelCall = kind == SpanKind.MODEL_GENERATION ||
                    kind == SpanKind.EMBEDDING ||
                    (kind == SpanKind.GENERIC && call.model != null)
                this.response = response.takeIf { isModelCall }
                if (!isRepeat) calls[this] = call
                markAncestors()
            }
            onCall()
            return lease
        }

        private fun markAncestors() {
            var isSameCall = isModelCall
            for (ancestor in generateSequence(parent) { it.parent }) {
                ancestor.hasUsageBelow = true
                if (isSameCall) ancestor.wrapsModelCall = true
                if (ancestor.kind == SpanKind.TOOL_CALL || ancestor.kind == SpanKind.MCP_TOOL_CALL) isSameCall = false
                // It has an entry only if it ended before this span did.
                if (ancestor.isRepeat) calls.remove(ancestor)
            }
        }
    }

    fun setModel(model: String, provider: String?) = synchronized(lock) {
        this.model = model
        this.provider = provider
    }

    fun setUsage(usage: Usage) {
        val counts = usage.withoutNegatives()
        synchronized(lock) { override = override?.merge(counts) { _, new -> new } ?: counts }
        onCall()
    }

    /** A span that ends from now on is in no report, and so counts in the trace by itself. */
    fun close() = synchronized(lock) { isClosed = true }

    /** The totals so far. */
    fun report(): Heartbeat = synchronized(lock) {
        val made = distinctCalls().map { if (it.model == null) it.copy(model = model, provider = provider) else it }
        val last = made.lastOrNull { it.model != null }
        val sum = made.takeIf { it.isNotEmpty() }?.totalUsage()
        Heartbeat(
            model = model ?: last?.model,
            provider = if (model != null) provider else last?.provider,
            usage = override?.let { sum?.merge(it) { _, new -> new } ?: it } ?: sum,
            calls = if (override == null && made.isNotEmpty()) withinLimit(made) else null,
        )
    }

    /** Of overlapping spans with one response id the later counts, and takes on what only the earlier knows. */
    private fun distinctCalls(): Collection<ModelCall> {
        val answered = calls.keys.mapNotNull { node -> node.response?.to(node) }
        if (answered.size < 2) return calls.values
        val distinct = LinkedHashMap(calls)
        for (group in answered.sortedBy { it.first.startNanos }.groupBy { it.first.id }.values) {
            group.zipWithNext { (earlier, earlierNode), (later, laterNode) ->
                // The id alone proves nothing, since a local server may give all its responses the same.
                if (later.startNanos < earlier.endNanos) {
                    val copy = checkNotNull(distinct.remove(earlierNode))
                    distinct[laterNode] = distinct.getValue(laterNode).filledFrom(copy)
                }
            }
        }
        return distinct.values
    }

    private fun withinLimit(made: List<ModelCall>): List<ModelCall> {
        if (made.size <= MAX_CALLS) return made
        val (alone, rest) = made.take(MAX_CALLS / 2) to made.drop(MAX_CALLS / 2)
        return alone + rest.groupBy { it.model to it.provider }.values.map { it.first().copy(usage = it.totalUsage()) }
    }

    private companion object {
        /** The most that the daemon takes in one report. */
        const val MAX_CALLS = 10_000
    }
}

internal fun usageOf(input: Long?, output: Long?, cacheRead: Long?, cacheWrite: Long?, reasoning: Long?) = Usage(
    inputTokens = input,
    outputTokens = output,
    inputDetails = if (cacheRead == null && cacheWrite == null) null else InputDetails(cacheRead, cacheWrite),
    outputDetails = reasoning?.let { OutputDetails(reasoning = it) },
)

/** The daemon refuses a whole span or report over one negative count, which some providers give for "unknown". */
internal fun Usage.withoutNegatives() = Usage(
    inputTokens = count(inputTokens),
    outputTokens = count(outputTokens),
    inputDetails = inputDetails?.run {
        InputDetails(count(cacheRead), count(cacheWrite), count(cacheWrite1h), count(audio), count(image))
    },
    outputDetails = outputDetails?.run { OutputDetails(count(reasoning), count(audio), count(image)) },
)

private fun count(tokens: Long?): Long? = tokens?.takeIf { it >= 0 }

private fun ModelCall.filledFrom(copy: ModelCall) =
    ModelCall(model ?: copy.model, provider ?: copy.provider, usage.merge(copy.usage) { own, _ -> own })

private fun Usage.isEmpty(): Boolean = listOfNotNull(
    inputTokens,
    outputTokens,
    inputDetails?.cacheRead,
    inputDetails?.cacheWrite,
    outputDetails?.reasoning,
)
    .none { it > 0 }

private fun List<ModelCall>.totalUsage(): Usage = map { it.usage }.reduce { sum, next -> sum.merge(next, Long::plus) }

/** Takes each count from whichever side has it, and from [both] where both do. */
private fun Usage.merge(other: Usage, both: (Long, Long) -> Long): Usage = Usage(
    inputTokens = either(inputTokens, other.inputTokens, both),
    outputTokens = either(outputTokens, other.outputTokens, both),
    inputDetails = either(inputDetails, other.inputDetails) { a, b ->
        InputDetails(
            cacheRead = either(a.cacheRead, b.cacheRead, both),
            cacheWrite = either(a.cacheWrite, b.cacheWrite, both),
            cacheWrite1h = either(a.cacheWrite1h, b.cacheWrite1h, both),
            audio = either(a.audio, b.audio, both),
            image = either(a.image, b.image, both),
        )
    },
    outputDetails = either(outputDetails, other.outputDetails) { a, b ->
        OutputDetails(
            reasoning = either(a.reasoning, b.reasoning, both),
            audio = either(a.audio, b.audio, both),
            image = either(a.image, b.image, both),
        )
    },
)

private fun <T : Any> either(a: T?, b: T?, both: (T, T) -> T): T? = if (a != null && b != null) both(a, b) else a ?: b
