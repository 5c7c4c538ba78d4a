"""The `mic-node` kind: a board that streams its microphones to the host."""
