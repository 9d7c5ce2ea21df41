package example.chat

import android.app.Activity
import android.content.Intent
import android.os.Bundle
import android.view.View
import android.widget.Button
import android.widget.EditText
import android.widget.LinearLayout
import android.widget.ScrollView
import android.widget.TextView
import onnxbake.Bundle as Model // Android has a Bundle of its own.
import onnxbake.GenerateOptions
import onnxbake.OpenOptions

private const val ASSET = "chat.onnx"
private const val PICK_REQUEST = 1

/** The screen of a [Chat]. It starts with the app's own bundle if it has one. */
class ChatActivity : Activity() {
    private val transcript by lazy { TextView(this) }
    private val scroller by lazy { ScrollView(this).apply { addView(transcript) } }
    private val status by lazy { TextView(this).apply { text = "Pick a bundle" } }
    private val question by lazy { EditText(this).apply { hint = "Ask something" } }
    private val send by lazy { button("Send", ::ask).apply { isEnabled = false } }

    private val options = OpenOptions().withThreads(2)
    private val chat = Chat(GenerateOptions().withMaxNewTokens(256)) { runOnUiThread { show(it) } }

    override fun onCreate(saved: Bundle?) {
        super.onCreate(saved)
        val column = LinearLayout(this)
        column.orientation = LinearLayout.VERTICAL
        column.fitsSystemWindows = true
        column.addView(button("Pick a bundle", ::pick))
        column.addView(scroller, LinearLayout.LayoutParams(LinearLayout.LayoutParams.MATCH_PARENT, 0, 1f))
        listOf(status, question, send).forEach(column::addView)
        setContentView(column)
        if (ASSET in assets.list("").orEmpty()) chat.open(::openAsset)
    }

    /** The screen has been left, so nobody would read the rest of the answer. */
    override fun onStop() {
        chat.cancel()
        super.onStop()
    }

    override fun onDestroy() {
        chat.close()
        super.onDestroy()
    }

    /** A picked document has no path, so it is opened as a stream. */
    override fun onActivityResult(request: Int, result: Int, answer: Intent?) {
        val document = answer?.data ?: return
        chat.open { contentResolver.openInputStream(document).use { Model.open(it, options) } }
    }

    private fun openAsset(): Model = assets.openFd(ASSET).use {
        Model.open(applicationInfo.sourceDir, it.startOffset, it.length, options)
    }

    private fun pick() {
        val intent = Intent(Intent.ACTION_OPEN_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE)
        startActivityForResult(intent.setType("*/*"), PICK_REQUEST)
    }

    private fun ask() {
        send.isEnabled = false // A second tap could come before the worker's next screen.
        chat.send(question.text.toString())
        question.text.clear()
    }

    private fun show(screen: Screen) {
        transcript.text = screen.transcript
        status.text = screen.status
        send.isEnabled = screen.canSend
        scroller.post { scroller.fullScroll(View.FOCUS_DOWN) }
    }

    private fun button(label: String, onClick: () -> Unit) = Button(this).apply {
        text = label
        setOnClickListener { onClick() }
    }
}
