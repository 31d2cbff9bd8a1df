"""The log-likelihood of a tile's rows and its derivatives, one kernel per family."""
