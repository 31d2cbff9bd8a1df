"""Compiled passes over rows. They release the GIL and trust the layers above for shapes."""
