"""Finding a kind of board by name: built in, or an entry point. A kind is imported only when it is used."""

import pkgutil
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from devices.errors import DeviceError

if TYPE_CHECKING:
    from devices.kinds.base import DeviceKind

ENTRY_POINT_GROUP = "speechrig.devices"
BUILT_IN_KINDS = {
    "voice-remote": "devices.kinds.voice_remote.kind:VoiceRemoteKind",
    "mic-node": "devices.kinds.mic_node.kind:MicNodeKind",
    "console": "devices.kinds.console.kind:ConsoleKind",
}


def list_kinds() -> dict[str, str]:
    """Return the `module:class` of each kind, by name. An entry point cannot replace a built-in kind."""
    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)} | BUILT_IN_KINDS


@cache
def load_kind(name: str) -> "DeviceKind":
    """Import and instantiate the kind called `name`. Raises DeviceError."""
    from devices.kinds.base import DeviceKind

    if not (reference := BUILT_IN_KINDS.get(name) or list_kinds().get(name)):
        raise DeviceError(
            f"the kind '{name}' is not installed: the group '{ENTRY_POINT_GROUP}' has no such entry point"
        )
    try:
        kind = pkgutil.resolve_name(reference)()
    except Exception as error:
        raise DeviceError(f"the kind '{name}' ({reference}) failed to load: {type(error).__name__}: {error}") from None
    if not isinstance(kind, DeviceKind) or getattr(kind, "name", None) != name:
        raise DeviceError(f"the kind '{name}' ({reference}) must be a subclass of DeviceKind with name = '{name}'")
    return kind
