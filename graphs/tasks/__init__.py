"""graphs/tasks"""
