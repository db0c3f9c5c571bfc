package dev.mcpd.internal

import dev.mcpd.ErrorBody
import dev.mcpd.McpdConfig
import dev.mcpd.McpdException
import dev.mcpd.TailEvent
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.channelFlow
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.launch
import kotlinx.coroutines.suspendCancellableCoroutine
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.serialization.DeserializationStrategy
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.serializer
import java.io.ByteArrayOutputStream
import java.io.IOException
import java.net.URI
import java.net.URLEncoder
import java.net.http.HttpClient
import java.net.http.HttpRequest
import java.net.http.HttpRequest.BodyPublishers
import java.net.http.HttpResponse
import java.net.http.HttpResponse.BodyHandlers
import java.time.ZonedDateTime
import java.time.format.DateTimeFormatter
import java.util.zip.GZIPOutputStream
import kotlin.coroutines.resume
import kotlin.coroutines.resumeWithException
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.seconds

/** @property waitMs How long the daemon may hold the request, on top of the timeout. */
internal class Request(
    val method: String,
    val path: String,
    val body: ByteArray? = null,
    val query: Map<String, Any?> = emptyMap(),
    val idempotencyKey: String? = null,
    val waitMs: Long? = null,
    val gzip: Boolean = false,
)

internal fun segment(text: String): String = URLEncoder.encode(text, Charsets.UTF_8).replace("+", "%20")

/** HTTP to the daemon. Every failure is an [McpdException]. */
internal class Transport(private val config: McpdConfig) {
    suspend inline fun <reified T> call(request: Request): T = decode(serializer<T>(), send(request))

    suspend fun execute(request: Request) {
        send(request)
    }

    suspend fun send(request: Request): String = withContext(dispatcher) {
        val response = exchange(request, BodyHandlers.ofString())
        response.body().also { if (!response.isSuccess) throw refusal(response, it) }
    }

    fun lines(request: Request): Flow<String> = channelFlow {
        val response = exchange(request, BodyHandlers.ofInputStream())
        launch {
            try {
                val reader = response.body().bufferedReader()
                if (!response.isSuccess) throw refusal(response, reader.readText())
                for (line in reader.lineSequence()) channel.send(line)
                channel.close()
            } catch (failure: IOException) {
                channel.close(unreachable(failure.toString(), failure))
            }
        }
        // Only closing the stream ends a read that is blocked on it.
        awaitClose { response.body().close() }
    }.flowOn(Dispatchers.IO)

    /** Server-sent events, each of which the daemon writes with one line of data. */
    fun events(request: Request): Flow<TailEvent> = flow {
        var id: String? = null
        var data: String? = null
        lines(request).collect { line ->
            val value = line.substringAfter(':').trim()
            when {
                line.startsWith("id:") -> id = value

                line.startsWith("data:") -> data = value.ifEmpty { null }

                line.isEmpty() -> {
                    data?.let { emit(TailEvent(id, decode(JsonElement.serializer(), it))) }
                    data = null
                }
            }
        }
    }

    fun <T> decode(deserializer: DeserializationStrategy<T>, text: String): T = try {
        wireJson.decodeFromString(deserializer, text)
    } catch (failure: IllegalArgumentException) {
        throw McpdException("cannot read the reply: ${failure.message}", McpdException.BAD_REPLY, cause = failure)
    }

    private suspend fun <T> exchange(request: Request, handler: HttpResponse.BodyHandler<T>): HttpResponse<T> {
        val limit = config.timeout + (request.waitMs ?: 0).milliseconds
        val pending = http.sendAsync(build(request), handler)
        try {
            // The client's own timeout ends with the headers, and would wait for ever on a body that stalls.
            return withTimeoutOrNull(limit) {
                suspendCancellableCoroutine<HttpResponse<T>> { caller ->
                    pending.whenComplete { response, failure ->
                        val cause = failure?.cause ?: failure
                        when (cause) {
                            null -> caller.resume(response)
                            else -> caller.resumeWithException(unreachable("$cause", cause))
                        }
                    }
                }
            } ?: throw unreachable("no reply in $limit")
        } finally {
            // Only with `true` is the connection closed, which tells the daemon that a poll was given up.
            pending.cancel(true)
        }
    }

    private fun build(request: Request): HttpRequest = try {
        val query = request.query.mapNotNull { (name, value) ->
            val text = if (value is List<*>) value.joinToString(",").ifEmpty { null } else value?.toString()
            text?.let { "$name=${segment(it)}" }
        }
        val route = "${config.endpoint.trimEnd('/')}/api/v1/${request.path}"
        HttpRequest.newBuilder(URI.create(if (query.isEmpty()) route else "$route?${query.joinToString("&")}")).apply {
            config.project?.let { header("X-Mcpd-Project", it) }
            config.apiKey?.let { header("Authorization", "Bearer $it") }
            request.idempotencyKey?.let { header("Idempotency-Key", it) }
            var body = request.body
            if (body != null) header("Content-Type", "application/json")
            if (body != null && request.gzip && body.size > GZIP_ABOVE_BYTES) {
                header("Content-Encoding", "gzip")
                body = gzip(body)
            }
            method(request.method, if (body == null) BodyPublishers.noBody() else BodyPublishers.ofByteArray(body))
        }.build()
    } catch (_: IllegalArgumentException) {
        // Its message may quote the key.
        throw McpdException(
            "the endpoint '${config.endpoint}' is not an HTTP URL, or the project or a key is not fit for a header",
            McpdException.INVALID_ARGUMENT,
        )
    }

    private fun refusal(response: HttpResponse<*>, body: String): McpdException {
        val error = runCatching { wireJson.decodeFromString<ErrorBody>(body).error }.getOrNull()
        return McpdException(
            message = error?.message ?: "HTTP ${response.statusCode()}: ${body.take(200)}",
            code = error?.code ?: McpdException.BAD_REPLY,
            status = response.statusCode(),
            retryAfter = response.headers().firstValue("Retry-After").orElse(null)?.let(::retryAfter),
        )
    }

    private fun unreachable(why: String, cause: Throwable? = null) =
        McpdException("cannot reach ${config.endpoint}: $why", McpdException.UNREACHABLE, cause = cause)

    private companion object {
        const val GZIP_ABOVE_BYTES = 1024

        /** Apart from IO's own threads, which the application may have blocked. */
        val dispatcher = Dispatchers.IO.limitedParallelism(16)

        /** One for all clients: it holds a thread and sockets, and before Java 21 it cannot be closed. */
        val http: HttpClient by lazy { HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build() }
    }
}

private val HttpResponse<*>.isSuccess get() = statusCode() in 200..299

private fun gzip(bytes: ByteArray): ByteArray =
    ByteArrayOutputStream().also { out -> GZIPOutputStream(out).use { it.write(bytes) } }.toByteArray()

private fun retryAfter(header: String): Duration? = header.toLongOrNull()?.seconds ?: runCatching {
    val time = ZonedDateTime.parse(header, DateTimeFormatter.RFC_1123_DATE_TIME)
    (time.toInstant().toEpochMilli() - System.currentTimeMillis()).milliseconds
}.getOrNull()
