"""Frozen results, and their summaries, predictions and plots."""
