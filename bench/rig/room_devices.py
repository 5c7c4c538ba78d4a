"""The devices of a real room: the sound card that plays, and the boards that listen."""

from collections.abc import Sequence
from contextlib import ExitStack

from bench.rig import channel_routing
from bench.scenario.device_schema import BoardConfig, SoundCardConfig
from bench.scenario.schema import AudioScenario
from devices.link.ports import lock_resource


def get_live_card(scenario: AudioScenario) -> SoundCardConfig | None:
    """Return the card that plays `scenario` in a real room, or None if the room is simulated or replayed."""
    return None if scenario.replay else channel_routing.get_playback_card(scenario)


def find_listening_boards(scenario: AudioScenario) -> dict[str, BoardConfig]:
    """Return, by name, the boards that listen to the playback in a real room."""
    if not get_live_card(scenario):
        return {}
    routes = channel_routing.list_capture_routes(scenario)
    nodes = {route.name: route.device for route in routes if isinstance(route.device, BoardConfig)}
    return {**nodes, **channel_routing.find_consoles(scenario)}


def lock_rooms(scenarios: Sequence[AudioScenario], exit_stack: ExitStack) -> None:
    """Lock each real room until `exit_stack` is closed, and check that its sound card opens. Raises DeviceError."""
    from devices.kinds.soundcard.driver import SoundCardDriver

    live_cards = [(card, scenario) for scenario in scenarios if (card := get_live_card(scenario))]
    for room in dict.fromkeys(card.room for card, _ in live_cards):
        exit_stack.enter_context(lock_resource("room", room, f"the room '{room}'"))
    streams = [
        (card.port, card.rate, *channel_routing.count_card_channels(scenario, card)) for card, scenario in live_cards
    ]
    for stream in dict.fromkeys(streams):
        with SoundCardDriver(*stream):
            pass
