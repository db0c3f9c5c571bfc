package dev.mcpd

import dev.mcpd.internal.Turns
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.minutes

class TurnsTest {
    @Test
    fun `an endpoint that hangs holds up only its own exports, until one is given up`() = runBlocking {
        val hanging = List(Turns.PER_ENDPOINT) {
            launch(start = CoroutineStart.UNDISPATCHED) { Turns.take<Unit>("hung", 1.minutes) { awaitCancellation() } }
        }
        assertTrue(assertFailsWith<McpdException> { Turns.take("hung", 10.milliseconds) {} }.isTransient)
        assertEquals("sent", Turns.take("sound", 1.minutes) { "sent" })
        hanging.first().cancelAndJoin()
        assertEquals("sent", Turns.take("hung", 1.minutes) { "sent" })
        hanging.forEach { it.cancel() }
    }
}
