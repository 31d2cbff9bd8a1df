"""Suites for asv."""
