"""The signal path through real or virtual devices, or through their captures from an earlier run."""

from collections.abc import Callable

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.interfaces.hardware_session import HardwareSession, PlaybackCapture, ProcessedCapture
from bench.rig import channel_routing
from bench.rig.console_detection import parse_response
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from bench.signal_path.protocol import ReceivedSignals
from lab.errors import UserError
from lab.notebook.records import Artefact


class HardwarePath:
    """Derives all signals from `PlaybackCapture`s, whether live or replayed, so that a replay is exact."""

    def __init__(
        self,
        scenario: AudioScenario,
        rate: int,
        positions: FloatArray | None,
        seeds: Seeds,
        tail_s: float,
        hardware: HardwareSession,
        play_solos: bool,
    ) -> None:
        self._rate = rate
        self._hardware = hardware
        self._consoles = channel_routing.find_consoles(scenario)
        routes = channel_routing.list_capture_routes(scenario)
        self._mic_count = sum(len(route.raw) for route in routes)
        first_rows = np.cumsum([0, *(len(route.raw) for route in routes)])
        self._processed_nodes = {
            route.node: int(first_rows[index]) for index, route in enumerate(routes) if route.processed is not None
        }
        self.conditions = hardware.conditions
        self.artefacts: list[Artefact] = []
        self._record: Callable[[list[FloatArray], tuple[str, ...]], PlaybackCapture]
        if hardware.replaying:
            if missing := {*self._consoles, *self._processed_nodes} - set(hardware.observations):
                raise UserError(f"the replayed run has no capture from '{min(missing)}'")
        elif card := channel_routing.get_playback_card(scenario):
            from bench.signal_path.hardware_room import HardwareRoom

            play_solos = play_solos or bool(self._processed_nodes)
            self._record = HardwareRoom(
                scenario, card, rate=rate, seeds=seeds, tail_s=tail_s, hardware=hardware, play_solos=play_solos
            ).record_playback
        else:
            from bench.signal_path.simulated_room import SimulatedRoom
            from bench.signal_path.virtual_nodes import VirtualNodes

            assert scenario.room and positions is not None
            room = SimulatedRoom(scenario, scenario.room, rate=rate, positions=positions, seeds=seeds, tail_s=tail_s)
            self.conditions |= room.conditions
            self.artefacts += room.artefacts
            self._record = VirtualNodes(scenario, room, rate=rate, seeds=seeds, hardware=hardware).record_playback

    def transmit_speech(self, speech: list[FloatArray], *identity: str) -> ReceivedSignals:
        capture = self._hardware.record_or_replay(identity, lambda: self._record(speech, identity))
        for name, console in self._consoles.items():
            if output := capture.lines.get(name):
                self._hardware.observations[name].results.append(
                    parse_response(console, output["lines"], output["seconds"])
                )
        mixture = capture.audio[0]
        images = capture.audio[1:] if len(capture.audio) > 1 else capture.audio
        for index, (node, first_row) in enumerate(self._processed_nodes.items()):
            processed = ProcessedCapture(
                output=mixture[self._mic_count + index],
                raw=mixture[first_row],
                reference=images[0, first_row],
                rate=self._rate,
            )
            self._hardware.observations[node].results.append(processed)
        if self._mic_count:
            mixture = mixture[: self._mic_count]
            images = images[:, : self._mic_count]
        else:  # only consoles are listening, so the played speech is the only signal
            mixture = speech[0][None]
            images = mixture[None]
        return ReceivedSignals(images, mixture - images.sum(axis=0), mixture)
