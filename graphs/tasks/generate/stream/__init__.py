"""The graph of `--with stream`, whose search can pause, and resume in the next call.

A call hands its state to the caller in the outputs `next_state.*`, and the next call gets it back
in the inputs `state.*`. Start with `graph.py`. `saved_state.py` has what those tensors hold, and
`checksums.py` how a call recognizes that they are as this bundle left them.
"""
