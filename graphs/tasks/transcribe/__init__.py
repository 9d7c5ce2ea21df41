"""The graph of the task `transcribe`, which turns speech into text as Whisper's `generate` does.

Start with `graph.py`, which goes through a recording one window at a time.

- `parameters.py` declares what a caller can set.
- `silence.py` passes over the windows in which nobody speaks.
- `window.py` searches for the tokens of one window, after the prompt that `prompt.py` makes.
- `timestamps.py` keeps the search to well-formed timestamps, and `segments.py` cuts at those.
- `saved_place.py` is what one call of a stream hands to the next.
"""
