"""builders/tasks/answer"""
