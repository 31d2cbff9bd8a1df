"""Speed and memory: asv suites, and races against other libraries."""
