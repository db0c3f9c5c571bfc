// Generated from docs/openapi.json by `python -m codegen`. Do not edit.
@file:Suppress("ktlint")

package dev.mcpd

import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonElement
import kotlin.time.Instant

@Serializable
public enum class AlertDeliveryStatus {
    @SerialName("pending") PENDING,
    @SerialName("delivered") DELIVERED,
    @SerialName("failed") FAILED,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class AlertEventType {
    @SerialName("matched") MATCHED,
    @SerialName("crossed") CROSSED,
    @SerialName("cleared") CLEARED,
    @SerialName("test") TEST,
    ;

    override fun toString(): String = name.lowercase()
}

/** JSON that is signed as Standard Webhooks describes, or a message for an incoming webhook of Slack. */
@Serializable
public enum class AlertFormat {
    @SerialName("standard") STANDARD,
    @SerialName("slack") SLACK,
    ;

    override fun toString(): String = name.lowercase()
}

/** Of the traces or runs in a window: how many they are, their cost in dollars, or the share of them that failed. */
@Serializable
public enum class AlertMeasure {
    @SerialName("count") COUNT,
    @SerialName("cost") COST,
    @SerialName("error_rate") ERROR_RATE,
    ;

    override fun toString(): String = name.lowercase()
}

/** What a rule's filter is on. */
@Serializable
public enum class AlertSource {
    @SerialName("traces") TRACES,
    @SerialName("runs") RUNS,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class BulkAction {
    @SerialName("retry") RETRY,
    @SerialName("cancel") CANCEL,
    @SerialName("resume") RESUME,
    ;

    override fun toString(): String = name.lowercase()
}

/** Which of the ticks that were missed start a run. `true` is `all`, and `false` is `none`. */
@Serializable
public enum class CatchUp {
    @SerialName("none") NONE,
    @SerialName("latest") LATEST,
    @SerialName("all") ALL,
    ;

    override fun toString(): String = name.lowercase()
}

/**
 * What totals can be grouped by. User, session, thread, tag, `trace_name` and `trace_status` are the trace's; the
 * rest are each span's own.
 */
@Serializable
public enum class Dimension {
    @SerialName("model") MODEL,
    @SerialName("provider") PROVIDER,
    @SerialName("name") NAME,
    @SerialName("kind") KIND,
    @SerialName("tool") TOOL,
    @SerialName("entity") ENTITY,
    @SerialName("user_id") USER_ID,
    @SerialName("session_id") SESSION_ID,
    @SerialName("thread_id") THREAD_ID,
    @SerialName("service_name") SERVICE_NAME,
    @SerialName("service_version") SERVICE_VERSION,
    @SerialName("environment") ENVIRONMENT,
    @SerialName("status") STATUS,
    @SerialName("tag") TAG,
    @SerialName("trace_name") TRACE_NAME,
    @SerialName("trace_status") TRACE_STATUS,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class Effect {
    @SerialName("at_least_once") AT_LEAST_ONCE,
    @SerialName("at_most_once") AT_MOST_ONCE,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class EntityKind {
    @SerialName("agent") AGENT,
    @SerialName("workflow") WORKFLOW,
    @SerialName("tool") TOOL,
    ;

    override fun toString(): String = name.lowercase()
}

/** `retryable` and `timeout` use the step's retry budget. */
@Serializable
public enum class ErrorClass {
    @SerialName("retryable") RETRYABLE,
    @SerialName("timeout") TIMEOUT,
    @SerialName("permanent") PERMANENT,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class ExampleReason {
    @SerialName("failed") FAILED,
    @SerialName("costliest") COSTLIEST,
    @SerialName("slowest") SLOWEST,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class FeedbackKind {
    @SerialName("thumbs") THUMBS,
    @SerialName("rating") RATING,
    @SerialName("comment") COMMENT,
    @SerialName("correction") CORRECTION,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class HistoryType {
    @SerialName("run_started") RUN_STARTED,
    @SerialName("run_paused") RUN_PAUSED,
    @SerialName("run_resumed") RUN_RESUMED,
    @SerialName("run_retried") RUN_RETRIED,
    @SerialName("run_forked") RUN_FORKED,
    @SerialName("run_completed") RUN_COMPLETED,
    @SerialName("run_failed") RUN_FAILED,
    @SerialName("run_cancelled") RUN_CANCELLED,
    @SerialName("step_ready") STEP_READY,
    @SerialName("step_leased") STEP_LEASED,
    @SerialName("step_waiting") STEP_WAITING,
    @SerialName("step_retrying") STEP_RETRYING,
    @SerialName("step_skipped") STEP_SKIPPED,
    @SerialName("step_completed") STEP_COMPLETED,
    @SerialName("step_failed") STEP_FAILED,
    @SerialName("step_cancelled") STEP_CANCELLED,
    @SerialName("step_outcome_unknown") STEP_OUTCOME_UNKNOWN,
    @SerialName("step_resolved") STEP_RESOLVED,
    @SerialName("step_compensated") STEP_COMPENSATED,
    @SerialName("checkpoint_saved") CHECKPOINT_SAVED,
    @SerialName("lease_lost") LEASE_LOST,
    @SerialName("lease_released") LEASE_RELEASED,
    @SerialName("event_received") EVENT_RECEIVED,
    @SerialName("child_started") CHILD_STARTED,
    ;

    override fun toString(): String = name.lowercase()
}

/** `admin` includes the others, and no other includes another. */
@Serializable
public enum class KeyRole {
    @SerialName("ingest") INGEST,
    @SerialName("read") READ,
    @SerialName("worker") WORKER,
    @SerialName("operator") OPERATOR,
    @SerialName("admin") ADMIN,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class LogLevel {
    @SerialName("debug") DEBUG,
    @SerialName("info") INFO,
    @SerialName("warn") WARN,
    @SerialName("error") ERROR,
    @SerialName("fatal") FATAL,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class MetricKind {
    @SerialName("counter") COUNTER,
    @SerialName("gauge") GAUGE,
    @SerialName("histogram") HISTOGRAM,
    ;

    override fun toString(): String = name.lowercase()
}

/** What a tick does while the schedule's last run is unfinished: start another, nothing, wait for it, or cancel it. */
@Serializable
public enum class Overlap {
    @SerialName("allow") ALLOW,
    @SerialName("skip") SKIP,
    @SerialName("queue") QUEUE,
    @SerialName("cancel") CANCEL,
    ;

    override fun toString(): String = name.lowercase()
}

/** The built-in table, the project's own price, or the sender's `reported_cost`. */
@Serializable
public enum class PriceSource {
    @SerialName("builtin") BUILTIN,
    @SerialName("project") PROJECT,
    @SerialName("reported") REPORTED,
    ;

    override fun toString(): String = name.lowercase()
}

/**
 * How a span's usage repeats another's: it sums up its descendants, it wraps another span for the same model call,
 * it shares a response id with a span that started later, or its step's lease reported it.
 */
@Serializable
public enum class Repeat {
    @SerialName("sum_of_descendants") SUM_OF_DESCENDANTS,
    @SerialName("wraps_model_call") WRAPS_MODEL_CALL,
    @SerialName("same_response") SAME_RESPONSE,
    @SerialName("reported_by_step") REPORTED_BY_STEP,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class ResolveAction {
    @SerialName("complete") COMPLETE,
    @SerialName("retry") RETRY,
    @SerialName("fail") FAIL,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class RunStatus {
    @SerialName("running") RUNNING,
    @SerialName("waiting") WAITING,
    @SerialName("paused") PAUSED,
    @SerialName("needs_attention") NEEDS_ATTENTION,
    @SerialName("completed") COMPLETED,
    @SerialName("failed") FAILED,
    @SerialName("cancelled") CANCELLED,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class Signal {
    @SerialName("span") SPAN,
    @SerialName("log") LOG,
    @SerialName("metric") METRIC,
    @SerialName("score") SCORE,
    @SerialName("feedback") FEEDBACK,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class SpanKind {
    @SerialName("agent_run") AGENT_RUN,
    @SerialName("model_generation") MODEL_GENERATION,
    @SerialName("embedding") EMBEDDING,
    @SerialName("tool_call") TOOL_CALL,
    @SerialName("mcp_tool_call") MCP_TOOL_CALL,
    @SerialName("retrieval") RETRIEVAL,
    @SerialName("guardrail") GUARDRAIL,
    @SerialName("memory") MEMORY,
    @SerialName("evaluation") EVALUATION,
    @SerialName("workflow_run") WORKFLOW_RUN,
    @SerialName("workflow_step") WORKFLOW_STEP,
    @SerialName("event") EVENT,
    @SerialName("generic") GENERIC,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class Status {
    @SerialName("ok") OK,
    @SerialName("error") ERROR,
    @SerialName("running") RUNNING,
    @SerialName("cancelled") CANCELLED,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class StepStatus {
    @SerialName("pending") PENDING,
    @SerialName("ready") READY,
    @SerialName("running") RUNNING,
    @SerialName("waiting") WAITING,
    @SerialName("outcome_unknown") OUTCOME_UNKNOWN,
    @SerialName("skipped") SKIPPED,
    @SerialName("completed") COMPLETED,
    @SerialName("failed") FAILED,
    @SerialName("cancelled") CANCELLED,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class StepType {
    @SerialName("step") STEP,
    @SerialName("agent") AGENT,
    @SerialName("wait_for") WAIT_FOR,
    @SerialName("sleep") SLEEP,
    @SerialName("parallel") PARALLEL,
    @SerialName("map") MAP,
    @SerialName("loop") LOOP,
    @SerialName("workflow") WORKFLOW,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class Stop {
    @SerialName("cancelled") CANCELLED,
    @SerialName("budget_exceeded") BUDGET_EXCEEDED,
    @SerialName("timeout") TIMEOUT,
    ;

    override fun toString(): String = name.lowercase()
}

/** Tokens that may have a rate of their own. `input` and `output` are those that no other line covers. */
@Serializable
public enum class TokenKind {
    @SerialName("input") INPUT,
    @SerialName("cache_read") CACHE_READ,
    @SerialName("cache_write") CACHE_WRITE,
    @SerialName("cache_write_1h") CACHE_WRITE_1H,
    @SerialName("input_audio") INPUT_AUDIO,
    @SerialName("input_image") INPUT_IMAGE,
    @SerialName("output") OUTPUT,
    @SerialName("reasoning") REASONING,
    @SerialName("output_audio") OUTPUT_AUDIO,
    @SerialName("output_image") OUTPUT_IMAGE,
    @SerialName("request") REQUEST,
    ;

    override fun toString(): String = name.lowercase()
}

@Serializable
public enum class WaitReason {
    @SerialName("outcome_unknown") OUTCOME_UNKNOWN,
    @SerialName("compensation_failed") COMPENSATION_FAILED,
    @SerialName("no_worker") NO_WORKER,
    @SerialName("concurrency_limit") CONCURRENCY_LIMIT,
    @SerialName("rate_limit") RATE_LIMIT,
    @SerialName("event") EVENT,
    @SerialName("backoff") BACKOFF,
    @SerialName("sleep") SLEEP,
    @SerialName("child_run") CHILD_RUN,
    ;

    override fun toString(): String = name.lowercase()
}

/** The totals of a session's or a user's traces. */
@Serializable
public data class Activity(
    /** For a user, that of the latest trace that has one. */
    @SerialName("session_id") val sessionId: String? = null,
    /** For a session, that of the latest trace that has one. */
    @SerialName("user_id") val userId: String? = null,
    /** The earliest start of any of the traces. */
    @SerialName("start_time") val startTime: Instant,
    /** The latest start or end. */
    @SerialName("end_time") val endTime: Instant,
    @SerialName("session_count") val sessionCount: Long,
    @SerialName("trace_count") val traceCount: Long,
    /** Failed traces. */
    @SerialName("error_count") val errorCount: Long,
    @SerialName("span_count") val spanCount: Long,
    @SerialName("input_tokens") val inputTokens: Long,
    @SerialName("output_tokens") val outputTokens: Long,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    @SerialName("unpriced_count") val unpricedCount: Long,
    /** Of the first trace. */
    @SerialName("input_preview") val inputPreview: String? = null,
)

@Serializable
public data class AlertDelivery(
    /** The `webhook-id` of each attempt. */
    val id: String,
    val type: AlertEventType,
    val event: AlertEvent,
    val status: AlertDeliveryStatus,
    val attempts: Long,
    /** The HTTP status of the last attempt, if it was answered. */
    @SerialName("response_status") val responseStatus: Long? = null,
    /** Why the last attempt failed. */
    val error: String? = null,
    @SerialName("created_at") val createdAt: Instant,
    @SerialName("last_attempt_at") val lastAttemptAt: Instant? = null,
    /** Only while it is pending. */
    @SerialName("next_attempt_at") val nextAttemptAt: Instant? = null,
)

/**
 * What a webhook says. It holds no payload, error text, user id or filter, so an erasure has nothing to remove from
 * it.
 */
@Serializable
public data class AlertEvent(
    val project: String,
    @SerialName("alert_id") val alertId: String,
    val source: AlertSource,
    /** Into the UI: to the trace or run if there is just one, else to the rule. */
    val link: String,
    /** How many came to match, or are in the threshold's window. */
    val count: Long,
    /** The first ten that came to match. */
    val matches: List<AlertMatch>,
    val threshold: AlertThreshold? = null,
    /** Of the threshold's measure. */
    val value: Double? = null,
)

/** A trace or run, as it was when it came to match. */
@Serializable
public data class AlertMatch(
    @SerialName("trace_id") val traceId: String,
    /** Only for a rule on runs. */
    @SerialName("run_id") val runId: String? = null,
    /** The trace's, or the run's workflow. */
    val name: String,
    val status: String,
    val tokens: Long,
    @SerialName("total_cost") val totalCost: Double? = null,
    val link: String,
)

@Serializable
public data class AlertRule(
    val id: String,
    val source: AlertSource,
    val q: String,
    val threshold: AlertThreshold? = null,
    /** The scheme, host and port of its URL. The rest may be a credential, and is never shown. */
    val receiver: String,
    val format: AlertFormat,
    @SerialName("cooldown_ms") val cooldownMs: Long,
    val paused: Boolean,
    /** Its threshold was crossed and has not cleared. */
    val firing: Boolean,
    @SerialName("last_delivery") val lastDelivery: AlertDelivery? = null,
    /** Signs its webhooks. Only the reply that made it has it. */
    val secret: String? = null,
)

@Serializable
public data class AlertThreshold(
    val measure: AlertMeasure,
    /** It is crossed when the measure is greater. An error rate goes from 0 to 1. */
    val above: Double,
    /** How far back to look. */
    @SerialName("window_ms") val windowMs: Long,
    /** With fewer traces or runs in the window, it is not crossed. */
    @SerialName("min_count") val minCount: Long? = null,
)

@Serializable
public data class ApiKey(
    val id: String,
    val name: String? = null,
    /** Null for a key to every project. */
    val project: String? = null,
    val roles: List<KeyRole>,
    @SerialName("created_at") val createdAt: Instant,
    @SerialName("revoked_at") val revokedAt: Instant? = null,
)

/** Signals from one resource. */
@Serializable
public data class Batch(
    val resource: Resource? = null,
    val spans: List<SpanRecord>? = null,
    val logs: List<Log>? = null,
    val metrics: List<Metric>? = null,
    val scores: List<Score>? = null,
    val feedback: List<Feedback>? = null,
)

@Serializable
public data class Bucket(
    @SerialName("trace_count") val traceCount: Long,
    /** Failed traces. */
    @SerialName("error_count") val errorCount: Long,
    /** From 0 to 1. */
    @SerialName("error_rate") val errorRate: Double,
    @SerialName("span_count") val spanCount: Long,
    @SerialName("input_tokens") val inputTokens: Long,
    @SerialName("output_tokens") val outputTokens: Long,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    /** Always `USD`. */
    val currency: String,
    @SerialName("unpriced_count") val unpricedCount: Long,
    /** Of the traces that have ended. */
    @SerialName("latency_ms") val latencyMs: Percentiles,
    /** Of the spans that report it. */
    @SerialName("time_to_first_token_ms") val timeToFirstTokenMs: Percentiles,
    /** By scorer, scaled from 0 to 1. This and the next two go by their own time, and are there when asked for. */
    val scores: List<Measure>? = null,
    /** By kind. Thumbs up count as 1 and thumbs down as 0. */
    val feedback: List<Measure>? = null,
    /** By name. A cumulative point counts with what it added. */
    val metrics: List<Measure>? = null,
    /** Traces to open, in a timeseries. */
    val examples: List<Example>? = null,
    /** When the bucket starts: a multiple of its length since 1970. */
    val time: Instant,
    /** Of the costliest groups of the whole series, those that have anything in this bucket. */
    val groups: List<Group>,
)

/** What a run may spend, with its children. Past it, the run is paused. */
@Serializable
public data class Budget(
    @SerialName("max_cost") val maxCost: Double? = null,
    /** In and out together. */
    @SerialName("max_tokens") val maxTokens: Long? = null,
)

@Serializable
public data class Bulk(
    val action: BulkAction,
    /** As on the list of runs. The empty string matches all. */
    val q: String,
    val from: String? = null,
    val to: String? = null,
    /** Only counts. */
    @SerialName("dry_run") val dryRun: Boolean? = null,
    /** For `resume`. */
    val budget: Budget? = null,
)

@Serializable
public data class BulkReply(
    /** The runs that match, and that the action is for. */
    val count: Long,
    /** Those of them that it was done to. 0 in a dry run. */
    val changed: Long,
    /** Why it was not done, for the first 20 of the rest. */
    val refusals: List<String>,
)

@Serializable
public data class Checkpoint(
    /** A known name's value is replaced. */
    val name: String,
    val value: JsonElement? = null,
)

/** Two selections side by side. Every change is from `a` to `b`. */
@Serializable
public data class Comparison(
    val a: Side,
    val b: Side,
    @SerialName("cost_change") val costChange: Double,
    /** Null when a side has no traces. */
    @SerialName("cost_per_trace_change") val costPerTraceChange: Double? = null,
    /** Each list has the largest changes first. */
    val models: List<Driver>,
    /** A tool's cost is that of the traces that call it, so tools overlap. */
    val tools: List<Driver>,
    val users: List<Driver>,
)

@Serializable
public data class Complete(
    /** The last one seen. */
    val model: String? = null,
    val provider: String? = null,
    /** The lease's total so far. Without `calls`, it is priced as one call. */
    val usage: Usage? = null,
    /** Every model call of the lease so far. Each is priced alone. */
    val calls: List<ModelCall>? = null,
    val output: JsonElement? = null,
    /** A poll that does not wait. */
    val next: Poll? = null,
)

@Serializable
public data class Cost(
    val total: Double,
    /** They add up to `total`. A reported cost has none. */
    val lines: List<CostLine>,
    @SerialName("price_source") val priceSource: PriceSource,
    /** The sender's input count left out the cached tokens, and they were added. */
    @SerialName("usage_repaired") val usageRepaired: Boolean,
)

@Serializable
public data class CostLine(
    val kind: TokenKind,
    val tokens: Long,
    @SerialName("rate_per_million") val ratePerMillion: Double,
    val amount: Double,
)

@Serializable
public data class CreatedApiKey(
    val key: ApiKey,
    /** What goes in `Authorization: Bearer`. It cannot be read again. */
    val secret: String,
)

/** What one model, tool or user cost on each side. */
@Serializable
public data class Driver(
    val key: String? = null,
    @SerialName("a_cost") val aCost: Double,
    @SerialName("b_cost") val bCost: Double,
    @SerialName("a_trace_count") val aTraceCount: Long,
    @SerialName("b_trace_count") val bTraceCount: Long,
    @SerialName("cost_change") val costChange: Double,
    /** Its share of the change in cost per trace, which differences in traffic do not sway. */
    @SerialName("cost_per_trace_change") val costPerTraceChange: Double? = null,
)

@Serializable
public data class Durable(
    /** Of two records for the span, the higher stands: a lease may report late, and a retry opens a run again. */
    val revision: Long,
    /** What an attempt's lease reported. The span's usage and cost are their sums, and always count. */
    val calls: List<ModelCall>? = null,
)

/** The agent, workflow or tool that a span belongs to. */
@Serializable
public data class Entity(
    val kind: EntityKind? = null,
    val id: String? = null,
    val name: String? = null,
)

/** How much an erasure removed. */
@Serializable
public data class Erased(
    val traces: Long,
    val spans: Long,
    val logs: Long,
    val metrics: Long,
    val scores: Long,
    val feedback: Long,
    /** With child runs. */
    val runs: Long,
)

@Serializable
public data class ErrorBody(
    val error: ErrorDetail,
)

@Serializable
public data class ErrorDetail(
    /** For programs, such as `not_found` or `invalid_argument`. */
    val code: String,
    /** For people: the field, what was expected and what came. */
    val message: String,
    /** Where the mistake in a filter is. */
    val place: Place? = null,
)

/** Failed spans whose errors are the same but for ids and numbers. */
@Serializable
public data class ErrorGroup(
    val kind: String? = null,
    /** With ids and numbers masked. */
    val message: String,
    /** The latest message, as it was. */
    @SerialName("example_message") val exampleMessage: String,
    /** The name of the latest span. */
    @SerialName("span_name") val spanName: String,
    /** Failed spans. */
    val count: Long,
    @SerialName("trace_count") val traceCount: Long,
    @SerialName("user_count") val userCount: Long,
    /** Up to five of the users, most often hit first. */
    @SerialName("user_ids") val userIds: List<String>,
    @SerialName("first_time") val firstTime: Instant,
    @SerialName("last_time") val lastTime: Instant,
    /** Up to five, latest first. */
    @SerialName("example_trace_ids") val exampleTraceIds: List<String>,
)

@Serializable
public data class SpanEvent(
    val name: String,
    val time: Instant? = null,
    val attributes: JsonElement? = null,
)

@Serializable
public data class EventReply(
    val woke: List<String>,
)

@Serializable
public data class Example(
    @SerialName("trace_id") val traceId: String,
    val reason: ExampleReason,
)

@Serializable
public data class Facet(
    val value: String,
    /** The traces that have the value; for scores and feedback, the records. */
    val count: Long,
)

@Serializable
public data class Fail(
    /** The last one seen. */
    val model: String? = null,
    val provider: String? = null,
    /** The lease's total so far. Without `calls`, it is priced as one call. */
    val usage: Usage? = null,
    /** Every model call of the lease so far. Each is priced alone. */
    val calls: List<ModelCall>? = null,
    val error: StepError,
    /** In place of the backoff. */
    @SerialName("retry_after_ms") val retryAfterMs: Long? = null,
    /** A poll that does not wait. */
    val next: Poll? = null,
)

/** What a person thought of a trace or span. */
@Serializable
public data class Feedback(
    /** Feedback with a known id replaces the earlier one. The daemon makes one up if it is absent. */
    val id: String? = null,
    /** The time of arrival, unless set. */
    val time: Instant? = null,
    @SerialName("trace_id") val traceId: String,
    @SerialName("span_id") val spanId: String? = null,
    val kind: FeedbackKind,
    /** `up` or `down` for `thumbs`, a number for `rating`, and any JSON for the other two. */
    val value: JsonElement,
    val comment: String? = null,
    @SerialName("author_id") val authorId: String? = null,
    @SerialName("author_type") val authorType: String? = null,
    val metadata: JsonElement? = null,
)

@Serializable
public data class Fork(
    /** A step's id, or an instance's path. Without it, nothing is reused. */
    @SerialName("from_step") val fromStep: String? = null,
    /** Without it, the same. */
    val input: JsonElement? = null,
    /** `latest` for the one that a new run would take. Without it, the same. */
    val version: String? = null,
    /** Each limit that is set replaces that of the run which is forked. */
    val budget: Budget? = null,
)

/** The totals for one value of a dimension. For a span's dimension, its traces are those with such a span. */
@Serializable
public data class Group(
    @SerialName("trace_count") val traceCount: Long,
    /** Failed traces. */
    @SerialName("error_count") val errorCount: Long,
    /** From 0 to 1. */
    @SerialName("error_rate") val errorRate: Double,
    @SerialName("span_count") val spanCount: Long,
    @SerialName("input_tokens") val inputTokens: Long,
    @SerialName("output_tokens") val outputTokens: Long,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    /** Always `USD`. */
    val currency: String,
    @SerialName("unpriced_count") val unpricedCount: Long,
    /** Of the traces that have ended. */
    @SerialName("latency_ms") val latencyMs: Percentiles,
    /** Of the spans that report it. */
    @SerialName("time_to_first_token_ms") val timeToFirstTokenMs: Percentiles,
    /** By scorer, scaled from 0 to 1. This and the next two go by their own time, and are there when asked for. */
    val scores: List<Measure>? = null,
    /** By kind. Thumbs up count as 1 and thumbs down as 0. */
    val feedback: List<Measure>? = null,
    /** By name. A cumulative point counts with what it added. */
    val metrics: List<Measure>? = null,
    /** Traces to open, in a timeseries. */
    val examples: List<Example>? = null,
    /** Null for what has no value. */
    val key: String? = null,
)

@Serializable
public data class Heartbeat(
    /** The last one seen. */
    val model: String? = null,
    val provider: String? = null,
    /** The lease's total so far. Without `calls`, it is priced as one call. */
    val usage: Usage? = null,
    /** Every model call of the lease so far. Each is priced alone. */
    val calls: List<ModelCall>? = null,
)

@Serializable
public data class HeartbeatReply(
    /** When set, the term was not renewed, and the body should stop. */
    val stop: Stop? = null,
)

@Serializable
public data class History(
    /** Oldest first. Pass the last `seq` as `after` for more. */
    val items: List<HistoryEntry>,
    /** The run has finished, and nothing follows these items. */
    val finished: Boolean,
)

@Serializable
public data class HistoryEntry(
    /** From 1, without a gap. */
    val seq: Long,
    val time: Instant,
    val type: HistoryType,
    @SerialName("step_id") val stepId: String? = null,
    val path: String? = null,
    val attempt: Long? = null,
    @SerialName("worker_id") val workerId: String? = null,
    val error: StepError? = null,
    val event: String? = null,
    val key: String? = null,
    /** When a sleep, a wait or a backoff ends. */
    val until: Instant? = null,
    @SerialName("child_run_id") val childRunId: String? = null,
    @SerialName("fork_run_id") val forkRunId: String? = null,
    /** A checkpoint's. */
    val name: String? = null,
    val reason: String? = null,
    /** The key behind it: its id, after its name if it has one. */
    val by: String? = null,
)

@Serializable
public data class Identity(
    /** Null when the daemon asks for no key. */
    val key: ApiKey? = null,
)

@Serializable
public data class IngestReply(
    /** Records that are now on disk and readable. */
    val accepted: Long,
    val rejected: List<Rejection>,
    /** The idempotency key was seen before, so nothing was stored. */
    val duplicate: Boolean,
)

@Serializable
public data class InputDetails(
    @SerialName("cache_read") val cacheRead: Long? = null,
    /** All tokens written to the cache, `cache_write_1h` among them. */
    @SerialName("cache_write") val cacheWrite: Long? = null,
    @SerialName("cache_write_1h") val cacheWrite1h: Long? = null,
    val audio: Long? = null,
    val image: Long? = null,
)

@Serializable
public data class Lease(
    @SerialName("lease_id") val leaseId: String,
    @SerialName("run_id") val runId: String,
    val workflow: String,
    val version: String,
    @SerialName("step_id") val stepId: String,
    val path: String,
    /** From 1. */
    val attempt: Long,
    val effect: Effect,
    val input: JsonElement? = null,
    /** The outputs of the earlier steps that this one sees, by id. Inside a map, only those of its own item. */
    val prior: Map<String, JsonElement>,
    /** What earlier attempts saved, by name. */
    val checkpoints: Map<String, JsonElement>,
    /** The same for every attempt of one step instance. */
    @SerialName("idempotency_key") val idempotencyKey: String,
    /** The attempt's span, as the parent of the body's own. */
    val traceparent: String,
    @SerialName("lease_ms") val leaseMs: Long,
    @SerialName("timeout_ms") val timeoutMs: Long? = null,
)

@Serializable
public data class Leases(
    val leases: List<Lease>,
    /** Set when the call's value was over a limit, which failed the step. */
    @SerialName("step_error") val stepError: StepError? = null,
)

@Serializable
public data class Link(
    @SerialName("trace_id") val traceId: String,
    @SerialName("span_id") val spanId: String? = null,
    val attributes: JsonElement? = null,
)

@Serializable
public data class Log(
    val time: Instant,
    val level: LogLevel,
    val message: String,
    /** An object. */
    val attributes: JsonElement? = null,
    @SerialName("trace_id") val traceId: String? = null,
    @SerialName("span_id") val spanId: String? = null,
    /** A list of messages sent to a model. A span without an input of its own shows those of its logs, in order. */
    @SerialName("input_messages") val inputMessages: JsonElement? = null,
    /** As `input_messages`, for the span's output. */
    @SerialName("output_messages") val outputMessages: JsonElement? = null,
    val resource: Resource? = null,
)

/** The values of one scorer, kind of feedback or metric. The numbers are null for comments and corrections. */
@Serializable
public data class Measure(
    val name: String,
    val count: Long,
    val sum: Double? = null,
    val mean: Double? = null,
    val min: Double? = null,
    val max: Double? = null,
)

@Serializable
public data class Metric(
    val time: Instant,
    val name: String,
    /** For a histogram point with a `count`, the sum of its observations. */
    val value: Double,
    val kind: MetricKind,
    val unit: String? = null,
    /** An object. */
    val attributes: JsonElement? = null,
    @SerialName("trace_id") val traceId: String? = null,
    @SerialName("span_id") val spanId: String? = null,
    /** How many observations a histogram point sums up. Absent means one. */
    val count: Long? = null,
    /** Makes `value` and `count` running totals since this time. Charts show what each point added. */
    @SerialName("cumulative_since") val cumulativeSince: Instant? = null,
    val resource: Resource? = null,
)

/** One model call that a step's body made. */
@Serializable
public data class ModelCall(
    val model: String? = null,
    val provider: String? = null,
    val usage: Usage,
)

@Serializable
public data class ModelParameters(
    val temperature: Double? = null,
    @SerialName("top_p") val topP: Double? = null,
    @SerialName("top_k") val topK: Long? = null,
    @SerialName("max_tokens") val maxTokens: Long? = null,
    val seed: Long? = null,
    @SerialName("stop_sequences") val stopSequences: List<String>? = null,
    @SerialName("has_response_format") val hasResponseFormat: Boolean? = null,
)

/** The rates in force for a model, for a call in its lowest context tier. */
@Serializable
public data class ModelPrice(
    val model: String,
    /** Whose price it is, for a built-in one. */
    val provider: String? = null,
    @SerialName("price_source") val priceSource: PriceSource,
    @SerialName("input_per_million") val inputPerMillion: Double,
    @SerialName("output_per_million") val outputPerMillion: Double,
    @SerialName("cache_read_per_million") val cacheReadPerMillion: Double,
    @SerialName("cache_write_per_million") val cacheWritePerMillion: Double,
)

@Serializable
public data class NewAlertRule(
    val source: AlertSource,
    /** A filter, as on the list of traces or of runs. Without it, all match. */
    val q: String? = null,
    /** Without it, the rule fires for each trace or run that comes to match. */
    val threshold: AlertThreshold? = null,
    /** Where to post. A new rule needs it, and one that is replaced keeps its own without it. */
    val url: String? = null,
    /** Without it, `standard`, or what a rule that is replaced had. */
    val format: AlertFormat? = null,
    /** The least time between two webhooks, a minute unless set. What matches meanwhile goes into the next. */
    @SerialName("cooldown_ms") val cooldownMs: Long? = null,
    /** Without it, a rule that is replaced stays as it was. */
    val paused: Boolean? = null,
    /** Makes a new signing secret in place of the old. */
    @SerialName("rotate_secret") val rotateSecret: Boolean? = null,
)

@Serializable
public data class NewApiKey(
    /** What it is for. A run's history shows it. */
    val name: String? = null,
    val roles: List<KeyRole>,
    /** Only a key to every project can make another. */
    @SerialName("all_projects") val allProjects: Boolean? = null,
)

/** A project's own price for a model, in USD per million tokens. */
@Serializable
public data class NewPrice(
    /** At least one of the input and output rates is needed. The other is then 0. */
    @SerialName("input_per_million") val inputPerMillion: Double? = null,
    @SerialName("output_per_million") val outputPerMillion: Double? = null,
    /** The input rate, unless set. */
    @SerialName("cache_read_per_million") val cacheReadPerMillion: Double? = null,
    /** The input rate, unless set. */
    @SerialName("cache_write_per_million") val cacheWritePerMillion: Double? = null,
    /** A time or a date. Absent, the price holds for all time. A price with the same start is replaced. */
    @SerialName("effective_from") val effectiveFrom: String? = null,
)

@Serializable
public data class NewSchedule(
    val workflow: String,
    val input: JsonElement? = null,
    /** Five fields, or six with seconds first, or a name such as `@daily`. */
    val cron: String,
    /** An IANA name. UTC unless set. */
    val timezone: String? = null,
    val overlap: Overlap? = null,
    @SerialName("catch_up") val catchUp: CatchUp? = null,
    /** Without it, a schedule that is replaced stays as it was. */
    val paused: Boolean? = null,
    /** The rest is for each run, as when one is started. */
    val version: String? = null,
    val priority: Long? = null,
    val budget: Budget? = null,
    val tags: List<String>? = null,
)

@Serializable
public data class OutputDetails(
    val reasoning: Long? = null,
    val audio: Long? = null,
    val image: Long? = null,
)

/** Each is within 1% of the true value, and null when there is nothing to measure. */
@Serializable
public data class Percentiles(
    val p50: Double? = null,
    val p95: Double? = null,
    val p99: Double? = null,
)

/** A stretch of a text, in characters from 0. It includes `start` and not `end`. */
@Serializable
public data class Place(
    val start: Long,
    val end: Long,
)

@Serializable
public data class Poll(
    @SerialName("worker_id") val workerId: String,
    val workflows: List<Served>,
    /** How many leases to take: 1 unless set, and at most 1,000. */
    val max: Long? = null,
    /** How long to wait for the first: not at all unless set, and at most five minutes. */
    @SerialName("wait_ms") val waitMs: Long? = null,
    /** For the spans of these attempts. Without it, the run's. */
    val resource: Resource? = null,
    /** False keeps the inputs and outputs of these runs out of their spans and of search. */
    @SerialName("capture_payloads") val capturePayloads: Boolean? = null,
)

/** A price that a project has set. */
@Serializable
public data class Price(
    val model: String,
    @SerialName("input_per_million") val inputPerMillion: Double,
    @SerialName("output_per_million") val outputPerMillion: Double,
    @SerialName("cache_read_per_million") val cacheReadPerMillion: Double? = null,
    @SerialName("cache_write_per_million") val cacheWritePerMillion: Double? = null,
    @SerialName("effective_from") val effectiveFrom: Instant? = null,
)

@Serializable
public data class Project(
    val name: String,
    @SerialName("created_at") val createdAt: Instant,
)

@Serializable
public data class PublishEvent(
    val name: String,
    /** A string or a number. `41` and `"41"` are the same key. */
    val key: JsonElement? = null,
    val payload: JsonElement? = null,
)

@Serializable
public data class Registered(
    val name: String,
    val version: String,
)

/** One record that was refused. The rest of its batch is stored. */
@Serializable
public data class Rejection(
    val signal: Signal,
    /** The record's place in its list, from 0. */
    val index: Long,
    val message: String,
)

@Serializable
public data class Release(
    /** The last one seen. */
    val model: String? = null,
    val provider: String? = null,
    /** The lease's total so far. Without `calls`, it is priced as one call. */
    val usage: Usage? = null,
    /** Every model call of the lease so far. Each is priced alone. */
    val calls: List<ModelCall>? = null,
    /** False says that the body never began, so that an `at_most_once` step is offered again. */
    val started: Boolean? = null,
)

@Serializable
public data class RepriceReply(
    /** Spans whose cost changed. */
    @SerialName("spans_changed") val spansChanged: Long,
    @SerialName("traces_changed") val tracesChanged: Long,
)

/** Which spans to price again, by their start. Both ends take what `from` and `to` take in a query. */
@Serializable
public data class RepriceRequest(
    val from: String? = null,
    val to: String? = null,
)

@Serializable
public data class Resolve(
    val action: ResolveAction,
    /** For `complete`. */
    val output: JsonElement? = null,
)

/** The program that sent a signal. */
@Serializable
public data class Resource(
    @SerialName("service_name") val serviceName: String? = null,
    @SerialName("service_version") val serviceVersion: String? = null,
    val environment: String? = null,
    /** An object: the rest of an OpenTelemetry resource. */
    val attributes: JsonElement? = null,
)

@Serializable
public data class Resume(
    /** Each limit that is set replaces the run's. It is for all that the run spends, not for what is left. */
    val budget: Budget? = null,
)

/** How long a project keeps its data. What has no limit is kept for ever. */
@Serializable
public data class Retention(
    /** From the end of a trace, or the time of a log or metric that is in none. */
    @SerialName("telemetry_ms") val telemetryMs: Long? = null,
    /** From when a run finished. */
    @SerialName("runs_ms") val runsMs: Long? = null,
)

/** In a list, a run comes without `input`, `output` and `steps`. */
@Serializable
public data class Run(
    @SerialName("run_id") val runId: String,
    val workflow: String,
    val version: String,
    val status: RunStatus,
    /** Why the run is not going on: a code, then for most a colon and a sentence. */
    @SerialName("status_reason") val statusReason: String? = null,
    val input: JsonElement? = null,
    val output: JsonElement? = null,
    val error: StepError? = null,
    /** A child run shares its parent's. */
    @SerialName("trace_id") val traceId: String,
    @SerialName("parent_run_id") val parentRunId: String? = null,
    /** The run that this is a fork of. */
    @SerialName("forked_from") val forkedFrom: String? = null,
    /** Its latest hundred forks. */
    val forks: List<String>,
    @SerialName("schedule_id") val scheduleId: String? = null,
    /** The schedule's tick. */
    @SerialName("scheduled_for") val scheduledFor: Instant? = null,
    val priority: Long,
    val budget: Budget? = null,
    @SerialName("session_id") val sessionId: String? = null,
    @SerialName("user_id") val userId: String? = null,
    val tags: List<String>,
    /** With that of its child runs, as is the cost. */
    val usage: Usage,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    @SerialName("unpriced_count") val unpricedCount: Long,
    @SerialName("created_at") val createdAt: Instant,
    @SerialName("finished_at") val finishedAt: Instant? = null,
    /** In the order of the definition. */
    val steps: List<RunStep>? = null,
)

/** Two runs side by side. They come without their steps. */
@Serializable
public data class RunComparison(
    val a: Run,
    val b: Run,
    val steps: List<StepComparison>,
)

/** One instance of a step. */
@Serializable
public data class RunStep(
    @SerialName("step_id") val stepId: String,
    /** Its id, with the indexes of the maps and loops around it. */
    val path: String,
    val type: StepType,
    /** How many blocks are around it. */
    val depth: Long,
    val status: StepStatus,
    /** What it waits for. */
    val waiting: Waiting? = null,
    val attempts: Long,
    /** Only when the step is read alone. */
    val input: JsonElement? = null,
    val output: JsonElement? = null,
    /** The outputs before it came to 32 MiB. Read the step alone for its own. */
    @SerialName("output_omitted") val outputOmitted: Boolean? = null,
    /** Of the latest attempt. */
    val error: StepError? = null,
    /** The last one seen. */
    val model: String? = null,
    /** Of all its attempts. */
    val usage: Usage,
    @SerialName("total_cost") val totalCost: Double? = null,
    @SerialName("unpriced_count") val unpricedCount: Long,
    @SerialName("started_at") val startedAt: Instant? = null,
    @SerialName("finished_at") val finishedAt: Instant? = null,
    @SerialName("duration_ns") val durationNs: Long? = null,
    /** A fork took it over, at no cost. */
    val reused: Boolean? = null,
    /** Its compensation has undone it. */
    val compensated: Boolean? = null,
    /** For a compensation, the path of the step that it undoes. */
    val compensates: String? = null,
    @SerialName("child_run_id") val childRunId: String? = null,
)

@Serializable
public data class Schedule(
    val id: String,
    val workflow: String,
    val input: JsonElement? = null,
    val cron: String,
    val timezone: String,
    val overlap: Overlap,
    @SerialName("catch_up") val catchUp: CatchUp,
    val paused: Boolean,
    val version: String? = null,
    val priority: Long? = null,
    val budget: Budget? = null,
    val tags: List<String>,
    /** The next five. None while it is paused. */
    @SerialName("next_fire_times") val nextFireTimes: List<Instant>,
    /** The tick that last started a run. */
    @SerialName("last_fire_time") val lastFireTime: Instant? = null,
    @SerialName("last_run_id") val lastRunId: String? = null,
)

/** An evaluator's measure of a trace or span, on a known scale. */
@Serializable
public data class Score(
    /** A score with a known id replaces the earlier one. The daemon makes one up if it is absent. */
    val id: String? = null,
    /** The time of arrival, unless set. */
    val time: Instant? = null,
    @SerialName("trace_id") val traceId: String,
    @SerialName("span_id") val spanId: String? = null,
    @SerialName("scorer_id") val scorerId: String,
    val value: Double,
    val min: Double,
    val max: Double,
    val reason: String? = null,
    val version: String? = null,
    val metadata: JsonElement? = null,
)

/** What a worker has bodies for. */
@Serializable
public data class Served(
    val name: String,
    /** New runs take the newest version that a live worker names. Leases match whatever the version. */
    val version: String? = null,
    /** Step ids. Without it, all. */
    val steps: List<String>? = null,
)

@Serializable
public data class SessionDetail(
    /** The totals of the whole session, whatever the page. */
    val session: Activity,
    /** Oldest first. */
    val traces: List<Trace>,
    /** The same traces as a conversation. */
    val turns: List<Turn>,
    @SerialName("next_cursor") val nextCursor: String? = null,
)

@Serializable
public data class Side(
    @SerialName("trace_count") val traceCount: Long,
    /** Failed traces. */
    @SerialName("error_count") val errorCount: Long,
    /** From 0 to 1. */
    @SerialName("error_rate") val errorRate: Double,
    @SerialName("span_count") val spanCount: Long,
    @SerialName("input_tokens") val inputTokens: Long,
    @SerialName("output_tokens") val outputTokens: Long,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    /** Always `USD`. */
    val currency: String,
    @SerialName("unpriced_count") val unpricedCount: Long,
    /** Of the traces that have ended. */
    @SerialName("latency_ms") val latencyMs: Percentiles,
    /** Of the spans that report it. */
    @SerialName("time_to_first_token_ms") val timeToFirstTokenMs: Percentiles,
    /** By scorer, scaled from 0 to 1. This and the next two go by their own time, and are there when asked for. */
    val scores: List<Measure>? = null,
    /** By kind. Thumbs up count as 1 and thumbs down as 0. */
    val feedback: List<Measure>? = null,
    /** By name. A cumulative point counts with what it added. */
    val metrics: List<Measure>? = null,
    /** Traces to open, in a timeseries. */
    val examples: List<Example>? = null,
    @SerialName("cost_per_trace") val costPerTrace: Double? = null,
)

/** One timed step of an agent's work. It may be sent when it starts and again when it ends. */
@Serializable
public data class SpanRecord(
    @SerialName("trace_id") val traceId: String,
    @SerialName("span_id") val spanId: String,
    @SerialName("parent_span_id") val parentSpanId: String? = null,
    /** For correlation only: it never shapes the tree. */
    @SerialName("external_parent_span_id") val externalParentSpanId: String? = null,
    val name: String,
    /** An unknown kind is stored as `generic`, with its name in the attribute `mcpd.kind`. */
    val kind: SpanKind? = null,
    /** `running` without `end_time`; with one, `ok` unless set. */
    val status: Status? = null,
    @SerialName("start_time") val startTime: Instant,
    @SerialName("end_time") val endTime: Instant? = null,
    val input: JsonElement? = null,
    val output: JsonElement? = null,
    /** An object. */
    val metadata: JsonElement? = null,
    /** An object. */
    val attributes: JsonElement? = null,
    val tags: List<String>? = null,
    @SerialName("session_id") val sessionId: String? = null,
    @SerialName("thread_id") val threadId: String? = null,
    @SerialName("user_id") val userId: String? = null,
    val entity: Entity? = null,
    /** The model that served the call, else the one asked for. */
    val model: String? = null,
    val provider: String? = null,
    @SerialName("response_id") val responseId: String? = null,
    /** The sender's own figure, used when the model has no price. */
    @SerialName("reported_cost") val reportedCost: Double? = null,
    @SerialName("model_parameters") val modelParameters: ModelParameters? = null,
    val usage: Usage? = null,
    @SerialName("time_to_first_token_ms") val timeToFirstTokenMs: Double? = null,
    val error: SpanError? = null,
    val events: List<SpanEvent>? = null,
    val links: List<Link>? = null,
    @SerialName("run_id") val runId: String? = null,
    @SerialName("step_id") val stepId: String? = null,
    /** Set on the spans that the daemon writes for a run. */
    val durable: Durable? = null,
    /** What sent the span. Without it, the batch's resource. */
    val resource: Resource? = null,
    @SerialName("duration_ns") val durationNs: Long? = null,
    /** Null when the span has no usage, no price, or is not counted. */
    val cost: Cost? = null,
    /** False when the span's usage is a repeat of another span's. */
    val counted: Boolean? = null,
    /** Why `counted` is false. */
    @SerialName("not_counted_reason") val notCountedReason: Repeat? = null,
)

@Serializable
public data class SpanError(
    val message: String,
    val kind: String? = null,
    val domain: String? = null,
    val retryable: Boolean? = null,
    val stack: String? = null,
)

@Serializable
public data class StartRun(
    val workflow: String,
    val input: JsonElement? = null,
    /** Without it, the newest version that a live worker polls with, else the one registered last. */
    val version: String? = null,
    @SerialName("session_id") val sessionId: String? = null,
    @SerialName("user_id") val userId: String? = null,
    val tags: List<String>? = null,
    /** The run's trace links to this span. A malformed one is ignored. */
    val traceparent: String? = null,
    /** A higher one is leased first. 0 unless set. */
    val priority: Long? = null,
    /** Each limit that is set replaces the definition's. */
    val budget: Budget? = null,
    /** For the run's spans. */
    val resource: Resource? = null,
    /** False keeps the run's inputs and outputs out of its spans and of search. */
    @SerialName("capture_payloads") val capturePayloads: Boolean? = null,
)

@Serializable
public data class StepComparison(
    val path: String,
    /** Null if that run has no such step. */
    val a: RunStep? = null,
    val b: RunStep? = null,
    /** Both have the same status and the same JSON. */
    @SerialName("same_output") val sameOutput: Boolean,
)

@Serializable
public data class StepError(
    val message: String,
    val `class`: ErrorClass? = null,
    /** The exception's type. */
    val kind: String? = null,
    val stack: String? = null,
    /** On a run's error, the step that failed. */
    @SerialName("step_id") val stepId: String? = null,
    val path: String? = null,
)

@Serializable
public data class Summary(
    @SerialName("trace_count") val traceCount: Long,
    /** Failed traces. */
    @SerialName("error_count") val errorCount: Long,
    /** From 0 to 1. */
    @SerialName("error_rate") val errorRate: Double,
    @SerialName("span_count") val spanCount: Long,
    @SerialName("input_tokens") val inputTokens: Long,
    @SerialName("output_tokens") val outputTokens: Long,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    /** Always `USD`. */
    val currency: String,
    @SerialName("unpriced_count") val unpricedCount: Long,
    /** Of the traces that have ended. */
    @SerialName("latency_ms") val latencyMs: Percentiles,
    /** Of the spans that report it. */
    @SerialName("time_to_first_token_ms") val timeToFirstTokenMs: Percentiles,
    /** By scorer, scaled from 0 to 1. This and the next two go by their own time, and are there when asked for. */
    val scores: List<Measure>? = null,
    /** By kind. Thumbs up count as 1 and thumbs down as 0. */
    val feedback: List<Measure>? = null,
    /** By name. A cumulative point counts with what it added. */
    val metrics: List<Measure>? = null,
    /** Traces to open, in a timeseries. */
    val examples: List<Example>? = null,
    /** Costliest first. Empty without `group_by`. */
    val groups: List<Group>,
    /** How many groups there are, those past `limit` included. */
    @SerialName("group_count") val groupCount: Long,
)

@Serializable
public data class Timeseries(
    @SerialName("bucket_ms") val bucketMs: Long,
    /** Oldest first, with none left out. */
    val buckets: List<Bucket>,
)

/** Trace counts and latency go by the trace's start; span counts, tokens and cost by the span's. */
@Serializable
public data class Totals(
    @SerialName("trace_count") val traceCount: Long,
    /** Failed traces. */
    @SerialName("error_count") val errorCount: Long,
    /** From 0 to 1. */
    @SerialName("error_rate") val errorRate: Double,
    @SerialName("span_count") val spanCount: Long,
    @SerialName("input_tokens") val inputTokens: Long,
    @SerialName("output_tokens") val outputTokens: Long,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    /** Always `USD`. */
    val currency: String,
    @SerialName("unpriced_count") val unpricedCount: Long,
    /** Of the traces that have ended. */
    @SerialName("latency_ms") val latencyMs: Percentiles,
    /** Of the spans that report it. */
    @SerialName("time_to_first_token_ms") val timeToFirstTokenMs: Percentiles,
    /** By scorer, scaled from 0 to 1. This and the next two go by their own time, and are there when asked for. */
    val scores: List<Measure>? = null,
    /** By kind. Thumbs up count as 1 and thumbs down as 0. */
    val feedback: List<Measure>? = null,
    /** By name. A cumulative point counts with what it added. */
    val metrics: List<Measure>? = null,
    /** Traces to open, in a timeseries. */
    val examples: List<Example>? = null,
)

/**
 * Name, kind, status, service and previews are the root's. Until the root comes, they are those of the earliest
 * span whose parent has not come.
 */
@Serializable
public data class Trace(
    @SerialName("trace_id") val traceId: String,
    val name: String,
    val kind: SpanKind,
    val status: Status,
    /** Still running, but nothing has come for a long time. */
    val stale: Boolean,
    @SerialName("start_time") val startTime: Instant,
    /** The latest end of any span. Null while the trace is running. */
    @SerialName("end_time") val endTime: Instant? = null,
    @SerialName("duration_ns") val durationNs: Long? = null,
    @SerialName("span_count") val spanCount: Long,
    /** Failed spans. */
    @SerialName("error_count") val errorCount: Long,
    @SerialName("input_tokens") val inputTokens: Long,
    @SerialName("output_tokens") val outputTokens: Long,
    /** The sum of the priced calls. Null when there are only unpriced ones. */
    @SerialName("total_cost") val totalCost: Double? = null,
    @SerialName("unpriced_count") val unpricedCount: Long,
    val models: List<String>,
    @SerialName("session_id") val sessionId: String? = null,
    @SerialName("thread_id") val threadId: String? = null,
    @SerialName("user_id") val userId: String? = null,
    val tags: List<String>,
    @SerialName("service_name") val serviceName: String? = null,
    @SerialName("service_version") val serviceVersion: String? = null,
    val environment: String? = null,
    @SerialName("run_id") val runId: String? = null,
    @SerialName("input_preview") val inputPreview: String? = null,
    @SerialName("output_preview") val outputPreview: String? = null,
)

/** A trace with its spans in start order, and whichever other signals were asked for, oldest first. */
@Serializable
public data class TraceDetail(
    val trace: Trace,
    val scores: List<Score>? = null,
    val feedback: List<Feedback>? = null,
    val logs: List<Log>? = null,
    val metrics: List<Metric>? = null,
    val spans: List<SpanRecord>,
)

/** What the user said in a trace, and what the agent answered, each cut at 4,000 characters. */
@Serializable
public data class Turn(
    @SerialName("trace_id") val traceId: String,
    val input: String? = null,
    val output: String? = null,
)

/** The tokens of one model call. The totals include their details. */
@Serializable
public data class Usage(
    @SerialName("input_tokens") val inputTokens: Long? = null,
    @SerialName("output_tokens") val outputTokens: Long? = null,
    @SerialName("input_details") val inputDetails: InputDetails? = null,
    @SerialName("output_details") val outputDetails: OutputDetails? = null,
)

@Serializable
public data class Waiting(
    val reason: WaitReason,
    /** The same as a sentence. */
    val message: String,
    val event: String? = null,
    val key: String? = null,
    val until: Instant? = null,
    /** `{title, details}`, when a person is asked. */
    val ask: JsonElement? = null,
)

@Serializable
public data class WorkerInfo(
    @SerialName("worker_id") val workerId: String,
    val workflows: List<Served>? = null,
    /** It waits in a poll now. */
    val polling: Boolean,
    /** It is polling, or was heard from lately. */
    val live: Boolean,
    @SerialName("last_seen_at") val lastSeenAt: Instant,
)

/** In a list, a workflow comes without its `definition`. */
@Serializable
public data class WorkflowInfo(
    val name: String,
    /** Unless another was asked for, the one that a new run would take. */
    val version: String,
    /** Newest first. */
    val versions: List<WorkflowVersion>,
    /** With defaults filled in and keys sorted. */
    val definition: JsonElement? = null,
    /** The steps of `version` that no live worker serves. */
    @SerialName("unserved_steps") val unservedSteps: List<String>,
)

@Serializable
public data class WorkflowVersion(
    val version: String,
    @SerialName("created_at") val createdAt: Instant,
    /** When it was last registered. */
    @SerialName("registered_at") val registeredAt: Instant,
)
