"""The `noise-matched-dtw` algorithm: adapts the recogniser to Session and Decisions."""

from bench.tasks.commands.algorithms.noise_matched_dtw.recogniser import recognise_words
from bench.tasks.commands.io_types import Decisions, Session
from bench.tasks.commands.schema import DtwSettings


def run_noise_matched_dtw(session: Session, settings: DtwSettings) -> Decisions:
    words = list(session.enrolment)
    distances, rejection_scores = recognise_words(list(session.enrolment.values()), session.tests, session.rate)
    nearest = [words[index] for index in distances.argmin(axis=1)]
    return Decisions(
        words=nearest,
        accepted=(rejection_scores <= settings.threshold).tolist(),
        doubt=rejection_scores.tolist(),
        distances=distances.min(axis=1).tolist(),
    )
