"""One file for each task: its inputs, its outputs and the flow between them."""
