"""Graphs that Optimum exported, inlined behind the model seam."""
