"""The task's built-in algorithms."""
