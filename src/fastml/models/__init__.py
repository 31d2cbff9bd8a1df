"""The estimators, single and batched: choose a family, solve, and assemble a result."""
