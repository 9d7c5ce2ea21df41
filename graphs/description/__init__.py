"""graphs/description"""
