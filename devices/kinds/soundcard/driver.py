"""A sound card, through PortAudio: playback, recording and dropout detection."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from devices.errors import DeviceError, Dropout

Audio = NDArray[np.floating[Any]]

DEFAULT_BUFFER_S = 0.2  # enough for a busy host; the delay is measured anyway
SETTLING_TIME_S = 0.4  # PortAudio reports spurious underflows for this long after a stream starts
STALL_TIMEOUT_S = 5  # how far a stream may fall behind before it counts as stopped
CLIPPING_LEVEL = 0.999


def import_portaudio() -> Any:
    """Return the `sounddevice` module. Raises DeviceError if it or PortAudio is not installed."""
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise DeviceError(f"a sound card needs the 'sound' extra and the PortAudio library ({error})") from None
    return sounddevice


def count_clipped_samples(audio: Audio) -> int:
    return int(np.count_nonzero(np.abs(audio) >= CLIPPING_LEVEL))


@dataclass
class Playback:
    """One signal that is being played, and what is recorded meanwhile."""

    signal: Audio
    """[samples, outputs]"""
    blocks: list[Audio] = field(default_factory=list)
    position: int = 0
    faults: set[str] = field(default_factory=set)
    output_time: float = math.inf
    """The `time.perf_counter` at which its first sample left the card, according to PortAudio."""
    input_time: float = math.inf
    """When the first recorded sample would have reached the host without block buffering."""
    finished: threading.Event = field(default_factory=threading.Event)

    @property
    def recording(self) -> Audio:
        """[inputs, samples]"""
        return np.concatenate(self.blocks)[: len(self.signal)].T


class SoundCardDriver:
    """Keeps one stream open, so that its latency is constant. It outputs silence between playbacks.

    `name` is words of the card's name and then of its API, or its number; None is the system's default.
    """

    def __init__(
        self, name: str | None, rate: int, outputs: int, inputs: int, buffer: float = DEFAULT_BUFFER_S
    ) -> None:
        self.rate = rate
        self._outputs = outputs
        self._inputs = inputs
        self._playback: Playback | None = None
        portaudio = import_portaudio()
        device = int(name) if name and name.isdecimal() else name
        stream_options = {"device": device, "samplerate": rate, "latency": buffer}

        def get_channel_count(direction: str, requested: int) -> int:
            """Avoid mono, in which a stereo card plays on both channels and records their mean."""
            if requested != 1:
                return requested
            return int(min(2, portaudio.query_devices(device, direction)[f"max_{direction}_channels"]))

        try:
            input_count = get_channel_count("input", inputs)
            output_count = get_channel_count("output", outputs)
            if outputs and inputs:
                self._stream = portaudio.Stream(
                    channels=(input_count, output_count), callback=self._process_block, **stream_options
                )
            elif outputs:
                self._stream = portaudio.OutputStream(
                    channels=output_count,
                    callback=lambda *arguments: self._process_block(None, *arguments),
                    **stream_options,
                )
            else:
                self._stream = portaudio.InputStream(
                    channels=input_count,
                    callback=lambda input_block, *arguments: self._process_block(input_block, None, *arguments),
                    **stream_options,
                )
            self._stream.start()
        except (portaudio.PortAudioError, ValueError) as error:
            requested = f"{outputs} outputs and {inputs} inputs at {rate} Hz"
            hint = "'speechrig devices cards' lists them"
            raise DeviceError(
                f"the sound card '{name or 'default'}' cannot open {requested}: {error}; {hint}"
            ) from None
        self.latency = float(np.sum(self._stream.latency))
        """Seconds from output to input as PortAudio reports them, which is unreliable."""
        self._output_latency = float(np.ravel(self._stream.latency)[-1])
        time.sleep(SETTLING_TIME_S + buffer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()

    def _process_block(
        self, input_block: Audio | None, output_block: Audio | None, frame_count: int, clock: Any, status: Any
    ) -> None:
        now = time.perf_counter()
        playback = self._playback
        if output_block is not None:
            output_block.fill(0)
        if playback is None or playback.finished.is_set():
            return
        if status:
            playback.faults.add(str(status))
        # A callback can only be late, so the earliest estimate is the best.
        if output_block is not None:
            chunk = playback.signal[playback.position : playback.position + frame_count]
            output_block[: len(chunk), : self._outputs] = chunk
            playback.output_time = min(playback.output_time, now + self._output_latency - playback.position / self.rate)
        playback.position += frame_count
        if input_block is not None:
            playback.blocks.append(input_block[:, : self._inputs].copy())
            playback.input_time = min(playback.input_time, now - playback.position / self.rate)
        if playback.position >= len(playback.signal):
            playback.finished.set()

    def play_signal(self, signal: Audio) -> Playback:
        """Play [outputs, samples], and record for as long. Raises Dropout."""
        playback = self._run_playback(signal, threading.Event())
        if playback.faults:
            raise Dropout(f"the sound card dropped samples ({', '.join(sorted(playback.faults))})")
        return playback

    def record_audio(self, seconds: float, stop: threading.Event) -> Playback:
        """Record for `seconds` or until `stop` is set. Dropouts are listed in `faults`, and raise nothing."""
        return self._run_playback(np.zeros((self._outputs, round(seconds * self.rate))), stop)

    def _run_playback(self, signal: Audio, stop: threading.Event) -> Playback:
        playback = Playback(np.clip(signal, -1, 1).T.astype(np.float32))
        deadline = time.perf_counter() + signal.shape[1] / self.rate + STALL_TIMEOUT_S
        self._playback = playback
        try:
            while not playback.finished.wait(0.05) and not (stop.is_set() and playback.blocks):
                if time.perf_counter() > deadline or not self._stream.active:
                    raise DeviceError(f"the sound card stopped after {playback.position} of {signal.shape[1]} samples")
        finally:
            self._playback = None
        return playback


def play_and_record(
    device: str | None, signal: Audio, rate: int, output_channels: Sequence[int], input_channels: Sequence[int]
) -> Audio:
    """Play [channels, samples] on `output_channels`, indexed from 0, and return [inputs, samples + latency].

    The recording starts with the playback, and is long enough to hold all of it.
    """
    with SoundCardDriver(device, rate, outputs=max(output_channels) + 1, inputs=max(input_channels) + 1) as card:
        routed = np.zeros((max(output_channels) + 1, signal.shape[1] + round(1.5 * card.latency * rate)), np.float32)
        routed[list(output_channels), : signal.shape[1]] = signal
        return card.play_signal(routed).recording[list(input_channels)]
