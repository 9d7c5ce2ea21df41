"""Turns the samples of a recording into the features that a speech model reads.

Start with `log_mel`, which has Whisper's features. It reads its samples from `recording`, which
checks the caller's audio and mixes its channels, and which changes its rate with `resampling`.
Each works on one span at a time, so that memory does not grow with the length of the recording.
"""
