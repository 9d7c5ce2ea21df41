"""Pure graph pieces: no files, no hub and no transformers."""
