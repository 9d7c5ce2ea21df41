"""graphs/models"""
