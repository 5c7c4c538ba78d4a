"""Audio metrics, one in each file, as pure functions of arrays."""
