"""What tasks, algorithms and metrics offer the runner."""
