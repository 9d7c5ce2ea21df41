"""The edges where text becomes numbers, and numbers text."""
