"""Erasing a person from a notebook, and keeping them out of later runs and merges."""
