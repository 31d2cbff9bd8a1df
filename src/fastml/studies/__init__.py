"""Many fits at once: batches, groups, simulation studies and bootstraps."""
