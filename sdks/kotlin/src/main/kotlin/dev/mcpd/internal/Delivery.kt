package dev.mcpd.internal

import dev.mcpd.Batch
import dev.mcpd.IngestReply
import dev.mcpd.McpdException
import dev.mcpd.Resource
import dev.mcpd.Sink
import kotlinx.coroutines.withTimeoutOrNull
import java.util.UUID
import kotlin.time.Duration

private const val TIMEOUTS_PER_BATCH = 3

/** Where batches go. */
internal interface Delivery {
    /** Tells [onAccepted] of the records that arrive. The rest have failed, whether or not this throws. */
    suspend fun deliver(records: List<Any>, onAccepted: (Int) -> Unit)
}

internal class SinkDelivery(private val sink: Sink, private val resource: Resource, private val timeout: Duration) :
    Delivery {
    override suspend fun deliver(records: List<Any>, onAccepted: (Int) -> Unit) {
        withTimeoutOrNull(timeout * TIMEOUTS_PER_BATCH) { sink.export(batchOf(resource, records)) }
            ?: throw McpdException("the sink did not return in time", McpdException.UNREACHABLE)
        onAccepted(records.size)
    }
}

internal class HttpDelivery(
    private val transport: Transport,
    private val endpoint: String,
    private val resource: Resource,
    private val timeout: Duration,
    private val warnings: Warnings,
) : Delivery {
    override suspend fun deliver(records: List<Any>, onAccepted: (Int) -> Unit) {
        val body = try {
            batchOf(resource, records).encode()
        } catch (failure: McpdException) {
            return split(records, onAccepted, failure)
        }
        // The queue went by estimates, which escapes and wide characters can exceed.
        if (body.size > MAX_BATCH_BYTES && records.size > 1) return split(records, onAccepted, cause = null)

        val request = Request("POST", "ingest", body = body, idempotencyKey = UUID.randomUUID().toString(), gzip = true)
        val reply = try {
            retrying(within = timeout * TIMEOUTS_PER_BATCH) {
                Turns.take(endpoint, timeout) { transport.send(request) }
            }
        } catch (failure: McpdException) {
            if (failure.status != 413) throw failure
            return split(records, onAccepted, failure)
        }
        // A repeat accepts nothing anew, so it is the refusals that are counted.
        val refusals = runCatching { wireJson.decodeFromString<IngestReply>(reply).rejected }.getOrDefault(emptyList())
        refusals.firstOrNull()?.let { warnings.report("the daemon refused a ${it.signal}: ${it.message}") }
        onAccepted((records.size - refusals.size).coerceAtLeast(0))
    }

    /** Sends each half alone, so that in the end only the record at fault is lost. */
    private suspend fun split(records: List<Any>, onAccepted: (Int) -> Unit, cause: Throwable?) {
        if (records.size == 1) return warnings.report("could not export a signal", cause)
        records.chunked((records.size + 1) / 2).forEach { deliver(it, onAccepted) }
    }
}

private fun batchOf(resource: Resource, records: List<Any>) = Batch(
    resource = resource,
    spans = records.only(),
    logs = records.only(),
    metrics = records.only(),
    scores = records.only(),
    feedback = records.only(),
)

private inline fun <reified T> List<Any>.only(): List<T>? = filterIsInstance<T>().ifEmpty { null }
