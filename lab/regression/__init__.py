"""Regression detection: runs compared with each other, and over time."""
