"""The multichannel signal that the loudspeakers play for one capture, and its timing."""

from dataclasses import dataclass

import numpy as np
import soxr

from bench.acoustics.noise import compute_rms, draw_noise
from bench.corpus.audio import read_mono
from bench.dsp.arrays import FloatArray
from bench.rig import channel_routing, sync_markers
from bench.rig.drive_levels import compute_drive_levels
from bench.scenario.device_schema import SoundCardConfig
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds

PAUSE_S = 0.6  # for reverberation to decay, or for noise to reach its steady state


@dataclass(frozen=True)
class PlaybackSequence:
    """A playback signal. Times are in seconds from its start."""

    signal: FloatArray
    """[outputs, samples]"""
    starts: list[float]
    """The start of the mixture, then of each talker's solo."""
    seconds: float
    """The duration of the mixture and of each solo."""
    marker_times: list[float]


def build_playback_sequence(
    scenario: AudioScenario,
    card: SoundCardConfig,
    speech: list[FloatArray],
    rate: int,
    seeds: Seeds,
    identity: tuple[str, ...],
    play_solos: bool,
) -> PlaybackSequence:
    """Return the sequence for each talker's `speech` [samples] at `rate`.

    Its order is: marker, wake words, mixture, solos, marker. Parts that the rig does not need are omitted.
    """
    levels = [10 ** (level / 20) for level in compute_drive_levels(scenario, card)]
    talker_channel = scenario.speakers[0].channel
    card_rate = card.rate
    sounds: list[tuple[float, int, FloatArray]] = []
    marker_times = []
    cursor_s = 0.0
    if is_background := identity[:1] == (channel_routing.BACKGROUND,):
        levels[0] *= compute_rms(speech[0])

    def add_sound(start_s: float, channel: int, sound: FloatArray, level: float) -> float:
        """Schedule `sound` at the RMS `level`, and return its end time."""
        sounds.append((start_s, channel, sound * (level / (compute_rms(sound) or 1))))
        return start_s + len(sound) / card_rate

    marker = sync_markers.generate_marker(card_rate)
    if is_recorded := bool(channel_routing.list_capture_routes(scenario)):
        marker_times.append(PAUSE_S / 2)
        cursor_s = add_sound(marker_times[0], talker_channel, marker, level=levels[0]) + PAUSE_S
    noise_start_s = cursor_s
    if scenario.noise:
        cursor_s += PAUSE_S
    if not is_background:
        consoles = channel_routing.find_consoles(scenario).values()
        wake_gaps = {console.wake: console.wake_gap for console in consoles if console.wake}
        for wake, gap in wake_gaps.items():
            cursor_s = add_sound(cursor_s, talker_channel, read_mono(wake, card_rate), level=levels[0]) + gap

    resampled_speech = [soxr.resample(signal, rate, card_rate) for signal in speech]
    seconds = max(speaker.start + len(signal) / rate for speaker, signal in zip(scenario.speakers, speech, strict=True))
    solos = [[k] for k in range(len(speech))] if play_solos and (len(speech) > 1 or scenario.noise) else []
    starts = []
    for talkers in [list(range(len(speech))), *solos]:
        cursor_s = _round_up_to_grid(cursor_s)
        starts.append(cursor_s)
        for k in talkers:
            speaker = scenario.speakers[k]
            add_sound(cursor_s + speaker.start, speaker.channel, resampled_speech[k], level=levels[k])
        cursor_s += seconds + (PAUSE_S if is_recorded else 0)
        if len(starts) == 1:
            noise_samples = round((cursor_s - noise_start_s) * card_rate)
            for index, (spec, level) in enumerate(zip(scenario.noise, levels[len(speech) :], strict=True)):
                rng = seeds.create_rng("noise", index, *identity)
                samples = round(noise_samples * rate / card_rate)
                noise = draw_noise(spec, np.zeros((1, 3)), samples=samples, rate=rate, rng=rng)
                add_sound(noise_start_s, spec.channel, soxr.resample(noise[0], rate, card_rate), level=level)
            if is_recorded and scenario.noise:
                cursor_s += PAUSE_S
    if is_recorded:
        cursor_s = _round_up_to_grid(cursor_s)
        marker_times.append(cursor_s)
        cursor_s = add_sound(cursor_s, talker_channel, marker, level=levels[0]) + PAUSE_S / 2

    signal = np.zeros(
        (channel_routing.count_card_channels(scenario, card)[0], round(cursor_s * card_rate) + 16), np.float32
    )
    for start_s, channel, sound in sounds:
        signal[channel, round(start_s * card_rate) :][: len(sound)] += sound
    return PlaybackSequence(signal=signal, starts=starts, seconds=seconds, marker_times=marker_times)


def _round_up_to_grid(time_s: float) -> float:
    """Round up to a multiple of 20 ms, which is a whole number of samples at the common sample rates."""
    return float(np.ceil(time_s * 50) / 50)
