"""Each module yields races: one job, done by fastml and by its peers on the same data."""
