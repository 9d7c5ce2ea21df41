"""Runs a bundle, a piece of a graph or a printed program without a wrapper."""
