"""Isolated-word recognition from a few takes of each word, by template matching of tongue movement."""
