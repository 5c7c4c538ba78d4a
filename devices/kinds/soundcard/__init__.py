"""The `soundcard` kind. It is not a board on a serial port, so it has no bring-up and no DeviceKind."""
