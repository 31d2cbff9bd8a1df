"""Covariances, tests and the delta method: k-by-k algebra on summaries."""
