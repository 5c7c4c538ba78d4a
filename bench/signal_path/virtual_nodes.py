"""Virtual nodes, which stream the simulated room's signals through serial ports as real nodes do."""

import time

import numpy as np

from bench.corpus.multichannel_audio import pad_or_trim, resample_audio
from bench.dsp.arrays import FloatArray
from bench.interfaces.hardware_session import HardwareSession, PlaybackCapture
from bench.rig import channel_routing
from bench.scenario.device_schema import MicNodeConfig as NodeSettings
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from bench.signal_path.protocol import SignalPath
from devices.backends.virtual_wire import Faults
from devices.kinds.mic_node.driver import MicNodeDriver, Pcm, StreamFormat
from devices.kinds.mic_node.virtual_board import VirtualMicNode
from devices.kinds.soundcard.driver import count_clipped_samples
from devices.link.connection import Address


def _quantise_audio(audio: FloatArray) -> Pcm:
    pcm: Pcm = np.clip(np.rint(audio * 2**15), -(2**15), 2**15 - 1).astype(np.int16)
    return pcm


class VirtualNodes:
    def __init__(
        self, scenario: AudioScenario, room: SignalPath, rate: int, seeds: Seeds, hardware: HardwareSession
    ) -> None:
        self._room = room
        self._rate = rate
        self._seeds = seeds
        self._hardware = hardware
        self._routes = channel_routing.list_capture_routes(scenario)
        self._boards: dict[str, tuple[VirtualMicNode, MicNodeDriver]] = {}
        for route in {route.name: route for route in self._routes}.values():
            device = route.device
            assert isinstance(device, NodeSettings)
            channel_count = channel_routing.count_stream_channels(self._routes, route)
            device_rate = channel_routing.get_stream_rate(scenario, device)
            stream = StreamFormat(channel_count, device_rate, device.framing == "link", "\n")
            board = VirtualMicNode(
                stream, Faults(**device.faults.model_dump()) if device.faults else Faults(), hardware.exit_stack
            )
            self._boards[route.name] = (
                board,
                MicNodeDriver(Address(board.port, device.baud, timeout=60), stream, hardware.exit_stack),
            )

    def record_playback(self, speech: list[FloatArray], identity: tuple[str, ...]) -> PlaybackCapture:
        """Simulate the room, stream its mixture through the nodes, and return what their drivers received."""
        signals = self._room.transmit_speech(speech, *identity)
        self._hardware.add_to_condition("clipped_samples", count_clipped_samples(signals.mixture))
        samples = signals.mixture.shape[1]
        inputs = {
            name: np.zeros((driver.stream.channels, samples), np.float32) for name, (_, driver) in self._boards.items()
        }
        channels = [(route.name, channel) for route in self._routes for channel in route.raw]
        for (name, channel), signal in zip(channels, signals.mixture, strict=True):
            inputs[name][channel] = signal
        received = self._stream_audio(inputs, identity)
        mixture = np.array([pad_or_trim(received[name][channel], samples) for name, channel in channels], np.float32)
        return PlaybackCapture(np.concatenate([mixture[None], _quantise_audio(signals.images) / np.float32(2**15)]))

    def _stream_audio(self, inputs: dict[str, FloatArray], identity: tuple[str, ...]) -> dict[str, FloatArray]:
        """Stream `inputs` [channels, samples] through all boards concurrently; return the received audio by name."""
        byte_counts = {}
        sample_counts = {}
        received = {}
        for name, (board, driver) in self._boards.items():
            pcm = _quantise_audio(resample_audio(inputs[name], self._rate, driver.stream.rate))
            byte_counts[name] = board.load_audio(pcm, self._seeds.create_rng("wire", name, *identity))
            sample_counts[name] = pcm.shape[1]
        for _, driver in self._boards.values():
            driver.start_recording()
        for name, (_, driver) in self._boards.items():
            while not driver.has_received(byte_counts[name]):
                time.sleep(0.005)
        for name, (_, driver) in self._boards.items():
            pcm, lost_samples = driver.stop_recording()
            self._hardware.add_to_condition("lost_samples", lost_samples + sample_counts[name] - pcm.shape[1])
            received[name] = resample_audio(pcm / np.float32(2**15), driver.stream.rate, self._rate)
        return received
