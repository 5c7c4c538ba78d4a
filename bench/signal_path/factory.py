"""Selection of the signal path that a scenario describes."""

from bench.dsp.arrays import FloatArray
from bench.interfaces.hardware_session import HardwareSession
from bench.rig import channel_routing
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from bench.signal_path.protocol import SignalPath


def get_path_kind(scenario: AudioScenario) -> str:
    """Return the kind of the scenario's signal path, as stored in `trials.path_kind`."""
    if channel_routing.has_audio_devices(scenario):
        if scenario.replay:
            return "replayed"
        return "hardware" if channel_routing.get_playback_card(scenario) else "virtual"
    if not scenario.room:
        return "direct"
    return "measured" if scenario.room.responses else "simulated"


def open_signal_path(
    scenario: AudioScenario,
    rate: int,
    positions: FloatArray | None,
    seeds: Seeds,
    tail_s: float = 0,
    hardware: HardwareSession | None = None,
    play_solos: bool = False,
) -> SignalPath:
    """Return the signal path for one trial, with the talkers at `positions` [talkers, 3].

    The microphones record for `tail_s` seconds after the last talker stops. A real room returns the talkers' images
    only with `play_solos`, which also plays each talker alone.
    """
    if channel_routing.has_audio_devices(scenario):
        from bench.signal_path.hardware_path import HardwarePath

        assert hardware
        return HardwarePath(
            scenario,
            rate=rate,
            positions=positions,
            seeds=seeds,
            tail_s=tail_s,
            hardware=hardware,
            play_solos=play_solos,
        )
    if scenario.room and positions is not None:
        from bench.signal_path.simulated_room import SimulatedRoom

        return SimulatedRoom(scenario, scenario.room, rate=rate, positions=positions, seeds=seeds, tail_s=tail_s)
    from bench.signal_path.direct import DirectPath

    return DirectPath(scenario.noise, rate, seeds)
