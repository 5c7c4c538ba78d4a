"""The signal paths from speech to an algorithm: direct, simulated, measured, virtual, hardware and replayed."""
