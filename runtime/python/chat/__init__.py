"""Streams and conversations, which hand the model's state from each call to the next."""
