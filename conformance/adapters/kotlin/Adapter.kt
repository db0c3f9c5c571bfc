package dev.mcpd.conformance

import dev.mcpd.ConsoleSink
import dev.mcpd.Mcpd
import dev.mcpd.McpdConfig
import dev.mcpd.RecordingSink
import dev.mcpd.Sink
import dev.mcpd.Span
import dev.mcpd.SpanKind
import dev.mcpd.StepContext
import dev.mcpd.Usage
import dev.mcpd.cancelRun
import dev.mcpd.getRun
import dev.mcpd.publishEvent
import dev.mcpd.registerWorkflow
import dev.mcpd.startRun
import dev.mcpd.watchRun
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.cancel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import kotlinx.coroutines.yield
import kotlinx.serialization.json.JsonElement
import java.lang.management.ManagementFactory
import kotlin.time.Clock
import kotlin.time.Duration.Companion.hours

/** Carries out the commands of conformance/README.md. */
class Adapter {
    private lateinit var mcpd: Mcpd
    private lateinit var worker: ObservedWorker
    private val recorder = RecordingSink()
    private val handles = mutableMapOf<String, Span>()

    suspend fun run(command: Command, step: StepContext? = null): JsonElement = answer(command.perform(step))

    suspend fun runBody(command: Command, step: StepContext?): List<JsonElement> =
        command.optional<List<Command>>("body").orEmpty().map { run(it, step) }

    private suspend fun Command.perform(step: StepContext?): Any? = when (val op = required<String>("op")) {
        "new" -> connect(part("config"), optional("sink"))
        "abandon" -> abandon(settings(part("config"), sink = null), required("count"))
        "absent" -> Mcpd().also { mcpd = it }.shutdown()
        "span" -> scopedSpan(step)
        "start" -> start().also { handles[required("handle")] = it }.ids()
        "end" -> handles.getValue(required("handle")).end()
        "spans" -> manySpans(required("count"), required("bytes"))
        "awkward" -> awkwardSpan(required("kind"))
        "event" -> mcpd.currentSpan()?.event(required("name"))
        "log" -> mcpd.log(required("level"), required("message"))
        "metric" -> mcpd.metric(required("name"), required("value"), required("kind"))
        "score" -> mcpd.score(null, required("scorer_id"), required("value"), required("min"), required("max"))
        "feedback" -> mcpd.feedback(kind = required("kind"), value = get("value"))
        "record" -> mcpd.record(required("span"))
        "sleep" -> sleep(required("ms"), step)
        "block" -> Thread.sleep(required<Long>("ms"))
        "flush" -> mcpd.flush()
        "shutdown" -> mcpd.shutdown()
        "stats" -> stats()
        "recorded" -> recorder.spans.map { it.name }
        "memory" -> liveBytes()
        "tasks" -> System.gc().let { ManagementFactory.getThreadMXBean().threadCount }
        "get_trace" -> encoded(mcpd.getTrace(required("trace_id"), include = optional("include")))
        "list_traces" -> encoded(mcpd.listTraces(q = optional("q")))
        "analytics_summary" -> encoded(mcpd.analyticsSummary(from = anHourAgo(), groupBy = optional("group_by")))
        "start_run" -> encoded(mcpd.startRun(required("workflow"), input = get("input")))
        "get_run" -> encoded(mcpd.getRun(required("run_id")))
        "cancel_run" -> encoded(mcpd.cancelRun(required("run_id")))
        "publish_event" -> encoded(mcpd.publishEvent(required("name"), get("key"), get("payload")))
        "watch_run" -> mcpd.watchRun(required("run_id")).toList().map { it.type.toString() }
        "register_everything" -> mcpd.registerWorkflow(everything()).version
        "worker" -> ObservedWorker(mcpd, this, this@Adapter).also { worker = it }.start()
        "worker_stats" -> worker.stats()
        "stop_worker" -> worker.stop(checkNotNull(duration("drain_ms")))
        else -> performInStep(op, checkNotNull(step) { "unknown op $op" }, this@Adapter)
    }

    private fun connect(given: Command, sink: String?) {
        recorder.clear()
        mcpd = Mcpd(settings(given, sink))
    }

    private fun abandon(config: McpdConfig, count: Int): Boolean {
        repeat(count) { Mcpd(config).trace("$it").end() }
        return true
    }

    private fun settings(given: Command, sink: String?): McpdConfig {
        val default = McpdConfig()
        return McpdConfig(
            endpoint = given.optional("endpoint") ?: default.endpoint,
            project = given.optional("project") ?: default.project,
            apiKey = given.optional("api_key") ?: default.apiKey,
            environment = given.optional("environment") ?: default.environment,
            serviceName = given.optional("service_name") ?: default.serviceName,
            serviceVersion = given.optional("service_version") ?: default.serviceVersion,
            enabled = given.optional("enabled") ?: default.enabled,
            capturePayloads = given.optional("capture_payloads") ?: default.capturePayloads,
            logLevel = given.optional("log_level") ?: default.logLevel,
            sampleRate = given.optional("sample_rate") ?: default.sampleRate,
            maxQueue = given.optional("max_queue") ?: default.maxQueue,
            maxBatch = given.optional("max_batch") ?: default.maxBatch,
            flushInterval = given.duration("flush_interval_ms") ?: default.flushInterval,
            timeout = given.duration("timeout_ms") ?: default.timeout,
            sink = when (sink) {
                "recording" -> recorder
                "console" -> ConsoleSink()
                "throwing" -> Sink { error("the sink broke") }
                else -> null
            },
        )
    }

    private fun Command.start(): Span {
        val options = part("options")
        val span = mcpd.trace(
            name = required("name"),
            kind = options.optional("kind") ?: SpanKind.GENERIC,
            input = options["input"],
            sessionId = options.optional("session_id"),
            userId = options.optional("user_id"),
            tags = options.optional("tags"),
            traceparent = options.optional("traceparent"),
            externalParentSpanId = options.optional("external_parent_span_id"),
            capturePayloads = options.optional("capture_payloads") ?: mcpd.config.capturePayloads,
            parent = mcpd.currentSpan(),
        )
        options.optional<String>("model")?.let { span.setModel(it, options.optional("provider")) }
        return span
    }

    private suspend fun Command.scopedSpan(step: StepContext?): Map<String, Any?> {
        val span = start()
        val outcome = span.ids().toMutableMap()
        val raised = optional<String>("raise")?.let(::Raised)
        suspend fun enter() = span.scoped {
            it.set(part("set"))
            outcome["results"] = runBody(this, step)
            if (raised != null) throw raised
            if (optional<Boolean>("cancel") == true) {
                currentCoroutineContext().cancel()
                yield()
            }
            get("value")
        }
        try {
            if ("cancel" in this) coroutineScope { launch { enter() } } else outcome["value"] = enter()
        } catch (failure: Raised) {
            check(failure === raised) { "another exception came back" }
            outcome["raised"] = failure.message
        }
        return outcome
    }

    private fun Span.set(fields: Command) {
        fields["output"]?.let(::setOutput)
        fields.optional<Command>("attributes")?.let(::setAttributes)
        fields.optional<Usage>("usage")?.let { setUsage(it) }
        fields.optional<String>("response_id")?.let(::setResponseId)
        fields.optional<Command>("model_parameters")?.let {
            setModelParameters(temperature = it.optional("temperature"), seed = it.optional("seed"))
        }
    }

    private fun Span.ids(): Map<String, Any?> =
        mapOf("trace_id" to traceId, "span_id" to spanId, "traceparent" to traceparent())

    private fun manySpans(count: Int, bytes: Int) = repeat(count) { mcpd.trace("$it", input = "x".repeat(bytes)).end() }

    private suspend fun awkwardSpan(kind: String): Boolean {
        val mutable = mutableListOf<Any>("before")
        val value: Any = when (kind) {
            "cycle" -> mutable.apply { add(this) }
            "nan" -> Double.NaN
            "function" -> ::anHourAgo
            "invalid_utf8" -> "half of \uD83D a pair"
            "huge" -> "x".repeat(5 shl 20)
            "doubling" -> (1..40).fold<Int, Any>("x") { half, _ -> listOf(half, half) }
            else -> mutable
        }
        mcpd.span(kind, input = value) { span ->
            mutable[0] = "after"
            span.setOutput("kept")
        }
        return true
    }

    private suspend fun sleep(ms: Long, step: StepContext?) = try {
        delay(ms)
    } catch (cancellation: CancellationException) {
        if (step != null) worker.interrupted.incrementAndGet()
        throw cancellation
    }

    private fun stats() = with(mcpd.stats()) {
        mapOf(
            "queued" to queued,
            "dropped" to dropped,
            "capacity" to capacity,
            "exported" to exported,
            "failed" to failed,
            "rejected" to rejected,
        )
    }

    private fun anHourAgo() = Clock.System.now() - 1.hours

    private class Raised(message: String) : Exception(message)
}

/** The least of several readings, since the JVM skips a collection that is asked for while another thread is in gzip. */
private fun liveBytes(): Long = (1..5).minOf {
    Thread.sleep(20)
    ManagementFactory.getMemoryMXBean().apply { gc() }.heapMemoryUsage.used
}
