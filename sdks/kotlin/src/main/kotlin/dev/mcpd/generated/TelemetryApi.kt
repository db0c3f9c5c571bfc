// Generated from docs/openapi.json by `python -m codegen`. Do not edit.
@file:Suppress("ktlint")

package dev.mcpd

import dev.mcpd.internal.Request
import dev.mcpd.internal.Transport
import dev.mcpd.internal.encode
import dev.mcpd.internal.segment
import kotlinx.coroutines.flow.Flow
import kotlin.time.Instant

/** The telemetry routes of [Mcpd]. Each throws [McpdException] when it fails. */
public sealed class TelemetryApi {
    internal abstract val transport: Transport

    /**
     * List alert rules
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listAlerts(limit: Long? = null, cursor: String? = null): Page<AlertRule> =
        transport.call(Request("GET", "alerts", query = mapOf("limit" to limit, "cursor" to cursor)))

    /** Read an alert rule */
    public suspend fun getAlert(alertId: String): AlertRule =
        transport.call(Request("GET", "alerts/${segment(alertId)}"))

    /**
     * Make or replace an alert rule
     * @param q A filter, as on the list of traces or of runs. Without it, all match.
     * @param threshold Without it, the rule fires for each trace or run that comes to match.
     * @param url Where to post. A new rule needs it, and one that is replaced keeps its own without it.
     * @param format Without it, `standard`, or what a rule that is replaced had.
     * @param cooldownMs The least time between two webhooks, a minute unless set. What matches meanwhile goes into
     * the next.
     * @param paused Without it, a rule that is replaced stays as it was.
     * @param rotateSecret Makes a new signing secret in place of the old.
     */
    public suspend fun setAlert(
        alertId: String,
        source: AlertSource,
        q: String? = null,
        threshold: AlertThreshold? = null,
        url: String? = null,
        format: AlertFormat? = null,
        cooldownMs: Long? = null,
        paused: Boolean? = null,
        rotateSecret: Boolean? = null,
    ): AlertRule =
        transport.call(
            Request(
                "PUT",
                "alerts/${segment(alertId)}",
                body = NewAlertRule(
                    source = source,
                    q = q,
                    threshold = threshold,
                    url = url,
                    format = format,
                    cooldownMs = cooldownMs,
                    paused = paused,
                    rotateSecret = rotateSecret,
                ).encode(),
            ),
        )

    /** Delete an alert rule */
    public suspend fun deleteAlert(alertId: String): Unit =
        transport.execute(Request("DELETE", "alerts/${segment(alertId)}"))

    /**
     * List an alert rule's deliveries
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listAlertDeliveries(
        alertId: String,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<AlertDelivery> =
        transport.call(
            Request(
                "GET",
                "alerts/${segment(alertId)}/deliveries",
                query = mapOf("limit" to limit, "cursor" to cursor),
            ),
        )

    /** Pause an alert rule */
    public suspend fun pauseAlert(alertId: String): AlertRule =
        transport.call(Request("POST", "alerts/${segment(alertId)}/pause"))

    /** Resume an alert rule from now on */
    public suspend fun resumeAlert(alertId: String): AlertRule =
        transport.call(Request("POST", "alerts/${segment(alertId)}/resume"))

    /** Send a test webhook It is tried once, and the reply waits for the outcome. */
    public suspend fun testAlert(alertId: String): AlertDelivery =
        transport.call(Request("POST", "alerts/${segment(alertId)}/test"))

    /**
     * Compare two selections
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param aQ The first side's filter, beside `q`.
     * @param rankBy Whether models, tools and users are ranked by their change in `cost` or in `cost_per_trace`.
     * @param limit How many models, tools and users to name.
     */
    public suspend fun analyticsCompare(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        aQ: String? = null,
        aFrom: Instant? = null,
        aTo: Instant? = null,
        bQ: String? = null,
        bFrom: Instant? = null,
        bTo: Instant? = null,
        rankBy: String? = null,
        limit: Long? = null,
    ): Comparison =
        transport.call(
            Request(
                "GET",
                "analytics/compare",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "a_q" to aQ,
                    "a_from" to aFrom,
                    "a_to" to aTo,
                    "b_q" to bQ,
                    "b_from" to bFrom,
                    "b_to" to bTo,
                    "rank_by" to rankBy,
                    "limit" to limit,
                ),
            ),
        )

    /**
     * Totals for a window of time `q` picks traces, and the totals cover all their spans in the window.
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param include Any of `scores`, `feedback` and `metrics`, with commas between them.
     * @param limit How many groups to return, costliest first.
     */
    public suspend fun analyticsSummary(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        groupBy: Dimension? = null,
        include: List<String>? = null,
        limit: Long? = null,
    ): Summary =
        transport.call(
            Request(
                "GET",
                "analytics/summary",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "group_by" to groupBy,
                    "include" to include,
                    "limit" to limit,
                ),
            ),
        )

    /**
     * Totals for each bucket of time
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param bucketMs The length of a bucket. Without it, a round length that gives at most 200.
     * @param include Any of `scores`, `feedback` and `metrics`, with commas between them. Empty for none.
     * @param limit How many groups to follow: the costliest of the whole window.
     */
    public suspend fun analyticsTimeseries(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        groupBy: Dimension? = null,
        bucketMs: Long? = null,
        include: List<String>? = null,
        limit: Long? = null,
    ): Timeseries =
        transport.call(
            Request(
                "GET",
                "analytics/timeseries",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "group_by" to groupBy,
                    "bucket_ms" to bucketMs,
                    "include" to include,
                    "limit" to limit,
                ),
            ),
        )

    /**
     * List failures, grouped by kind and message `q` picks traces, and the groups cover their failed spans in the
     * window.
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listErrors(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<ErrorGroup> =
        transport.call(
            Request(
                "GET",
                "errors",
                query = mapOf("q" to q, "from" to from, "to" to to, "limit" to limit, "cursor" to cursor),
            ),
        )

    /**
     * Export traces or spans Oldest first. A line of JSONL is a whole trace with all its signals, as they were
     * sent.
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param rows What a row of CSV is. `q` is read as on that list.
     */
    public fun export(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        format: String? = null,
        rows: String? = null,
    ): Flow<String> =
        transport.lines(
            Request(
                "GET",
                "export",
                query = mapOf("q" to q, "from" to from, "to" to to, "format" to format, "rows" to rows),
            ),
        )

    /**
     * List the values that a field has
     * @param field A field of the filter language, or `score`, `feedback` or `metric` for their names.
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param prefix Only values that start so, in any letter case.
     */
    public suspend fun listFacets(
        field: String,
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        prefix: String? = null,
        limit: Long? = null,
    ): Page<Facet> =
        transport.call(
            Request(
                "GET",
                "facets",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "field" to field,
                    "prefix" to prefix,
                    "limit" to limit,
                ),
            ),
        )

    /**
     * List feedback
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listFeedback(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<Feedback> =
        transport.call(
            Request(
                "GET",
                "feedback",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /** Read the key that is being used */
    public suspend fun getIdentity(): Identity =
        transport.call(Request("GET", "identity"))

    /**
     * Store signals 200 means that the accepted records are on disk, and that every later read sees them. A bad
     * record is rejected alone.
     * @param deduplicate Skips the logs and metric points that are already stored, as an import that is run again
     * needs.
     * @param idempotencyKey Makes a repeat harmless.
     */
    public suspend fun ingest(
        resource: Resource? = null,
        spans: List<SpanRecord>? = null,
        logs: List<Log>? = null,
        metrics: List<Metric>? = null,
        scores: List<Score>? = null,
        feedback: List<Feedback>? = null,
        deduplicate: Boolean? = null,
        idempotencyKey: String? = null,
    ): IngestReply =
        transport.call(
            Request(
                "POST",
                "ingest",
                body = Batch(
                    resource = resource,
                    spans = spans,
                    logs = logs,
                    metrics = metrics,
                    scores = scores,
                    feedback = feedback,
                ).encode(),
                query = mapOf("deduplicate" to deduplicate),
                idempotencyKey = idempotencyKey,
            ),
        )

    /** List the keys that the caller may manage, without their secrets */
    public suspend fun listKeys(): Page<ApiKey> =
        transport.call(Request("GET", "keys"))

    /**
     * Create a key
     * @param name What it is for. A run's history shows it.
     * @param allProjects Only a key to every project can make another.
     */
    public suspend fun createKey(
        roles: List<KeyRole>,
        name: String? = null,
        allProjects: Boolean? = null,
    ): CreatedApiKey =
        transport.call(
            Request(
                "POST",
                "keys",
                body = NewApiKey(name = name, roles = roles, allProjects = allProjects).encode(),
            ),
        )

    /** Revoke a key */
    public suspend fun revokeKey(keyId: String): ApiKey =
        transport.call(Request("DELETE", "keys/${segment(keyId)}"))

    /**
     * List logs
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listLogs(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<Log> =
        transport.call(
            Request(
                "GET",
                "logs",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /**
     * List metric points
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listMetrics(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<Metric> =
        transport.call(
            Request(
                "GET",
                "metrics",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /** List the project's own prices */
    public suspend fun listPrices(): Page<Price> =
        transport.call(Request("GET", "prices"))

    /** Apply the current prices to history */
    public suspend fun reprice(from: Instant? = null, to: Instant? = null): RepriceReply =
        transport.call(
            Request(
                "POST",
                "prices/reprice",
                body = RepriceRequest(from = from?.toString(), to = to?.toString()).encode(),
            ),
        )

    /**
     * Read the rates in force for a model
     * @param provider A hint, as on a span.
     */
    public suspend fun getPrice(model: String, provider: String? = null): ModelPrice =
        transport.call(Request("GET", "prices/${segment(model)}", query = mapOf("provider" to provider)))

    /**
     * Set the project's own price for a model It applies to spans that arrive from now on. Reprice to apply it to
     * those that are stored.
     * @param inputPerMillion At least one of the input and output rates is needed. The other is then 0.
     * @param cacheReadPerMillion The input rate, unless set.
     * @param cacheWritePerMillion The input rate, unless set.
     */
    public suspend fun setPrice(
        model: String,
        inputPerMillion: Double? = null,
        outputPerMillion: Double? = null,
        cacheReadPerMillion: Double? = null,
        cacheWritePerMillion: Double? = null,
        effectiveFrom: Instant? = null,
    ): Price =
        transport.call(
            Request(
                "PUT",
                "prices/${segment(model)}",
                body = NewPrice(
                    inputPerMillion = inputPerMillion,
                    outputPerMillion = outputPerMillion,
                    cacheReadPerMillion = cacheReadPerMillion,
                    cacheWritePerMillion = cacheWritePerMillion,
                    effectiveFrom = effectiveFrom?.toString(),
                ).encode(),
            ),
        )

    /** Remove the project's own prices for a model */
    public suspend fun deletePrice(model: String): Unit =
        transport.execute(Request("DELETE", "prices/${segment(model)}"))

    /** List projects */
    public suspend fun listProjects(): Page<Project> =
        transport.call(Request("GET", "projects"))

    /**
     * Erase a project The one that the path names, with its telemetry, runs, workflows, schedules, events, prices,
     * alerts and retention.
     */
    public suspend fun eraseProject(name: String): Erased =
        transport.call(Request("DELETE", "projects/${segment(name)}"))

    /** Read how long the project keeps its data */
    public suspend fun getRetention(): Retention =
        transport.call(Request("GET", "retention"))

    /**
     * Set how long the project keeps its data It replaces both limits. What is older goes in the background, but
     * never an unfinished run or its trace.
     * @param telemetryMs From the end of a trace, or the time of a log or metric that is in none.
     * @param runsMs From when a run finished.
     */
    public suspend fun setRetention(telemetryMs: Long? = null, runsMs: Long? = null): Retention =
        transport.call(
            Request("PUT", "retention", body = Retention(telemetryMs = telemetryMs, runsMs = runsMs).encode()),
        )

    /**
     * List scores
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listScores(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<Score> =
        transport.call(
            Request(
                "GET",
                "scores",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /**
     * List sessions Each has the totals of its traces that match and start in the window. Its time is that of the
     * latest.
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listSessions(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<Activity> =
        transport.call(
            Request(
                "GET",
                "sessions",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /**
     * Read a session as one conversation
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun getSession(
        sessionId: String,
        limit: Long? = null,
        cursor: String? = null,
    ): SessionDetail =
        transport.call(
            Request("GET", "sessions/${segment(sessionId)}", query = mapOf("limit" to limit, "cursor" to cursor)),
        )

    /**
     * Erase a session Its runs are cancelled and erased, and so is every trace in which a span names it. It is safe
     * to repeat.
     */
    public suspend fun eraseSession(sessionId: String): Erased =
        transport.call(Request("DELETE", "sessions/${segment(sessionId)}"))

    /**
     * List spans, without input, output, attributes and events
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listSpans(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<SpanRecord> =
        transport.call(
            Request(
                "GET",
                "spans",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /**
     * Follow records as they arrive Server-sent events, each with a record as its list gives it. A trace comes
     * again whenever it changes.
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param signal `traces`, `spans`, `logs`, `metrics`, `scores` or `feedback`.
     * @param cursor The id of the last event seen. The header `Last-Event-ID` wins over it. With neither, only new
     * records come.
     */
    public fun tail(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        signal: String? = null,
        cursor: String? = null,
    ): Flow<TailEvent> =
        transport.events(
            Request(
                "GET",
                "tail",
                query = mapOf("q" to q, "from" to from, "to" to to, "signal" to signal, "cursor" to cursor),
            ),
        )

    /**
     * List traces
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listTraces(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<Trace> =
        transport.call(
            Request(
                "GET",
                "traces",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /**
     * Read a trace
     * @param include Any of `scores`, `feedback`, `logs` and `metrics`, with commas between them.
     * @param payloads False leaves out input, output, attributes and events, so that a huge tree loads whole.
     */
    public suspend fun getTrace(
        traceId: String,
        include: List<String>? = null,
        payloads: Boolean? = null,
    ): TraceDetail =
        transport.call(
            Request(
                "GET",
                "traces/${segment(traceId)}",
                query = mapOf("include" to include, "payloads" to payloads),
            ),
        )

    /** Erase a trace If it is a run's, that run is cancelled and erased with its children. It is safe to repeat. */
    public suspend fun eraseTrace(traceId: String): Erased =
        transport.call(Request("DELETE", "traces/${segment(traceId)}"))

    /** Read a span in full */
    public suspend fun getSpan(traceId: String, spanId: String): SpanRecord =
        transport.call(Request("GET", "traces/${segment(traceId)}/spans/${segment(spanId)}"))

    /**
     * List users Each has the totals of their traces that match and start in the window. Their time is that of the
     * latest.
     * @param q A filter, such as `status:error cost>0.05 "order 41"`.
     * @param sort `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
     * @param cursor The `next_cursor` of the page before.
     */
    public suspend fun listUsers(
        q: String? = null,
        from: Instant? = null,
        to: Instant? = null,
        sort: String? = null,
        limit: Long? = null,
        cursor: String? = null,
    ): Page<Activity> =
        transport.call(
            Request(
                "GET",
                "users",
                query = mapOf(
                    "q" to q,
                    "from" to from,
                    "to" to to,
                    "sort" to sort,
                    "limit" to limit,
                    "cursor" to cursor,
                ),
            ),
        )

    /**
     * Erase a user Their runs are cancelled and erased, and so is every trace in which a span names them. It is
     * safe to repeat.
     */
    public suspend fun eraseUser(userId: String): Erased =
        transport.call(Request("DELETE", "users/${segment(userId)}"))
}
