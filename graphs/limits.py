"""What one call may ask for. The graph checks each limit before the work that it bounds."""

TEXT_BYTES = 2**20
RUN_BYTES = 2**14
"""A run of text that the tokenizer can nowhere split."""

ROWS = 1024
INPUT_TOKENS = 8192
"""What the model reads of one text. Attention takes memory by the square of this."""

WORK = 2**22
"""Rows times beams (or samples) times new tokens."""

STOP_STRINGS = 64
STOP_BYTES = 256
