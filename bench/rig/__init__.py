"""Real loudspeakers, microphones and consoles: routing, levels, sync markers and detection."""
