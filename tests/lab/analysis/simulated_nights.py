"""Nights of synthetic scores, taken through the gate and its retests as the runner would."""

from dataclasses import dataclass

import numpy as np

from bench.runner.options import DEFAULT_RETESTS
from bench.tasks.commands.metrics import METRICS
from bench.tasks.separation import TASK
from lab.analysis.evidence import PairedScores, assess_pairs
from lab.analysis.gate import classify_evidence
from lab.analysis.reducers import Sample

DECLARED = {metric.name: metric.to_record() for metric in (*METRICS, *TASK.metrics)}


@dataclass
class SimulatedFigure:
    metric: dict
    reference: np.ndarray
    draw_attempt: object
    items: np.ndarray
    trials: np.ndarray
    talkers: np.ndarray

    def assess_attempts(self, attempts):
        ones = np.ones(len(self.reference))
        sample = Sample(self.reference.astype(float), ones, -ones, self.items)
        pairs = PairedScores(sample, np.array(attempts, float), self.trials, self.talkers)
        return assess_pairs(pairs, self.metric, exact=True)


def build_scene_figure(rng, scene_count, draw_noise, loss=0.0, is_deterministic=False):
    """SDR of two talkers a scene. `draw_noise(size)` gives what one run adds to each scene's true value."""
    truth = 10 - rng.gamma(4, 1.5, 2 * scene_count)
    fixed = draw_noise(scene_count)

    def draw_attempt():
        return truth - loss + np.repeat(fixed if is_deterministic else draw_noise(scene_count), 2)

    scenes = np.repeat(np.arange(scene_count), 2)
    reference = truth + np.repeat(draw_noise(scene_count), 2)
    return SimulatedFigure(DECLARED["sdr"], reference, draw_attempt, scenes, scenes, np.arange(2 * scene_count))


def build_word_figure(rng, talker_count, word_count, loss=0.0):
    """Accuracy on a rig, where each word has a probability of its own, 0.85 on average."""
    probabilities = rng.beta(1.7, 0.3, talker_count * word_count)
    talkers = np.repeat(np.arange(talker_count), word_count)

    def draw_attempt(factor=1 - loss):
        return rng.random(len(probabilities)) < factor * probabilities

    return SimulatedFigure(
        DECLARED["accuracy"], draw_attempt(1), draw_attempt, np.arange(len(talkers)), talkers, talkers
    )


def build_trigger_figure(rng, reference_rate, rate):
    one = np.zeros(1, int)
    reference = rng.poisson(reference_rate, 1)
    return SimulatedFigure(DECLARED["false_triggers"], reference, lambda: rng.poisson(rate, 1), one, one, one)


def simulate_night(figures):
    """Return each figure's verdict. All the figures belong to one algorithm, so a retest repeats them all."""
    attempts = [[] for _ in figures]
    for _ in range(1 + DEFAULT_RETESTS):
        for own, figure in zip(attempts, figures, strict=True):
            own.append(figure.draw_attempt())
        evidence = [figure.assess_attempts(own) for own, figure in zip(attempts, figures, strict=True)]
        verdicts = [decision.verdict for decision in classify_evidence(evidence)]
        is_open = (v == "maybe worse" and not e.deterministic for v, e in zip(verdicts, evidence, strict=True))
        if "worse" in verdicts or not any(is_open):
            break
    return verdicts
