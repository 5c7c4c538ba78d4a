"""The phantom's utterances, with the start and end time of each phone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.phantom.phones import PHONES
from bench.tasks.silent_speech.phantom.settings import Phantom
from bench.tasks.silent_speech.phantom.syllables import Syllable, draw_syllable, select_prompts
from devices.ultrasound.capture import Segment

PhoneDurations = list[tuple[str, float]]

_MIN_PHONE_SECONDS = 0.02
_PAUSE_PROBABILITY = 0.05


@dataclass(frozen=True)
class Utterance:
    name: str
    fields: dict[str, str]
    """Subject, session and take, and a syllable's label."""
    seconds: float
    segments: tuple[Segment, ...]
    """The true phones and silences, without gaps from 0 to `seconds`."""


def generate_utterances(settings: Phantom) -> list[Utterance]:
    """Return the utterances of every subject."""
    generate = _generate_sentences if settings.sentences else _generate_syllable_clips
    return [
        utterance for subject in range(settings.subjects) for utterance in generate(settings, f"phantom{subject + 1}")
    ]


def _generate_sentences(settings: Phantom, subject: str) -> Iterator[Utterance]:
    for index in range(settings.sentences or 0):
        name = f"{subject}-{index + 1:05d}"
        fields = {"subject": subject, "session": str(index % settings.sessions + 1), "take": "1"}
        yield _build_utterance(name, fields, _draw_sentence(settings.seconds, settings.create_rng("timing", name)))


def _generate_syllable_clips(settings: Phantom, subject: str) -> Iterator[Utterance]:
    prompts = select_prompts(settings.syllables or 0, settings.create_rng("syllables"))
    for take in range(settings.takes):
        for index, syllable in enumerate(prompts):
            label = "".join(syllable)
            name = f"{subject}-{label}-{take + 1}"
            session = (index + take) % settings.sessions + 1
            fields = {"subject": subject, "session": str(session), "take": str(take + 1), "label": label}
            yield _build_utterance(name, fields, _draw_syllable_clip(syllable, settings.create_rng("timing", name)))


def _draw_sentence(mean_seconds: float, rng: np.random.Generator) -> PhoneDurations:
    before, after = rng.uniform(0.25, 0.7, 2) * min(1, mean_seconds / 4)
    # The last syllable overshoots the time that is left by about 0.18 s.
    remaining_seconds = mean_seconds * rng.uniform(0.7, 1.3) - before - after - 0.18
    duration_scale = rng.lognormal(-0.04, 0.1)
    durations = [(SILENCE, before)]
    while remaining_seconds > 0:
        pause = (SILENCE,) if len(durations) > 1 and rng.random() < _PAUSE_PROBABILITY else ()
        syllable_durations = _draw_durations(
            pause + draw_syllable(rng), duration_scale=duration_scale * rng.lognormal(0, 0.15), log_std=0.27, rng=rng
        )
        remaining_seconds -= sum(seconds for _, seconds in syllable_durations)
        durations += syllable_durations
    return [*durations, (SILENCE, after)]


def _draw_syllable_clip(syllable: Syllable, rng: np.random.Generator) -> PhoneDurations:
    # An isolated syllable is lengthened to about 0.7 s, however many phones it has.
    duration_scale = rng.lognormal(0, 0.12) * 0.68 / sum(PHONES[phone].seconds for phone in syllable)
    before = rng.uniform(0.2, 0.48)
    after = max(0.15, rng.normal(0.7, 0.1) - before)
    return [
        (SILENCE, before),
        *_draw_durations(syllable, duration_scale=duration_scale, log_std=0.18, rng=rng),
        (SILENCE, after),
    ]


def _draw_durations(
    phones: tuple[str, ...], duration_scale: float, log_std: float, rng: np.random.Generator
) -> PhoneDurations:
    return [
        (phone, max(_MIN_PHONE_SECONDS, PHONES[phone].seconds * duration_scale * rng.lognormal(0, log_std)))
        for phone in phones
    ]


def _build_utterance(name: str, fields: dict[str, str], durations: PhoneDurations) -> Utterance:
    edges = np.cumsum([0, *(seconds for _, seconds in durations)]).round(4).tolist()
    segments = tuple(Segment(edges[i], edges[i + 1], phone) for i, (phone, _) in enumerate(durations))
    return Utterance(name, fields, edges[-1], segments)
