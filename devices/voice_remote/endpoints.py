"""Endpoint detection from the levels of the short-time energy-frequency value (16 levels per doubling, or 3 dB)."""

from devices.voice_remote.arithmetic import NumericArray

NOISE_FLOOR_MARGIN = 32
MIN_PEAK_MARGIN = 96
MAX_PEAK_MARGIN = 192
HANGOVER_FRAMES = 15  # so that the closure of a stop consonant does not end the word


def find_word(levels: NumericArray) -> slice:
    """Return the frames around the peak of `levels` that reach a threshold, bridging gaps up to the hangover.

    The threshold is above the noise floor, but is clamped to a range below the peak: in a clip without silence the
    quietest frame is speech, and digital silence has no noise floor.
    """
    if not len(levels):
        return slice(0, 0)
    peak = int(levels.argmax())
    threshold = min(
        max(levels.min() + NOISE_FLOOR_MARGIN, levels[peak] - MAX_PEAK_MARGIN), levels[peak] - MIN_PEAK_MARGIN
    )
    active_frames = (levels >= threshold).nonzero()[0].tolist()
    first = last = active_frames.index(peak)
    while first > 0 and active_frames[first] - active_frames[first - 1] <= HANGOVER_FRAMES:
        first -= 1
    while last + 1 < len(active_frames) and active_frames[last + 1] - active_frames[last] <= HANGOVER_FRAMES:
        last += 1
    return slice(active_frames[first], active_frames[last] + 1)
