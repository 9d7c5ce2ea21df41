"""Calls a bundle's graph: `caller` makes one call, and `batched_call` as many as a list needs."""
