"""Tongue ultrasound: capture files, live sources and label files."""
