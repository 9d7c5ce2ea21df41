"""One transformer that serves every family: its description, and how it is run."""
