"""The output level of each loudspeaker of a rig."""

import math

from bench.scenario.device_schema import SoundCardConfig
from bench.scenario.schema import AudioScenario

SAFE_LEVEL_DBFS = -30.0
"""The RMS of a talker with no `spl`, and of the noise that a card is calibrated with, in dB of full scale."""


def get_spl_offset(card: SoundCardConfig, channel: int) -> float:
    """Return the offset from an output's dBFS to dB SPL at the boards, or 0 if `card` is not calibrated."""
    return card.calibration[channel % len(card.calibration)] - SAFE_LEVEL_DBFS if card.calibration else 0


def compute_drive_levels(scenario: AudioScenario, card: SoundCardConfig) -> list[float]:
    """Return the RMS level of each talker, then of each noise, in dBFS."""
    default_level = SAFE_LEVEL_DBFS + get_spl_offset(card, scenario.speakers[0].channel)
    talker_levels = [
        (default_level if speaker.spl is None else speaker.spl) + speaker.level for speaker in scenario.speakers
    ]
    speech_level = 10 * math.log10(sum(10 ** (level / 10) for level in talker_levels))
    noise_levels = [speech_level - noise.snr if noise.spl is None else noise.spl for noise in scenario.noise]
    levels_and_sources = zip((*talker_levels, *noise_levels), (*scenario.speakers, *scenario.noise), strict=True)
    return [level - get_spl_offset(card, source.channel) for level, source in levels_and_sources]
