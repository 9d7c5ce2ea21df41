"""Extractive question answering, as the pipeline of transformers 4.57 does it."""
