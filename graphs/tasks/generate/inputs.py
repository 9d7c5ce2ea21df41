"""The inputs that hold a call's prompts, and the ids that the model reads for them."""

from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT64, UINT8, Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.functions import concat, minimum, pad, where
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.text.io import Io, batch_size, text_input
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN

_NO_LIMIT = 2**30

_ROLE_DOC = (
    "Makes the rows of text one conversation: 0 system, 1 user, 2 assistant. Empty for separate"
    " prompts."
)
_TOOL_ROLES_DOC = " Also 3 for a tool's result, and 4 for a call, as JSON with name and arguments."
_TOOLS_DOC = "The tools on offer, each as JSON. As UTF-8, padded with 0xFF."


def only_tokenizes(arguments: Arguments) -> Array:
    """Return whether the call wants no new tokens, and so only its `input_ids`."""
    return arguments.given("max_new_tokens") & (arguments.single("max_new_tokens", 1) == 0)


class PromptInputs:
    """Adds the input `text` to the graph, and `role` and `tools` if the prompter takes them.

    `count` is the number of prompts, as a scalar. Each row of `text` is one, unless `role` is
    given. All the rows together are then one prompt.
    """

    def __init__(self, prompter: Prompter, io: Io) -> None:
        self._prompter = prompter
        most_rows = limits.MESSAGES if prompter.takes_role else limits.ROWS
        self._texts = text_input("text", io, "The prompts.", most_rows)
        self._role, count = None, self._texts.count
        if prompter.takes_role:
            doc = _ROLE_DOC + _TOOL_ROLES_DOC * prompter.takes_tools
            self._role = add_input("role", INT64, ["rows"], doc)
            count = where(self._role.size() > 0, 1, count)
        self.tools = None
        if prompter.takes_tools:
            self.tools = add_input("tools", UINT8, ["n", "width"], _TOOLS_DOC)
        self.count = batch_size(count, "text")

    @scope("prompt")
    def input_ids(
        self, model: Model, bos_token_id: int | None, arguments: Arguments, checked: Array
    ) -> tuple[Array, Array]:
        """Return the ids [count, length] that the model reads, and which prompts were truncated.

        Tokenizing waits for `checked`, so that a call with a bad argument fails before that work.
        A call that `only_tokenizes` is held to none of the model's limits, since its caller may
        want to learn by how much a prompt exceeds them.
        """
        is_read = ~only_tokenizes(arguments)
        # A decoder-only model needs at least one position for what it generates.
        room = (model.max_positions or _NO_LIMIT) - model.decoder_only
        has_baked_limit = is_read & ("max_input_length" in arguments.defaults)
        may_truncate = arguments.given("max_input_length") | has_baked_limit
        max_input_length = minimum(arguments.single("max_input_length", 1), room)
        limit = where(may_truncate, max_input_length, _NO_LIMIT)
        templated = arguments.single("apply_template") == 1
        limit = after(limit, checked, self.count)  # Reading `count` checks the batch's size.
        ids, truncated = self._prompter(
            self._texts, self._role, self.tools, templated, limit, is_read
        )
        message = (
            f"a prompt must leave room to generate, so at most {room} tokens: give"
            " max_input_length to cut it"
        )
        ids = require(ids, (ids.size(1) <= room) | ~is_read, message)

        if bos_token_id is not None:  # An empty prompt starts from BOS.
            first = pad(ids, 0, minimum(ids.size(0), 1), NO_TOKEN)[:, :1]
            ids = concat([where(first == NO_TOKEN, bos_token_id, first), ids[:, 1:]], axis=1)
        message = "a text must have at least one token, as this model has no BOS to start from"
        ids = require(ids, (ids != NO_TOKEN).any(1).all() | ~is_read, message)
        message = "a text has a token that the model has no embedding for: resize the embeddings"
        return require(ids, (ids < model.input_vocab_size).all(), message), truncated
