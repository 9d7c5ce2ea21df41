"""What one call may ask for. The graph checks each limit before the work that it bounds."""

TEXT_BYTES = 2**20
RUN_BYTES = 2**14
"""A run of text that the tokenizer can nowhere split."""

ROWS = 1024
INPUT_TOKENS = 8192
"""What the model reads of one text. A batch may have the attention, rows x tokens², of one such.

That bounds the time. It also bounds the memory of an exported graph, which attends all at once.
"""

BATCH_TOKENS = 2**17
"""Rows times the tokens of the longest input."""

WORK = 2**18
"""Rows times beams (or samples) times new tokens, the last counted as at least `LEAST_LENGTH`."""

LEAST_LENGTH = 64
TOO_MUCH_WORK = (
    f"rows x beams x new tokens (counted as {LEAST_LENGTH} or more) must be at most {WORK}: split"
    " the batch, or lower num_beams or max_new_tokens"
)

TOKENIZE_BYTES = 2**26
"""Rows times the longest text, when all tokens are returned."""

PAIR_BYTES = 2**24
"""Rows times the longest question or context."""

WINDOWS = 8192
"""Those of all the contexts together."""

STOP_STRINGS = 64
STOP_BYTES = 256
