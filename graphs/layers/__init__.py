"""The layers that a transformer is run on. Only these decide which operators it becomes."""
