"""Routing of a scenario's talkers and nodes to device channels."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.scenario.device_schema import ConsoleConfig, Device, MicNodeConfig, SoundCardConfig
from bench.scenario.errors import ScenarioError
from bench.scenario.geometry import compute_mic_positions
from bench.scenario.schema import AudioScenario
from lab.errors import format_suggestion

BACKGROUND = "(background)"
"""The first identity item of a background segment. It gets no wake word, and the whole background has an RMS of 1."""


@dataclass(frozen=True)
class CaptureRoute:
    """The device and channels that record one node."""

    index: int
    node: str
    name: str
    """The device's name."""
    device: MicNodeConfig | SoundCardConfig
    raw: list[int]
    processed: int | None

    @property
    def channels(self) -> list[int]:
        return self.raw if self.processed is None else [*self.raw, self.processed]


def _get_device(scenario: AudioScenario, name: str, *keys: str | int) -> Device:
    if name not in scenario.devices:
        raise ScenarioError(
            (*keys, "device"), f"the scenario has no device '{name}'; {format_suggestion(name, scenario.devices)}"
        )
    return scenario.devices[name]


def list_capture_routes(scenario: AudioScenario) -> list[CaptureRoute]:
    """Return a route for each node that has a `device`. Raise ScenarioError if that device cannot record."""
    routes = []
    for index, node in enumerate(scenario.nodes):
        if node.device is None:
            continue
        label = node.name or f"node {index + 1}"
        name = node.device if isinstance(node.device, str) else label
        device = _get_device(scenario, name, "nodes", index) if isinstance(node.device, str) else node.device
        if not isinstance(device, MicNodeConfig | SoundCardConfig):
            raise ScenarioError(
                ("nodes", index, "device"), f"a {device.kind} cannot record; name a mic-node or soundcard"
            )
        mic_count = len(compute_mic_positions(node))
        raw = node.channels or [channel for channel in range(mic_count + 1) if channel != node.processed][:mic_count]
        routes.append(
            CaptureRoute(index=index, node=label, name=name, device=device, raw=raw, processed=node.processed)
        )
    return routes


def count_stream_channels(routes: Sequence[CaptureRoute], route: CaptureRoute) -> int:
    """Return the number of channels that the device of `route` streams."""
    max_channel = max(channel for other in routes if other.name == route.name for channel in other.channels)
    return getattr(route.device, "channels", None) or max_channel + 1


def get_stream_rate(scenario: AudioScenario, device: MicNodeConfig | SoundCardConfig) -> int:
    """Return the device's sample rate in hertz: its own `rate`, the scenario's, or 16000."""
    return device.rate or scenario.rate or 16000


def get_playback_card(scenario: AudioScenario) -> SoundCardConfig | None:
    """Return the sound card that plays the talkers, or None if the room is not a real one."""
    for index, speaker in enumerate(scenario.speakers):
        if speaker.device:
            if not isinstance(card := _get_device(scenario, speaker.device, "speakers", index), SoundCardConfig):
                raise ScenarioError(("speakers", index, "device"), f"a {card.kind} cannot play audio; name a soundcard")
            return card
    return None


def find_consoles(scenario: AudioScenario) -> dict[str, ConsoleConfig]:
    """Return the console devices that an algorithm entry names, by name."""
    names = (str((entry.model_extra or {}).get("device")) for entry in scenario.algorithms or ())
    return {name: device for name in names if isinstance(device := scenario.devices.get(name), ConsoleConfig)}


def has_audio_devices(scenario: AudioScenario) -> bool:
    """Return whether any node or talker has a `device`, real or virtual."""
    return any(node.device for node in scenario.nodes) or any(speaker.device for speaker in scenario.speakers)


def count_card_channels(scenario: AudioScenario, card: SoundCardConfig) -> tuple[int, int]:
    """Return the numbers of output and input channels to open on `card`."""
    inputs = [channel for route in list_capture_routes(scenario) if route.device == card for channel in route.channels]
    if card.loopback is not None:
        inputs.append(card.loopback)
    outputs = [source.channel for source in (*scenario.speakers, *scenario.noise)]
    return max(outputs) + 1, max(inputs, default=-1) + 1
