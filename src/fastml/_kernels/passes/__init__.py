"""Passes over the rows, each of which gives a summary that merges."""
