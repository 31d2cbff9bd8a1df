"""One frozen record per likelihood."""
