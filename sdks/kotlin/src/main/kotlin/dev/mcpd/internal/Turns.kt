package dev.mcpd.internal

import dev.mcpd.McpdException
import kotlinx.coroutines.sync.Semaphore
import kotlinx.coroutines.withTimeoutOrNull
import kotlin.time.Duration

/**
 * Limits the exports that all clients have in flight to one endpoint.
 *
 * The JDK's client opens a connection for each concurrent request, and keeps it for up to 20 minutes afterwards.
 */
internal object Turns {
    const val PER_ENDPOINT = 8

    private class Line(val permits: Semaphore = Semaphore(PER_ENDPOINT), var members: Int = 0)

    private val lines = HashMap<String, Line>()

    /** Runs [send] when its turn comes. If that is not [within] the time, the endpoint counts as unreachable. */
    suspend fun <T> take(endpoint: String, within: Duration, send: suspend () -> T): T {
        val line = synchronized(lines) { lines.getOrPut(endpoint) { Line() }.apply { members++ } }
        // The timeout's own result would not do: it may strike just after the permit was taken.
        var hasTurn = false
        try {
            withTimeoutOrNull(within) {
                line.permits.acquire()
                hasTurn = true
            }
            if (!hasTurn) throw McpdException("$endpoint is busy with earlier batches", McpdException.UNREACHABLE)
            return send()
        } finally {
            if (hasTurn) line.permits.release()
            synchronized(lines) { if (--line.members == 0) lines.remove(endpoint) }
        }
    }
}
