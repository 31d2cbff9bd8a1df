"""From the caller's memory to tiles of checked rows."""
