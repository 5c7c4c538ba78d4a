"""Transmission of one talker's clips with interfering talkers, through the scenario's optional front end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bench.corpus.subjects import Corpus, load_corpus
from bench.corpus.utterances import Utterance, draw_utterance
from bench.dsp.arrays import FloatArray
from bench.interfaces.task import Frontend
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from bench.signal_path.protocol import SignalPath

INTERFERER_SPEECH_S = 30  # looped as needed
FRONTEND_SEGMENT_S = 20  # the approximate length of each input to the front end


def load_interferer_corpus(scenario: AudioScenario, corpus: Corpus) -> Corpus:
    """Return the corpus of the talkers after the first: `scenario.interferers`, or else `corpus`.

    Raises ScenarioError if `speakers` is inconsistent with that.
    """
    if any(speaker.seconds for speaker in scenario.speakers):
        raise ScenarioError(("speakers",), "in this task a talker lasts as long as the recording; remove 'seconds'")
    if not scenario.interferers:
        return corpus
    if len(scenario.speakers) < 2:
        problem = "requires at least 2 entries in 'speakers' (the target and one per interferer)"
        raise ScenarioError(("interferers",), f"{problem}, got {len(scenario.speakers)}")
    with error_context("interferers"):
        return load_corpus(scenario.interferers)


def draw_interferers(
    scenario: AudioScenario, corpus: Corpus, target_subject: str, seeds: Seeds
) -> tuple[Utterance, ...]:
    """Return one utterance for each talker after the first, from distinct subjects other than `target_subject`."""
    count = max(0, len(scenario.speakers) - 1)
    others = [recordings for name, recordings in corpus.subjects.items() if name != target_subject]
    if len(others) < count:
        raise ScenarioError(
            ("speakers",),
            f"{count} interfering talkers need as many other subjects, got {len(others)}; set 'interferers'",
        )
    selected = seeds.create_rng("interferers").permutation(len(others))[:count]
    return tuple(
        draw_utterance(others[index], INTERFERER_SPEECH_S, seeds.create_rng("interference", k))
        for k, index in enumerate(selected)
    )


@dataclass(frozen=True)
class FrontendChain:
    """A signal path, the interferers' speech and an optional front end."""

    path: SignalPath
    rate: int
    interferers: Sequence[Utterance] = ()
    frontend: Frontend | None = None

    def receive_clips(
        self,
        clips: Sequence[FloatArray],
        identities: Sequence[Sequence[str]],
        score_stream: Callable[[list[FloatArray]], float],
    ) -> list[FloatArray]:
        """Return each clip [samples] as received at the first microphone, or at the front end's output.

        No reference signal selects among the front end's streams: the stream whose clips get the highest
        `score_stream` is used.
        """
        mixtures = self._generate_mixtures(clips, identities)
        if not self.frontend or not clips:
            return [mixture[0].copy() for mixture in mixtures]
        received: list[FloatArray] = []
        # One word is too short for the front end to adapt, so clips are concatenated, as on an always-on device.
        segment_count = max(1, round(sum(map(len, clips)) / self.rate / FRONTEND_SEGMENT_S))
        for clip_indices in np.array_split(np.arange(len(clips)), min(segment_count, len(clips))):
            segment = [next(mixtures) for _ in clip_indices]
            boundaries = np.cumsum([mixture.shape[1] for mixture in segment])[:-1]
            streams = self.frontend(np.concatenate(segment, axis=1), self.rate)
            received += max((np.split(stream, boundaries) for stream in streams), key=score_stream)
        return received

    def _generate_mixtures(
        self, clips: Sequence[FloatArray], identities: Sequence[Sequence[str]]
    ) -> Iterator[FloatArray]:
        interference = [utterance.read(self.rate) for utterance in self.interferers]
        offset = 0
        for clip, identity in zip(clips, identities, strict=True):
            others = [speech.take(np.arange(offset, offset + len(clip)), mode="wrap") for speech in interference]
            offset += len(clip)
            yield self.path.transmit_speech([clip, *others], *identity).mixture
