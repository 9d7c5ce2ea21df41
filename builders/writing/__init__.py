"""builders/writing"""
