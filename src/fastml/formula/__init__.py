"""Formulas: parsed, evaluated on frames, and remembered for new rows."""
