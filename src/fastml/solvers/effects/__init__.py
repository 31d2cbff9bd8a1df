"""Absorbed effects. A ``Graph`` is built once; its ``project`` serves each set of row weights."""
