"""The exceptions that hardware access raises."""


class DeviceError(Exception):
    """A device or its connection failed. That says nothing about the algorithm, so the trial is not scored."""


class DeviceGone(DeviceError):
    """The board could not be reached within its `reconnect` time."""


class HandshakeTimeout(DeviceGone):
    """The port opened, but nothing answered HELLO."""


class ResponseTimeout(DeviceError):
    """The board executed no command within its `timeout`."""


class CommandRejected(DeviceError):
    """The board does not know the command, or its payload is invalid. The link remains usable."""


class Dropout(DeviceError):
    """Samples were lost, and the rest cannot be realigned. Repeating the playback may succeed."""
