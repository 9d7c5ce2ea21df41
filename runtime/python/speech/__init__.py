"""Transcription: `methods` has the calls, `audio` makes their input, and `wav` reads a file."""
