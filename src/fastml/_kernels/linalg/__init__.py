"""The k-by-k algebra on summaries, for a batch of problems."""
