"""Least squares, Newton-Raphson and the existence of a maximum, each for a batch of problems."""
