package dev.mcpd

import dev.mcpd.internal.ActiveSpan
import dev.mcpd.internal.Exporter
import dev.mcpd.internal.HttpDelivery
import dev.mcpd.internal.Payloads
import dev.mcpd.internal.SignalQueue
import dev.mcpd.internal.SinkDelivery
import dev.mcpd.internal.SpanContext
import dev.mcpd.internal.Transport
import dev.mcpd.internal.Warnings
import dev.mcpd.internal.bytes
import dev.mcpd.internal.isSpanId
import dev.mcpd.internal.isTraceId
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.runBlocking
import kotlinx.serialization.json.JsonNull
import kotlin.time.Clock

/**
 * The client. Make one for the process, and [close] it on the way out.
 *
 * Recording never blocks or throws. Reads and run calls throw [McpdException].
 */
public class Mcpd(public val config: McpdConfig = McpdConfig()) :
    TelemetryApi(),
    AutoCloseable {
    override val transport: Transport = Transport(config)
    internal val resource = Resource(config.serviceName, config.serviceVersion, config.environment)
    internal val warnings = Warnings()
    internal val payloads = Payloads(warnings)
    internal val exporter = Exporter(
        config,
        config.sink?.let { SinkDelivery(it, resource, config.timeout) }
            ?: HttpDelivery(transport, config.endpoint, resource, config.timeout, warnings),
        warnings,
    )
    internal val queue: SignalQueue = exporter.queue

    /** How many signals the queue has had to drop. */
    public val droppedSignals: Long get() = stats().dropped

    /**
     * Runs [block] in a new [scoped][Span.scoped] span, under the coroutine's active span, and gives its value.
     *
     * @param traceparent Another service's header, whose trace this continues. A malformed one starts a new trace.
     * @param externalParentSpanId A span of another tracer. It is kept for correlation, and is not a parent.
     * @param capturePayloads Overrides [McpdConfig.capturePayloads] for this span alone.
     */
    public suspend fun <T> span(
        name: String,
        kind: SpanKind = SpanKind.GENERIC,
        input: Any? = null,
        sessionId: String? = null,
        threadId: String? = null,
        userId: String? = null,
        tags: List<String>? = null,
        traceparent: String? = null,
        externalParentSpanId: String? = null,
        capturePayloads: Boolean = config.capturePayloads,
        block: suspend (Span) -> T,
    ): T = trace(
        name, kind, input, sessionId, threadId, userId, tags, traceparent, externalParentSpanId, capturePayloads,
        parent = currentCoroutineContext()[ActiveSpan]?.span,
    ).scoped(block)

    /**
     * Starts a span that the caller must [end][Span.end]. It is the root of a new trace, unless it has a [traceparent]
     * or a [parent]. The other parameters are those of [span].
     */
    public fun trace(
        name: String,
        kind: SpanKind = SpanKind.GENERIC,
        input: Any? = null,
        sessionId: String? = null,
        threadId: String? = null,
        userId: String? = null,
        tags: List<String>? = null,
        traceparent: String? = null,
        externalParentSpanId: String? = null,
        capturePayloads: Boolean = config.capturePayloads,
        parent: Span? = null,
    ): Span {
        val local = parent.takeIf { traceparent == null }
        val above = local?.context ?: traceparent?.let(SpanContext::parse)
        val context = above?.child() ?: SpanContext.root(config.sampleRate)
        // A header that came from this very step, by way of a library, must not take the span out of its report.
        val spending = parent?.spending?.takeIf { parent.traceId == context.traceId }?.child(kind)
        val span =
            Span(this, context, name, kind, above, externalParentSpanId, capturePayloads, local, spending)
        span.start(input, sessionId, threadId, userId, tags)
        return span
    }

    /** The coroutine's active span. Code that does not suspend sees that of the coroutine which called it. */
    public fun currentSpan(): Span? = ActiveSpan.current()

    /** The active span's W3C header. */
    public fun traceparent(): String? = currentSpan()?.traceparent()

    /** Queues a span that was finished elsewhere, as it is. With capture off, its input and output stay behind. */
    public fun record(span: SpanRecord) {
        if (!config.enabled) return
        if (!isTraceId(span.traceId) || !isSpanId(span.spanId) || span.parentSpanId?.let(::isSpanId) == false) {
            return reject("a span with a malformed id")
        }
        val input = span.input?.takeIf { config.capturePayloads }?.let(payloads::capture)
        val output = span.output?.takeIf { config.capturePayloads }?.let(payloads::capture)
        val details = listOf(span.name, span.attributes, span.metadata, span.error?.message, span.error?.stack) +
            span.events.orEmpty().map { it.attributes } + span.links.orEmpty().map { it.attributes } +
            span.tags.orEmpty()
        val bytes = input.bytes + output.bytes + details.sumOf { payloads.capture(it).bytes }
        queue.add(span.copy(input = input?.json, output = output?.json), bytes)
    }

    /** Records a log on the active span, unless it is below [McpdConfig.logLevel]. */
    public fun log(level: LogLevel, message: String, attributes: Map<String, Any?>? = null) {
        if (!config.enabled || level < config.logLevel) return
        val span = currentSpan()
        val text = payloads.text(message)
        val details = attributes?.let(payloads::captureEach)
        val log = Log(Clock.System.now(), level, text, details?.json, span?.traceId, span?.spanId)
        queue.add(log, text.length + details.bytes)
    }

    /** Records a measurement on the active span. */
    public fun metric(
        name: String,
        value: Double,
        kind: MetricKind = MetricKind.GAUGE,
        unit: String? = null,
        attributes: Map<String, Any?>? = null,
    ) {
        if (!config.enabled) return
        if (!value.isFinite()) return reject("the metric $name, whose value is $value")
        val span = currentSpan()
        val details = attributes?.let(payloads::captureEach)
        val metric = Metric(Clock.System.now(), name, value, kind, unit, details?.json, span?.traceId, span?.spanId)
        queue.add(metric, name.length + details.bytes)
    }

    /** Records a machine's evaluation, on the scale from [min] to [max]. Without [traceId] it is the active span's. */
    public fun score(
        traceId: String? = null,
        scorerId: String,
        value: Double,
        min: Double,
        max: Double,
        reason: String? = null,
        spanId: String? = null,
        version: String? = null,
        metadata: Map<String, Any?>? = null,
        id: String? = null,
    ) {
        if (!config.enabled) return
        val (trace, span) = subject(traceId, spanId) ?: return reject("a score without a valid trace")
        if (!min.isFinite() || !max.isFinite() || value !in min..max) {
            return reject("the score $scorerId, since $value is not between $min and $max")
        }
        val details = metadata?.let(payloads::captureEach)
        val text = reason?.let(payloads::text)
        val score = Score(id, Clock.System.now(), trace, span, scorerId, value, min, max, text, version, details?.json)
        queue.add(score, text.orEmpty().length + details.bytes)
    }

    /** Records a person's judgement. Without [traceId] it is the active span's. */
    public fun feedback(
        traceId: String? = null,
        kind: FeedbackKind,
        value: Any?,
        comment: String? = null,
        authorId: String? = null,
        authorType: String? = null,
        spanId: String? = null,
        metadata: Map<String, Any?>? = null,
        id: String? = null,
    ) {
        if (!config.enabled) return
        val (trace, span) = subject(traceId, spanId) ?: return reject("feedback without a valid trace")
        val verdict = payloads.capture(value)
        if (verdict.json == JsonNull) return reject("feedback without a value")
        val details = metadata?.let(payloads::captureEach)
        val text = comment?.let(payloads::text)
        val feedback =
            Feedback(id, Clock.System.now(), trace, span, kind, verdict.json, text, authorId, authorType, details?.json)
        queue.add(feedback, verdict.bytes + text.orEmpty().length + details.bytes)
    }

    public fun stats(): Stats = queue.stats()

    /** Sends all that was queued before this call. It returns early if the daemon cannot be reached. */
    public suspend fun flush(): Unit = exporter.flush()

    /** Flushes for up to [McpdConfig.timeout], even if the caller is cancelled, and stops recording. Safe to repeat. */
    public suspend fun shutdown(): Unit = exporter.shutdown()

    /** [shutdown], for `use` and for shutdown hooks. It blocks the thread. */
    override fun close() {
        // runBlocking gives up at once on an interrupted thread, which is just when the last batch matters.
        val wasInterrupted = Thread.interrupted()
        try {
            runBlocking { shutdown() }
        } catch (_: InterruptedException) {
            Thread.currentThread().interrupt()
        }
        if (wasInterrupted) Thread.currentThread().interrupt()
    }

    /** The trace and span that a score or feedback is about. */
    private fun subject(traceId: String?, spanId: String?): Pair<String, String?>? {
        val subject = traceId?.to(spanId) ?: currentSpan()?.let { it.traceId to (spanId ?: it.spanId) }
        return subject?.takeIf { (trace, span) -> isTraceId(trace) && (span == null || isSpanId(span)) }
    }

    private fun reject(what: String) {
        queue.countRejected()
        warnings.report("rejected $what")
    }
}
