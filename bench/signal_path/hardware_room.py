"""Playback through loudspeakers in a real room, and capture from its microphones and consoles."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bench.corpus.multichannel_audio import pad_or_trim, resample_audio
from bench.dsp.arrays import FloatArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.interfaces.hardware_session import DeviceObservation, HardwareSession, PlaybackCapture
from bench.rig import channel_routing, sync_markers
from bench.rig.console_detection import ConsoleMonitor
from bench.rig.drive_levels import compute_drive_levels
from bench.scenario.device_schema import SoundCardConfig
from bench.scenario.geometry import compute_mic_positions
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from bench.signal_path.playback_sequence import PlaybackSequence, build_playback_sequence
from devices.errors import DeviceError, Dropout
from devices.kinds.mic_node.driver import MicNodeDriver, StreamFormat
from devices.kinds.soundcard.driver import SoundCardDriver, count_clipped_samples

MAX_ATTEMPTS = 3
TRANSFER_LATENCY_S = 0.3  # the time that a node's last samples may take to arrive


@contextmanager
def _prefix_device_errors(name: str) -> Iterator[None]:
    """Re-raise a DeviceError as the same type, with the device's name in its message."""
    try:
        yield
    except DeviceError as error:
        raise type(error)(f"device '{name}': {error}") from None


class HardwareRoom:
    """Opens one trial's sound card, nodes and consoles. `open_signal_path` describes the parameters."""

    def __init__(
        self,
        scenario: AudioScenario,
        card: SoundCardConfig,
        rate: int,
        seeds: Seeds,
        tail_s: float,
        hardware: HardwareSession,
        play_solos: bool,
    ) -> None:
        self._scenario = scenario
        self._card_config = card
        self._rate = rate
        self._seeds = seeds
        self._tail_s = tail_s
        self._hardware = hardware
        self._play_solos = play_solos
        self._routes = channel_routing.list_capture_routes(scenario)
        consoles = channel_routing.find_consoles(scenario)
        self._listen_s = max((console.listen for console in consoles.values()), default=0)
        outputs, inputs = channel_routing.count_card_channels(scenario, card)
        self._card = hardware.exit_stack.enter_context(
            SoundCardDriver(card.port, card.rate, outputs, inputs, card.buffer)
        )
        self._nodes: dict[str, MicNodeDriver] = {}
        for route in self._routes:
            observation = DeviceObservation(f"{route.device.kind} {route.device.port or 'default'}")
            hardware.observations[route.node] = observation
            if not isinstance(device := route.device, SoundCardConfig):
                channel_count = channel_routing.count_stream_channels(self._routes, route)
                device_rate = channel_routing.get_stream_rate(scenario, device)
                stream = StreamFormat(channel_count, device_rate, device.framing == "link", device.start, device.stop)
                if route.name not in self._nodes:
                    with _prefix_device_errors(route.name):
                        self._nodes[route.name] = MicNodeDriver(
                            hardware.addresses[route.name], stream, hardware.exit_stack
                        )
                link = self._nodes[route.name].link
                observation.firmware = hardware.addresses[route.name].describe_firmware(
                    link.identity.firmware if link else None
                )
        self._latency_correction_s = 0.0 if card.loopback is None else self._measure_latency(card.loopback, outputs)
        self._console_monitor = ConsoleMonitor(consoles, hardware)

    def _measure_latency(self, loopback: int, outputs: int) -> float:
        """Return the card's actual output latency minus the latency that PortAudio reports, in seconds."""
        rate = self._card.rate
        level = compute_drive_levels(self._scenario, self._card_config)[0]
        chirp = sync_markers.generate_marker(rate) * 10 ** (level / 20)
        signal = np.zeros((outputs, 2 * len(chirp) + round(2 * self._card.latency * rate)), np.float32)
        signal[self._scenario.speakers[0].channel, : len(chirp)] = chirp
        playback = self._card.play_signal(signal)
        if (marker_index := sync_markers.find_marker(playback.recording[loopback], rate)) is None:
            raise DeviceError(f"the sound card's 'loopback', input {loopback}, does not receive the talker's channel")
        self._hardware.conditions["card_latency_ms"] = 1000 * marker_index / rate
        return playback.input_time + marker_index / rate - playback.output_time

    def record_playback(self, speech: list[FloatArray], identity: tuple[str, ...]) -> PlaybackCapture:
        """Play each talker's `speech` [samples] and return the capture. A Dropout is retried, up to `MAX_ATTEMPTS`."""
        sequence = build_playback_sequence(
            self._scenario,
            self._card_config,
            speech=speech,
            rate=self._rate,
            seeds=self._seeds,
            identity=identity,
            play_solos=self._play_solos,
        )
        if not (self._routes or self._console_monitor.has_boards):
            return PlaybackCapture(np.zeros((1, 0, 0), np.float32))  # every console has failed
        self._hardware.add_to_condition("clipped_samples", count_clipped_samples(sequence.signal))
        for _ in range(MAX_ATTEMPTS - 1):
            try:
                return self._play_sequence(sequence)
            except Dropout:
                self._hardware.add_to_condition("dropouts", 1)
                time.sleep(self._listen_s)  # so that late detections do not count for the retry
        return self._play_sequence(sequence)

    def _play_sequence(self, sequence: PlaybackSequence) -> PlaybackCapture:
        card = self._card
        self._console_monitor.wait_for_refractory()
        for name, node in self._nodes.items():
            with _prefix_device_errors(name):
                node.start_recording()
        card_records = any(route.name not in self._nodes for route in self._routes)
        latency_padding = round(1.5 * card.latency * card.rate) if card_records else 0
        recordings: dict[str, tuple[FloatArray, int]] = {}
        try:
            playback = card.play_signal(pad_or_trim(sequence.signal, sequence.signal.shape[1] + latency_padding))
            start_time = playback.output_time + self._latency_correction_s
            end_s = sequence.signal.shape[1] / card.rate + (TRANSFER_LATENCY_S if self._nodes else 0)
            end_s = max(end_s, sequence.starts[0] + sequence.seconds + self._listen_s)
            time.sleep(max(0, start_time + end_s - time.perf_counter()))
        finally:
            for name, node in self._nodes.items():
                with _prefix_device_errors(name):
                    pcm, lost_samples = node.stop_recording()
                self._hardware.add_to_condition("lost_samples", lost_samples)
                recordings[name] = pcm / np.float32(2**15), node.stream.rate
        segments = {}
        for route in self._routes:
            if route.name not in segments:
                audio, rate = recordings.get(route.name) or (playback.recording, card.rate)
                with _prefix_device_errors(route.name):
                    segments[route.name] = self._extract_segments(audio, rate, route=route, sequence=sequence)
        channels = [(route.name, channel) for route in self._routes for channel in route.raw]
        channels += [(route.name, route.processed) for route in self._routes if route.processed is not None]
        rows = [segments[name][:, channel] for name, channel in channels]
        audio = np.stack(rows, axis=1).astype(np.float32) if rows else np.zeros((1, 0, 0), np.float32)
        return PlaybackCapture(
            audio, self._console_monitor.collect_lines(start_time + sequence.starts[0], sequence.seconds)
        )

    def _extract_segments(
        self, audio: FloatArray, rate: int, route: channel_routing.CaptureRoute, sequence: PlaybackSequence
    ) -> FloatArray:
        """Return the mixture and the solos [segments, channels, samples] from one device's `audio` at `rate`.

        Clock drift is corrected between segments but not within them. Raises Dropout if the markers are not found.
        """
        interval_s = sequence.marker_times[1] - sequence.marker_times[0]
        first_channel = audio[route.raw[0]]
        search_samples = len(first_channel) - round((1 - sync_markers.MAX_DRIFT) * interval_s * rate)
        if search_samples < sync_markers.DURATION_S * rate:
            raise Dropout(f"received {len(first_channel) / rate:.1f} s of audio, expected over {interval_s:.1f} s")
        if (marker_index := sync_markers.find_marker(first_channel[:search_samples], rate)) is None:
            raise Dropout(f"no sync marker on channel {route.raw[0]}; check the level and 'channels'")
        clock_ratio = sync_markers.estimate_clock_ratio(
            first_channel, rate, first_index=marker_index, interval_s=interval_s
        )
        if clock_ratio is None:
            raise Dropout(f"samples were lost, or the sample rate differs by over 0.1 % from {rate} Hz")
        if route.name not in self._nodes:
            self._hardware.conditions["card_latency_ms"] = 1000 * (marker_index / rate - sequence.marker_times[0])
        self._hardware.conditions[f"drift_ppm {route.name}"] = 1e6 * (clock_ratio - 1)
        used_channels = [channel for other in self._routes if other.name == route.name for channel in other.channels]
        self._hardware.add_to_condition("clipped_samples", count_clipped_samples(audio[used_channels]))

        source = self._scenario.speakers[0].at
        mic = compute_mic_positions(self._scenario.nodes[route.index])[0]
        flight_time_s = float(np.linalg.norm(mic - np.array(source))) / SPEED_OF_SOUND if source else 0
        start_indices = [
            marker_index + (start - sequence.marker_times[0] - flight_time_s) * rate * clock_ratio
            for start in sequence.starts
        ]
        seconds = sequence.seconds + self._tail_s
        rounding_shift = round(start_indices[0]) - start_indices[0]  # the mixture then needs no interpolation
        segments = [
            sync_markers.extract_segment(audio, start_index + rounding_shift, round(seconds * rate))
            for start_index in start_indices
        ]
        samples = round(seconds * self._rate)
        return np.array([pad_or_trim(resample_audio(segment, rate, self._rate), samples) for segment in segments])
