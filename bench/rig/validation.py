"""Validation of a scenario's use of real and virtual devices, before any trial runs."""

from collections.abc import Sequence

from bench.corpus.audio import read_audio_info
from bench.rig import channel_routing
from bench.rig.drive_levels import compute_drive_levels, get_spl_offset
from bench.scenario.device_schema import MicNodeConfig, SoundCardConfig
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.geometry import compute_mic_positions
from bench.scenario.scene_schema import Noise, RandomPosition, Speaker
from bench.scenario.schema import AudioScenario
from devices.kinds.mic_node.protocol import check_bandwidth

MAX_LEVEL_DBFS = -12  # above this RMS, the peaks of speech and noise clip


def validate_rig(scenario: AudioScenario) -> None:
    """Raise ScenarioError if the scenario's devices cannot play or record its scene."""
    card = channel_routing.get_playback_card(scenario)
    routes = channel_routing.list_capture_routes(scenario)
    for route in routes:
        with error_context("nodes", route.index):
            _validate_route(scenario, route, card=card, routes=routes)
    for name, console in channel_routing.find_consoles(scenario).items():
        if not card:
            raise ScenarioError(
                ("devices", name), "a console requires a loudspeaker; set the talker's 'device' to a soundcard"
            )
        if console.wake:
            with error_context("devices", name, "wake"):
                read_audio_info(console.wake)
    for index, node in enumerate(scenario.nodes):
        if routes and not node.device:
            raise ScenarioError(("nodes", index), "this node has no 'device'; set one on every node or on none")
    if card:
        _validate_sources(scenario, card)


def _validate_route(
    scenario: AudioScenario,
    route: channel_routing.CaptureRoute,
    card: SoundCardConfig | None,
    routes: Sequence[channel_routing.CaptureRoute],
) -> None:
    node = scenario.nodes[route.index]
    device = route.device
    is_virtual = isinstance(device, MicNodeConfig) and device.port == "virtual"
    if is_virtual and card:
        raise ScenarioError(("device",), "'port: virtual' requires a simulated room, but the talkers use a soundcard")
    if not is_virtual and not card:
        raise ScenarioError(
            ("device",), "a real microphone requires a loudspeaker; set the talkers' 'device' to a soundcard"
        )
    if is_virtual and route.processed is not None:
        raise ScenarioError(("processed",), "a virtual node has no processed channel; remove 'processed'")
    for key in ("clock", "band", "clip", "dead", "lost"):
        if not is_virtual and getattr(node, key):
            raise ScenarioError((key,), f"impairments apply only to simulated nodes; remove '{key}' from this real one")
    if len(route.raw) != (mic_count := len(compute_mic_positions(node))):
        raise ScenarioError(("channels",), f"{len(route.raw)} channels for {mic_count} microphones")
    device_channels = [channel for other in routes if other.name == route.name for channel in other.channels]
    if len(set(device_channels)) < len(device_channels):
        raise ScenarioError(("channels",), f"a channel of '{route.name}' is used twice")
    if isinstance(device, SoundCardConfig):
        if device != card:
            raise ScenarioError(
                ("device",),
                "only the playback card can record; to use two cards, aggregate them in the operating system",
            )
        return
    if max(route.channels) >= (channel_count := channel_routing.count_stream_channels(routes, route)):
        raise ScenarioError(("channels",), f"expected channels 0 to {channel_count - 1}, got {max(route.channels)}")
    rate = channel_routing.get_stream_rate(scenario, device)
    if problem := check_bandwidth(channel_count, rate, device.baud, framed=device.framing == "link"):
        raise ScenarioError(("device",), problem)


def _validate_sources(scenario: AudioScenario, card: SoundCardConfig) -> None:
    name = next(speaker.device for speaker in scenario.speakers if speaker.device)
    source_keys = [(key, index) for key in ("speakers", "noise") for index in range(len(getattr(scenario, key)))]
    sources: list[Speaker | Noise] = [*scenario.speakers, *scenario.noise]
    for keys, source in zip(source_keys, sources, strict=True):
        if source.device != name and (source.device or keys[0] == "speakers"):
            raise ScenarioError(keys, f"all sources in a real room must use one card; set 'device: {name}'")
        if source.spl is not None and not card.calibration:
            raise ScenarioError(
                (*keys, "spl"), f"'{name}' needs a 'calibration' first; see 'speechrig devices calibrate'"
            )
        if 1 < len(card.calibration) <= source.channel:
            raise ScenarioError(
                (*keys, "channel"), f"the calibration of '{name}' has no value for channel {source.channel}"
            )
        if isinstance(source.at, RandomPosition):
            raise ScenarioError(
                (*keys, "at"), "a loudspeaker cannot move between trials; set 'at' to its fixed position"
            )
        if getattr(source, "kind", None) == "diffuse":
            raise ScenarioError((*keys, "kind"), "one loudspeaker cannot produce diffuse noise; use 'pink'")
    for keys, source, level in zip(source_keys, sources, compute_drive_levels(scenario, card), strict=True):
        if card.calibration and (spl := level + get_spl_offset(card, source.channel)) > card.most_spl:
            raise ScenarioError(
                keys, f"the level would be {spl:.0f} dB SPL, but the card's 'most_spl' is {card.most_spl:g}"
            )
        if level > MAX_LEVEL_DBFS:
            problem = f"the level would be {level:.0f} dBFS, and playback clips above {MAX_LEVEL_DBFS} dBFS"
            raise ScenarioError(keys, f"{problem}; lower it, or raise the amplifier's gain and recalibrate")


def validate_shared_rooms(points: Sequence[AudioScenario]) -> None:
    """Raise ScenarioError if sweep points that share a real room differ in its geometry."""
    layouts: dict[str, dict[tuple[str | int, ...], object]] = {}
    for scenario in points:
        if card := channel_routing.get_playback_card(scenario):
            layout = layouts.setdefault(card.room, {})
            if layout.setdefault(("room",), scenario.room) != scenario.room:
                raise ScenarioError(("room",), "a real room's size and RT60 cannot be swept")
            for speaker in scenario.speakers:
                if layout.setdefault(("channel", speaker.channel), speaker.at) != speaker.at:
                    raise ScenarioError(
                        ("speakers",), "a real loudspeaker's position cannot be swept; sweep its 'channel' too"
                    )
            for route in channel_routing.list_capture_routes(scenario):
                node = scenario.nodes[route.index]
                geometry = node.at, node.array
                if layout.setdefault((str(route.device.port), *route.raw), geometry) != geometry:
                    raise ScenarioError(("nodes", route.index), "a real microphone's position cannot be swept")
