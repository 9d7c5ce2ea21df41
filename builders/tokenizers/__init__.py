"""From a checkpoint's tokenizer files to a checked tokenizer in the graph."""
