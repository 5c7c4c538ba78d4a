"""Physical constants, with the values that pyroomacoustics uses."""

SPEED_OF_SOUND = 343.0
"""Metres per second, in dry air at 20 degrees Celsius."""
