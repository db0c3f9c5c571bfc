package dev.mcpd

import dev.mcpd.internal.LazyRecord
import dev.mcpd.internal.Payload
import dev.mcpd.internal.SignalQueue
import dev.mcpd.internal.SpanContext
import dev.mcpd.internal.Spending
import dev.mcpd.internal.bytes
import dev.mcpd.internal.describe
import dev.mcpd.internal.isSpanId
import dev.mcpd.internal.isTraceId
import dev.mcpd.internal.usageOf
import dev.mcpd.internal.withActiveSpan
import dev.mcpd.internal.withoutNegatives
import kotlinx.coroutines.CancellationException
import kotlin.time.Clock
import kotlin.time.Duration
import kotlin.time.Duration.Companion.nanoseconds
import kotlin.time.DurationUnit
import kotlin.time.Instant

/**
 * An operation in progress. Its methods are safe on any thread and never throw, and after [end] they change nothing.
 *
 * A value may be a string, number, boolean, enum, map, collection, array, `JsonElement` or `@Serializable` object. It
 * is copied when it is set.
 */
public class Span internal constructor(
    private val client: Mcpd,
    internal val context: SpanContext,
    private val name: String,
    private val kind: SpanKind,
    private val parent: SpanContext? = null,
    private val externalParentSpanId: String? = null,
    private val capturePayloads: Boolean = false,
    localParent: Span? = null,
    internal val spending: Spending.Node? = null,
) {
    public val traceId: String get() = context.traceId
    public val spanId: String get() = context.spanId
    public val isSampled: Boolean get() = context.isSampled

    private val isRecorded = context.isSampled && client.config.enabled

    // Only a root reads the wall clock, so a step of that clock cannot move a child outside its parent.
    private val startNanos: Long = System.nanoTime()
    private val startTime: Instant = localParent?.timeAt(startNanos) ?: Clock.System.now()

    private val lock = Any()
    private var isOpen = false
    private var startEntry: SignalQueue.Entry? = null
    private var status = Status.OK
    private var input: Payload? = null
    private var output: Payload? = null
    private var metadata: Payload? = null
    private var attributes: MutableMap<String, Payload>? = null
    private var finalAttributes: Payload? = null
    private var tags: List<String>? = null
    private var sessionId: String? = null
    private var threadId: String? = null
    private var userId: String? = null
    private var entity: Entity? = null
    private var model: String? = null
    private var provider: String? = null
    private var responseId: String? = null
    private var modelParameters: ModelParameters? = null
    private var usage: Usage? = null
    private var timeToFirstToken: Duration? = null
    private var error: SpanError? = null
    private var links: MutableList<Link>? = null
    private var linkBytes = 0L

    /** The W3C header that continues this trace in another service. */
    public fun traceparent(): String = context.traceparent()

    public fun setInput(value: Any?) {
        val payload = capture(value)
        update { input = payload }
    }

    public fun setOutput(value: Any?) {
        val payload = capture(value)
        update { output = payload }
    }

    /** Replaces the metadata. */
    public fun setMetadata(values: Map<String, Any?>) {
        if (!isRecorded) return
        val payload = client.payloads.captureEach(values)
        update { metadata = payload }
    }

    public fun setAttribute(key: String, value: Any?): Unit = setAttributes(mapOf(key to value))

    /** Adds to the attributes. */
    public fun setAttributes(values: Map<String, Any?>) {
        if (!isRecorded) return
        val captured = client.payloads.captureValues(values)
        update { attributes = attributes?.apply { putAll(captured) } ?: captured }
    }

    /** Replaces the tags. */
    public fun setTags(tags: List<String>): Unit = update { this.tags = tags.toList() }

    public fun setTags(vararg tags: String): Unit = setTags(tags.asList())

    /** Sets the ids that are given, and keeps the others. */
    public fun setCorrelation(sessionId: String? = null, threadId: String? = null, userId: String? = null): Unit =
        update {
            this.sessionId = sessionId ?: this.sessionId
            this.threadId = threadId ?: this.threadId
            this.userId = userId ?: this.userId
        }

    /** Names the agent, workflow or tool that is at work. */
    public fun setEntity(entity: Entity): Unit = update { this.entity = entity }

    public fun setModel(model: String, provider: String? = null): Unit = update {
        this.model = model
        this.provider = provider ?: this.provider
    }

    /** Records the provider's id for the reply. Model calls that share one and overlap in time count once. */
    public fun setResponseId(id: String): Unit = update { responseId = id.ifEmpty { null } }

    /** Records how the model was called. These are not payloads, so they are kept with capture off. */
    public fun setModelParameters(
        temperature: Double? = null,
        topP: Double? = null,
        topK: Int? = null,
        maxTokens: Int? = null,
        seed: Long? = null,
        stopSequences: List<String>? = null,
        hasResponseFormat: Boolean? = null,
    ): Unit = update {
        modelParameters = ModelParameters(
            temperature = temperature?.takeIf { it.isFinite() },
            topP = topP?.takeIf { it.isFinite() },
            topK = topK?.toLong(),
            maxTokens = maxTokens?.toLong(),
            seed = seed,
            stopSequences = stopSequences?.toList(),
            hasResponseFormat = hasResponseFormat,
        )
    }

    /** Records the tokens that the daemon prices. The two totals include the cached and the reasoning tokens. */
    public fun setUsage(
        inputTokens: Long? = null,
        outputTokens: Long? = null,
        cacheReadTokens: Long? = null,
        cacheWriteTokens: Long? = null,
        reasoningTokens: Long? = null,
    ): Unit = setUsage(usageOf(inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens))

    /** A negative count is left out. */
    public fun setUsage(usage: Usage): Unit = update { this.usage = usage.withoutNegatives() }

    /** Notes that the first token of a streamed reply has just come. */
    public fun markFirstToken(): Unit = update {
        timeToFirstToken = timeToFirstToken ?: (System.nanoTime() - startNanos).nanoseconds
    }

    /** Marks the span as failed by [cause], or as cancelled if that is a [CancellationException]. */
    public fun setError(cause: Throwable, retryable: Boolean? = null) {
        if (cause is CancellationException) return update { if (status == Status.OK) status = Status.CANCELLED }
        if (isRecorded) fail(cause.describe().copy(retryable = retryable))
    }

    /** Marks the span as failed. */
    public fun setError(message: String, kind: String? = null, retryable: Boolean? = null, domain: String? = null) {
        fail(SpanError(client.payloads.text(message).ifBlank { kind ?: "error" }, kind, domain, retryable))
    }

    /** Points to a related trace, or to a span in it. */
    public fun addLink(traceId: String, spanId: String? = null, attributes: Map<String, Any?>? = null) {
        if (!isRecorded) return
        if (!isTraceId(traceId) || spanId?.let(::isSpanId) == false) {
            return client.warnings.report("left out a link with a malformed id")
        }
        val details = attributes?.let(client.payloads::captureEach)
        val link = Link(traceId, spanId, details?.json)
        update {
            links = links?.apply { add(link) } ?: mutableListOf(link)
            linkBytes += traceId.length + spanId.orEmpty().length + details.bytes
        }
    }

    /** Starts a child that the caller must [end], or run a block in with [scoped]. */
    public fun child(
        name: String,
        kind: SpanKind = SpanKind.GENERIC,
        input: Any? = null,
        capturePayloads: Boolean = client.config.capturePayloads,
    ): Span = client.trace(name, kind, input, capturePayloads = capturePayloads, parent = this)

    /** Records a point in time, as a child with no duration. */
    public fun event(name: String, attributes: Map<String, Any?>? = null) {
        if (!isRecorded) return
        val time = timeAt(System.nanoTime())
        val details = attributes?.let(client.payloads::captureEach)
        val record = SpanRecord(
            traceId = traceId,
            spanId = context.child().spanId,
            parentSpanId = spanId,
            name = name,
            kind = SpanKind.EVENT,
            status = Status.OK,
            startTime = time,
            endTime = time,
            attributes = details?.json,
        )
        client.queue.add(record, name.length + details.bytes)
    }

    /** Runs [block] with this span active, then ends it. What the block throws is recorded, and thrown again. */
    public suspend fun <T> scoped(block: suspend (Span) -> T): T = try {
        withActiveSpan(this, block)
    } catch (failure: Throwable) {
        setError(failure)
        throw failure
    } finally {
        end()
    }

    /** Ends the span. Only the first call counts. */
    public fun end() {
        val endNanos = System.nanoTime()
        update {
            isOpen = false
            val response = responseId?.let { Spending.Response(it, startNanos, endNanos) }
            val lease = usage?.let { spending?.report(ModelCall(model, provider, it), response) }
            if (!isRecorded) return
            finalAttributes = attributes?.let(client.payloads::combine)
            attributes = null
            // A span under a step leads to its lease, whose size the queue knows nothing of.
            val record: Any = if (spending == null) LazyRecord { toRecord(endNanos) } else toRecord(endNanos, lease)
            client.queue.add(record, bytes(), replacing = startEntry)
            startEntry = null
        }
    }

    /** Called once, before any other thread has the span. */
    internal fun start(input: Any?, sessionId: String?, threadId: String?, userId: String?, tags: List<String>?) {
        isOpen = true
        if (!isRecorded) return
        this.input = capture(input)
        this.sessionId = sessionId
        this.threadId = threadId
        this.userId = userId
        this.tags = tags?.toList()
        startEntry = client.queue.add(LazyRecord { toRecord(endNanos = null) }, bytes())
    }

    private fun bytes(): Int {
        val errorBytes = error?.let { it.message.length + it.stack.orEmpty().length } ?: 0
        val payloadBytes = input.bytes + output.bytes + metadata.bytes + finalAttributes.bytes
        val total = linkBytes + name.length + payloadBytes + errorBytes + (tags?.sumOf { it.length } ?: 0)
        // Half, so that the queue can add to it without overflow.
        return total.coerceAtMost(Int.MAX_VALUE / 2L).toInt()
    }

    /** @param lease The one whose report has this span's usage, so that the trace does not count it again. */
    private fun toRecord(endNanos: Long?, lease: Lease? = null): SpanRecord = synchronized(lock) {
        val isEnded = endNanos != null
        SpanRecord(
            traceId = traceId,
            spanId = spanId,
            parentSpanId = parent?.spanId,
            externalParentSpanId = externalParentSpanId,
            name = name,
            kind = kind,
            status = if (isEnded) status else Status.RUNNING,
            startTime = startTime,
            endTime = endNanos?.let(::timeAt),
            input = input?.json,
            output = output?.json,
            metadata = metadata?.json,
            attributes = finalAttributes?.json,
            tags = tags,
            sessionId = sessionId,
            threadId = threadId,
            userId = userId,
            entity = entity,
            model = model,
            provider = provider,
            responseId = responseId,
            modelParameters = modelParameters,
            usage = usage.takeIf { isEnded },
            timeToFirstTokenMs = timeToFirstToken?.toDouble(DurationUnit.MILLISECONDS),
            error = error,
            links = links?.toList(),
            runId = lease?.runId,
            stepId = lease?.stepId,
        )
    }

    private fun fail(cause: SpanError) = update {
        status = Status.ERROR
        error = cause
    }

    private fun capture(value: Any?): Payload? =
        if (isRecorded && capturePayloads && value != null) client.payloads.capture(value) else null

    private fun timeAt(nanos: Long): Instant =
        Instant.fromEpochSeconds(startTime.epochSeconds, startTime.nanosecondsOfSecond + (nanos - startNanos))

    private inline fun update(change: () -> Unit) {
        synchronized(lock) { if (isOpen) change() }
    }
}
