"""The `voice-remote` kind: a trainable command recogniser whose audio is injected over the link."""
