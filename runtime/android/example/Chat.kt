package example.chat

import java.io.IOException
import java.util.concurrent.Executors
import java.util.function.Consumer
import onnxbake.Bundle as Model
import onnxbake.Cancellation
import onnxbake.CancelledException
import onnxbake.Conversation
import onnxbake.GenerateOptions
import onnxbake.OnnxbakeException

/** What the screen shows. A question may be sent only while it `canSend`. */
data class Screen(val transcript: String, val status: String, val canSend: Boolean)

/**
 * A chat with one bundle at a time, which uses nothing of Android. Call it from the main thread.
 * No method waits: the work is done in order on a thread of its own, which also calls [show].
 */
class Chat(private val options: GenerateOptions, private val show: Consumer<Screen>) : AutoCloseable {
    private val worker = Executors.newSingleThreadExecutor()

    /** It ends every answer that has been asked for so far. Only the main thread uses it. */
    private var cancellation = Cancellation()

    /** The last request to open a bundle. An earlier one that is still waiting is dropped. */
    @Volatile private var wanted: (() -> Model)? = null

    // Only the worker uses these.
    private var model: Model? = null
    private var conversation: Conversation? = null

    /** Starts a new conversation, with the bundle that [load] opens. */
    fun open(load: () -> Model) {
        cancel()
        wanted = load
        work {
            free() // A phone may have no room for two models.
            if (wanted !== load) return@work
            show.accept(Screen("", "Opening…", canSend = false))
            conversation = load().also { model = it }.conversation(options)
        }
    }

    fun send(question: String) {
        val turn = GenerateOptions().withCancellation(cancellation)
        work {
            val talk = conversation ?: return@work
            var transcript = transcript() + "USER: $question\n\nASSISTANT: "
            show.accept(Screen(transcript, "Reading…", canSend = false))
            talk.stream(question, turn) { piece ->
                transcript += piece
                show.accept(Screen(transcript, "Writing…", canSend = false))
            }
        }
    }

    /** Ends an unfinished answer. The conversation goes on as if it had not been asked for. */
    fun cancel() {
        cancellation.cancel()
        cancellation = Cancellation()
    }

    override fun close() {
        cancel()
        wanted = null
        worker.execute(::free)
        worker.shutdown()
    }

    /** Runs a step on the worker, and then shows the conversation and how the step ended. */
    private fun work(step: () -> Unit) = worker.execute {
        val status = try {
            step()
            if (conversation == null) "Pick a bundle" else "Ready"
        } catch (_: CancelledException) {
            "Stopped"
        } catch (error: OnnxbakeException) {
            error.message.orEmpty()
        } catch (error: IOException) {
            "Cannot read the file: ${error.message}"
        } catch (_: SecurityException) {
            "The app may no longer read the file: pick it again"
        }
        if (conversation == null) free() // This bundle cannot chat.
        show.accept(Screen(transcript(), status, canSend = conversation != null))
    }

    private fun transcript() =
        conversation?.messages().orEmpty().joinToString("") { "${it.role()}: ${it.content()}\n\n" }

    /** Closing a bundle frees its conversations too. */
    private fun free() {
        conversation = null
        model?.close()
        model = null
    }
}
