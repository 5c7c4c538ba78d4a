"""The registry's entry for `console`."""

from typing import Any

from devices.kinds.base import DeviceKind


class ConsoleKind(DeviceKind):
    name = "console"

    def uses_link(self, config: Any) -> bool:
        return False
