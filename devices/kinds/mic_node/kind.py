"""The registry's entry for `mic-node`. The signal path, which has the audio, starts a virtual one per trial."""

from typing import Any

from devices.kinds.base import DeviceKind
from devices.kinds.mic_node.protocol import KIND


class MicNodeKind(DeviceKind):
    name = KIND

    def uses_link(self, config: Any) -> bool:
        return bool(config.framing == "link")
