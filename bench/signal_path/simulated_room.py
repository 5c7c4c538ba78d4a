"""The signal path through a room, simulated or measured."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.signal import oaconvolve

from bench.acoustics.decay import compute_decay_curves
from bench.acoustics.measured_rir import load_measured_responses
from bench.acoustics.node_impairments import apply_band_and_clock, build_live_mic_mask
from bench.acoustics.noise import compute_rms, compute_snr_gain, draw_noise, generate_noise_rows
from bench.acoustics.shoebox import DELAY_SAMPLES
from bench.acoustics.simulated_rir import simulate_responses
from bench.dsp.arrays import FloatArray
from bench.scenario.geometry import build_array_layout, compute_mic_positions, get_room_outline
from bench.scenario.scene_schema import Node, Room
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from bench.signal_path.protocol import ReceivedSignals
from lab.notebook import artefacts
from lab.notebook.records import Artefact

SPEECH_RMS = 0.03
"""The RMS of a talker at level 0, at 1 m in free field: about -30 dBFS."""
MAX_BATCH_SAMPLES = 1 << 22  # summed over all the microphones that are rendered together


class SimulatedRoom:
    """Convolves speech with a room's responses. The microphones record for `tail_s` after the last talker stops."""

    def __init__(
        self, scenario: AudioScenario, room: Room, rate: int, positions: FloatArray, seeds: Seeds, tail_s: float = 0
    ) -> None:
        self.scenario = scenario
        self.room = room
        self._rate = rate
        self._seeds = seeds
        self._tail_s = tail_s
        self._mics = build_array_layout(scenario.nodes)[0]
        sources = np.array([*positions, *(noise.at for noise in scenario.noise if noise.at)])
        if room.responses:
            self._responses, self.conditions = load_measured_responses(
                room.responses, sources, nodes=scenario.nodes, rate=rate
            )
        else:
            seed = int(seeds.create_rng("room").integers(2**31))
            self._responses, rt60 = simulate_responses(room, sources, mics=self._mics, rate=rate, seed=seed)
            self.conditions = {"rt60": rt60}
        self.artefacts = [self._build_floor_plan(positions), _build_decay_curve(self._responses[0, 0], rate)]

    def transmit_speech(self, speech: list[FloatArray], *identity: str) -> ReceivedSignals:
        return self.render_scene(speech, identity, len(self._mics))

    def render_scene(
        self, speech: list[FloatArray], identity: Sequence[str], component_mic_count: int
    ) -> ReceivedSignals:
        """Like `transmit_speech`, but limit the images and noise to the first `component_mic_count` microphones."""
        scenario = self.scenario
        rate = self._rate
        starts = [round(speaker.start * rate) for speaker in scenario.speakers]
        samples = max(start + len(signal) for start, signal in zip(starts, speech, strict=True))
        samples += round(self._tail_s * rate)
        gains = [
            SPEECH_RMS * 10 ** (speaker.level / 20) / (compute_rms(signal) or 1)
            for signal, speaker in zip(speech, scenario.speakers, strict=True)
        ]
        images = np.empty((len(speech), component_mic_count, samples), np.float32)
        noise = np.empty((component_mic_count, samples), np.float32)
        mixture = np.empty((len(self._mics), samples), np.float32)
        streams = self._open_noise_streams(len(speech), samples, identity)
        noise_gains: list[float] = []
        for node, mic_indices, rows in self._split_mic_batches(samples):
            # A node that starts late or runs slow records reverberation from after the scene's end.
            batch_images = np.zeros((len(speech), len(mic_indices), samples + self._responses.shape[2]), np.float32)
            for k, (signal, start) in enumerate(zip(speech, starts, strict=True)):
                image = oaconvolve(signal[None], gains[k] * self._responses[k, rows], axes=1)[:, DELAY_SAMPLES:]
                batch_images[k, :, start : start + image.shape[1]] = image
            batch_noise = np.zeros((len(mic_indices), samples), np.float32)
            for index, (spec, stream) in enumerate(zip(scenario.noise, streams, strict=True)):
                unscaled = np.array([next(stream) for _ in mic_indices])
                if rows.start == 0:
                    noise_gains.append(compute_snr_gain(spec, unscaled[0], batch_images[:, 0, :samples].sum(axis=0)))
                batch_noise += noise_gains[index] * unscaled
            components = [apply_band_and_clock(node, image, rate=rate, samples=samples) for image in batch_images]
            components.append(apply_band_and_clock(node, batch_noise, rate=rate, samples=samples, looped=True))
            live_mask = build_live_mic_mask(node, mic_indices)
            mixture[rows] = live_mask * sum(components)
            if node.clip:
                np.clip(mixture[rows], -node.clip, node.clip, out=mixture[rows])
            if rows.start == 0:
                live_mask[0] = 1  # a dead reference microphone still has unmuted reference signals
            for destination, component in zip([*images, noise], components, strict=True):
                destination[rows] = (live_mask * component)[: len(destination[rows])]
        return ReceivedSignals(images, noise, mixture)

    def _split_mic_batches(self, samples: int) -> Iterator[tuple[Node, range, slice]]:
        """Yield batches of microphones: their node, their indices in the node, and their rows in the scene."""
        first_row = 0
        batch_size = max(1, MAX_BATCH_SAMPLES // samples)
        for node in self.scenario.nodes:
            mics = range(len(compute_mic_positions(node)))
            for start in mics[::batch_size]:
                mic_indices = mics[start : start + batch_size]
                yield node, mic_indices, slice(first_row + mic_indices.start, first_row + mic_indices.stop)
            first_row += len(mics)

    def _open_noise_streams(
        self, talker_count: int, samples: int, identity: Sequence[str]
    ) -> list[Iterator[FloatArray]]:
        """Return one iterator per noise, which yields its unscaled signal [samples] at each microphone in turn."""
        streams: list[Iterator[FloatArray]] = []
        noise_responses = iter(self._responses[talker_count:])
        for index, spec in enumerate(self.scenario.noise):
            rng = self._seeds.create_rng("noise", index, *identity)
            if spec.at:
                # The source starts early, so that its reverberation is in steady state at sample 0.
                lead_samples = self._responses.shape[2] - 1
                source = draw_noise(
                    spec, np.array([spec.at]), samples=samples + lead_samples, rate=self._rate, rng=rng
                )[0]
                streams.append(map(partial(oaconvolve, source, mode="valid"), next(noise_responses)))
            else:
                streams.append(generate_noise_rows(spec, self._mics, samples=samples, rate=self._rate, rng=rng))
        return streams

    def _build_floor_plan(self, positions: FloatArray) -> Artefact:
        markers = [
            ("talker", f"talker {k}", position)
            for k, position in enumerate(positions, 1)
            if np.isfinite(position).all()
        ]
        for j, node in enumerate(self.scenario.nodes, 1):
            markers.append(("node", node.name or f"node {j}", node.at))
            markers += [("microphone", "", mic) for mic in compute_mic_positions(node)]
        markers += [("noise", f"{noise.kind} noise", noise.at) for noise in self.scenario.noise if noise.at]
        if not self.room.responses:
            return artefacts.build_floor_plan("room", get_room_outline(self.room)[0], markers)
        # A measured room's walls are unknown, so a bounding box is drawn instead.
        points = np.array([at for *_, at in markers])[:, :2]
        west, south = points.min(axis=0) - 0.5
        east, north = points.max(axis=0) + 0.5
        return artefacts.build_floor_plan(
            "layout", [[west, south], [east, south], [east, north], [west, north]], markers
        )


def _build_decay_curve(response: FloatArray, rate: int) -> Artefact:
    curve = compute_decay_curves(response[None])[0]
    indices = np.linspace(0, np.count_nonzero(curve > -60) - 1, 40).astype(int)
    return artefacts.build_curve("energy decay, talker 1", "seconds", indices / rate, "dB", curve[indices])
