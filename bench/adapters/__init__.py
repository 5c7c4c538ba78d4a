"""Wrappers that make a device or a user's code an algorithm."""
