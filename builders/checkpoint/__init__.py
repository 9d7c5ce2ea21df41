"""builders/checkpoint"""
