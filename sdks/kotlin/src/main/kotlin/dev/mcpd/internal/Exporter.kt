package dev.mcpd.internal

import dev.mcpd.McpdConfig
import dev.mcpd.McpdException
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.cancel
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeoutOrNull
import java.util.concurrent.atomic.AtomicLong
import kotlin.time.Duration.Companion.milliseconds

// A view of IO has threads of its own, so an application that has blocked all of IO's still gets its spans out.
private val sharedDispatcher = Dispatchers.IO.limitedParallelism(4)

/** Empties the queue in batches. It has a coroutine only while records wait, so an abandoned client is collected. */
internal class Exporter(
    private val config: McpdConfig,
    private val delivery: Delivery,
    private val warnings: Warnings,
) {
    // A sink may block, and must then hold up no other client.
    private val dispatcher = if (config.sink == null) sharedDispatcher else Dispatchers.IO.limitedParallelism(2)
    private val scope = CoroutineScope(SupervisorJob() + dispatcher + CoroutineName("mcpd-exporter"))
    private val fullBatch = Channel<Unit>(Channel.CONFLATED)
    private val sending = Mutex()
    private val outages = AtomicLong()

    val queue: SignalQueue = SignalQueue(
        capacity = config.maxQueue.coerceAtLeast(1),
        maxBatch = config.maxBatch.coerceAtLeast(1),
        onFirst = { scope.launch { sendUntilEmpty() } },
        onFullBatch = { fullBatch.trySend(Unit) },
    )

    /** Sends in the exporter's own scope, so that a caller who is cancelled does not take a batch with it. */
    suspend fun flush() {
        val end = queue.end()
        scope.launch { sendUpTo(end) }.join()
    }

    suspend fun shutdown() = withContext(NonCancellable) {
        // Not on the caller's dispatcher, whose time may be a test's.
        withContext(dispatcher) {
            queue.close()
            withTimeoutOrNull(config.timeout) { flush() }
            scope.cancel()
            val lost = queue.writeOff()
            if (lost > 0) warnings.report("shut down with $lost signals unsent")
        }
    }

    private suspend fun sendUntilEmpty() {
        do {
            withTimeoutOrNull(config.flushInterval.coerceAtLeast(1.milliseconds)) {
                while (!queue.hasFullBatch()) fullBatch.receive()
            }
            sendUpTo(queue.end())
        } while (!queue.retireIfEmpty())
    }

    /** Stops early once the daemon has proved unreachable, since each further batch would wait as long. */
    private suspend fun sendUpTo(end: Long) {
        val outagesBefore = outages.get()
        while (true) {
            sending.withLock {
                if (outages.get() != outagesBefore) return
                send(queue.take(end).ifEmpty { return })
            }
        }
    }

    private suspend fun send(records: List<Any>) {
        var accepted = 0
        try {
            delivery.deliver(records.map { if (it is LazyRecord) it.build() else it }) { accepted += it }
        } catch (failure: Throwable) {
            currentCoroutineContext().ensureActive()
            if (failure is McpdException && failure.isTransient) outages.incrementAndGet()
            warnings.report("could not export ${records.size - accepted} signals", failure)
        } finally {
            queue.settle(records.size, accepted)
        }
    }
}
