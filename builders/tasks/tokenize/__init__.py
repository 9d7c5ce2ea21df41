"""builders/tasks/tokenize"""
