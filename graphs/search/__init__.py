"""Search: parameters in effect, logits rules, sampling and the engines."""
