"""The paper's recogniser on the host, in floating or in fixed point."""

import numpy as np
import soxr

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.commands.algorithms.floating_point import FLOATING_POINT
from bench.tasks.commands.io_types import Decisions, Session
from bench.tasks.commands.schema import LpcSettings
from devices.voice_remote.arithmetic import Arithmetic
from devices.voice_remote.fixed_point import FIXED_POINT
from devices.voice_remote.messages import RATE, Verdict
from devices.voice_remote.recogniser import Match, Vocabulary, extract_utterance
from lab.errors import UserError

MAX_REJECTION_SCORE = 1e6


def run_lpc_vq(session: Session, settings: LpcSettings) -> Decisions:
    return build_decisions(
        session, match_tests(session, FLOATING_POINT, settings.codewords), FLOATING_POINT.unit_distance
    )


def run_lpc_vq_fixed(session: Session, settings: LpcSettings) -> Decisions:
    return build_decisions(session, match_tests(session, FIXED_POINT, settings.codewords), FIXED_POINT.unit_distance)


def convert_to_pcm(clip: FloatArray, rate: int) -> IntArray:
    """Return `clip` as the remote's ADC would produce it: int16 at 8 kHz, clipped."""
    resampled = clip if rate == RATE else soxr.resample(clip, rate, RATE)
    return np.asarray(np.clip(np.rint(32768 * resampled), -32768, 32767), np.int16)


def match_tests(session: Session, arithmetic: Arithmetic, codewords: int) -> list[Match]:
    """Enrol the session's words with `codewords` codewords each, and return the match for each test."""
    vocabulary = Vocabulary(arithmetic, codewords)
    for word, clips in session.enrolment.items():
        takes = [extract_utterance(convert_to_pcm(clip, session.rate), arithmetic).frames for clip in clips]
        if not all(map(len, takes)):
            raise UserError(f"an enrolment take of '{word}' is shorter than the minimum of one frame (32 ms)")
        vocabulary.add_word(takes)
    return [
        vocabulary.match_utterance(extract_utterance(convert_to_pcm(clip, session.rate), arithmetic))
        for clip in session.tests
    ]


def build_decisions(session: Session, results: list[Match], unit_distance: float) -> Decisions:
    """Convert `results` to Decisions. `unit_distance` is the arithmetic's representation of a distance of 1."""
    words = list(session.enrolment)
    return Decisions(
        words=[None if match.word_index is None else words[match.word_index] for match in results],
        accepted=[match.verdict == Verdict.ACCEPTED for match in results],
        doubt=[_compute_rejection_score(match) for match in results],
        distances=[match.distance / unit_distance for match in results],
    )


def _compute_rejection_score(match: Match) -> float:
    if match.threshold and match.verdict in (Verdict.ACCEPTED, Verdict.REJECTED):
        return match.distance / match.threshold
    return MAX_REJECTION_SCORE
