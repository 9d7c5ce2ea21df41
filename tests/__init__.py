"""The tests. Their folders mirror the source, and `support` has what they share."""
