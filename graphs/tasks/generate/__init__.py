"""graphs/tasks/generate"""
