"""The limits of one call. The graph checks each one before the work that it bounds."""

TEXT_BYTES = 2**20
"""The UTF-8 bytes of one text."""

RUN_BYTES = 2**14
"""The bytes of a stretch of text in which the tokenizer finds no place to split."""

ROWS = 1024
"""The texts of one batch."""

MESSAGES = 2**14
"""The messages of one conversation. At 64 bytes each, so many reach `TEXT_BYTES` too."""

INPUT_TOKENS = 8192
"""The tokens that the model reads of one text, unless the bake sets another limit.

A batch may need as much attention, rows x tokens², as one text of this length. That bounds a
call's time. It also bounds the memory of an exported graph, which holds all its scores at once.
"""

PROMPT_TOKENS = 32768
"""The same for a family that has only a decoder, which reads its prompts in chunks."""

BATCH_TOKENS = 2**17
"""Rows times the tokens of the longest input."""

COUNTED_TOKENS = 2**22
"""The same in a call that only tokenizes, with `max_new_tokens` 0."""

WORK = 2**18
"""Rows times beams (or samples) times new tokens, the last counted as at least `LEAST_LENGTH`."""

LEAST_LENGTH = 64
"""Each row needs memory for its logits, however few tokens it generates."""

STEP_TOKENS = 16
"""The tokens that one step of a search reads of a row: its last one, and a draft."""

TOO_MUCH_WORK = (
    f"rows x beams x new tokens (counted as {LEAST_LENGTH} or more) must be at most {WORK}: split"
    " the batch, or lower num_beams or max_new_tokens"
)

TOKENIZE_BYTES = 2**26
"""Rows times the bytes of the longest text, in the task `tokenize`."""

PAIR_BYTES = 2**24
"""Rows times the bytes of the longest text, in a task that reads texts with an encoder alone."""

WINDOWS = 8192
"""The windows of all the texts of a batch together."""

LABELS = 512
LABEL_PAIRS = 8192
"""The labels of a zero-shot call, and its rows times those."""

STOP_STRINGS = 64
STOP_BYTES = 256
"""The number of stop strings, and the bytes of each."""

GRAMMAR_STATES = 2**15
"""The states of a grammar's automaton, and the bytes of all choices together."""

GRAMMAR_VERSION = 2
"""The latest layout of the tensor `grammar` that the graph reads."""

GRAMMAR_COUNT = 2**36
"""The product of the bounds of a grammar's counters that are inside each other."""

CHOICES = 4096
CHOICE_BYTES = 1024
"""The number of choices, and the bytes of each."""

TOOLS = 256
TOOL_NAME_BYTES = 128
"""The number of tools on offer, and the bytes of each one's name."""

SAMPLING_RATES = 4000, 192_000
CHANNELS = 32
"""The least and the greatest sampling rate of a recording, and its channels."""

AUDIO_HOURS = 8
AUDIO_SAMPLES = 500_000_000
"""The length of a recording, and the samples of all its channels, which must fit a Java buffer."""

TOO_MUCH_AUDIO = (
    f"audio must last at most {AUDIO_HOURS} hours and have at most {AUDIO_SAMPLES} samples: split"
    " it with `ffmpeg -i INPUT -ac 1 -ar 16000 -f segment -segment_time 3600 part%d.wav`"
)
