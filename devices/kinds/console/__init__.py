"""The `console` kind: a board that listens with its own microphone and prints lines of text."""
