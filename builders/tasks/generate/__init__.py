"""builders/tasks/generate"""
