package dev.mcpd

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import java.nio.file.Files
import java.util.UUID
import kotlin.concurrent.thread
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.minutes

/** Runs [block] with a client that has no daemon, and gives what it recorded. */
fun recorded(config: McpdConfig = McpdConfig(), block: suspend CoroutineScope.(Mcpd) -> Unit): RecordingSink {
    val sink = RecordingSink()
    Mcpd(config.copy(sink = sink, flushInterval = 1.hours)).use { runBlocking { block(it) } }
    return sink
}

fun RecordingSink.span(name: String): SpanRecord = spans.single { it.name == name }

/** Runs [block] with a client of a new project in the real daemon. */
fun withDaemon(block: suspend CoroutineScope.(Mcpd) -> Unit) {
    Mcpd(McpdConfig(endpoint = daemonUrl, project = "p${UUID.randomUUID()}")).use { mcpd ->
        runBlocking { withTimeout(1.minutes) { block(mcpd) } }
    }
}

/** Runs [block] while a worker serves [workflow]. */
suspend fun <T> Mcpd.serving(workflow: Workflow, block: suspend () -> T): T {
    val worker = Worker(this, workflow).apply { start() }
    try {
        return block()
    } finally {
        worker.shutdown()
    }
}

suspend fun Mcpd.finished(run: Run): Run = getRun(run.runId, waitMs = 30_000)

/** One daemon serves every test, and ends with the JVM. */
val daemonUrl: String by lazy {
    val binary = checkNotNull(System.getenv("MCPD_BIN")) { "MCPD_BIN must name the daemon, as under scripts/test" }
    val folder = Files.createTempDirectory("mcpd").toFile()
    val daemon = ProcessBuilder(binary, "serve", "--data-dir", "$folder", "--listen", "127.0.0.1:0")
        .redirectErrorStream(true)
        .start()
    Runtime.getRuntime().addShutdownHook(
        thread(start = false) {
            daemon.destroyForcibly().waitFor()
            folder.deleteRecursively()
        },
    )
    val output = daemon.inputReader()
    val address = generateSequence(output::readLine).firstNotNullOf { Regex("""127\.0\.0\.1:[1-9]\d*""").find(it) }
    // A full pipe would stall it.
    thread(isDaemon = true) { runCatching { output.forEachLine {} } }
    "http://${address.value}"
}
