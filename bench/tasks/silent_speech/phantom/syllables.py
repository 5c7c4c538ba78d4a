"""The syllable inventory, and the probability of each syllable."""

import numpy as np

from bench.tasks.silent_speech.phantom.phones import PHONES, SHAPES

Syllable = tuple[str, ...]

# Weights are rough, and only meant to be as uneven as a language's.
_OPEN = {"a": 4, "ai": 4, "ao": 3, "ou": 2, "a n": 4, "e n": 4, "a ng": 3, "e ng": 3, "u": 6}
_FRONT = {"i": 9, "y eh": 2, "y ao": 2, "y eh n": 4, "i n": 2, "i ng": 3}
_ROUND = {"e": 8, "w o": 4, "w ei": 3, "w a n": 1.5, "w e n": 1, "u ng": 4}
_PALATAL = {"y a": 2, "y ou": 3, "y a ng": 2, "v": 3, "yv eh": 1.5, "yv eh n": 1.5, "v n": 0.5}
_WIDE = {"w a": 1, "w ai": 0.5, "w a ng": 1}

_FINALS_AFTER: tuple[tuple[dict[str, float], dict[str, float]], ...] = (
    ({"b": 5, "p": 1.5, "m": 4}, _OPEN | _FRONT | {"o": 2, "ei": 4}),
    ({"f": 3}, {"a": 3, "ei": 2, "a n": 2, "e n": 2, "a ng": 3, "e ng": 1, "u": 4}),
    ({"d": 10, "t": 4, "n": 2.5, "l": 5}, _OPEN | _FRONT | _ROUND),
    ({"g": 5, "k": 2, "h": 4.5}, _OPEN | _ROUND | _WIDE),
    ({"j": 7, "q": 3.5, "x": 5}, _FRONT | _PALATAL),
    ({"zh": 6, "ch": 3, "sh": 7, "r": 2}, _OPEN | _ROUND | _WIDE | {"iii": 16}),
    ({"z": 3.5, "c": 1.5, "s": 2}, _OPEN | _ROUND | {"ii": 14}),
    ({"": 12}, _FRONT | _PALATAL | _WIDE | {"w o": 4, "w ei": 4, "u": 2, "er": 3, "ai": 1, "a n": 1}),
)

_WEIGHTS = {
    tuple(f"{initial} {final}".split()): initial_weight * weight / sum(finals.values())
    for initials, finals in _FINALS_AFTER
    for initial, initial_weight in initials.items()
    for final, weight in finals.items()
}
SYLLABLES = list(_WEIGHTS)
_PROBABILITIES = np.array(list(_WEIGHTS.values())) / sum(_WEIGHTS.values())
_CUMULATIVE = np.cumsum(_PROBABILITIES)[:-1]


def draw_syllable(rng: np.random.Generator) -> Syllable:
    return SYLLABLES[np.searchsorted(_CUMULATIVE, rng.random())]


def select_prompts(count: int, rng: np.random.Generator) -> list[Syllable]:
    """Return `count` contrasting syllables: of twice as many random ones, those whose shapes differ most."""
    drawn = rng.choice(len(SYLLABLES), min(2 * count, len(SYLLABLES)), replace=False, p=_PROBABILITIES)
    candidates = [SYLLABLES[index] for index in drawn]
    paths = np.array([_sample_targets(syllable) for syllable in candidates])
    nearest = np.full(len(candidates), np.inf)
    prompts = []
    for _ in range(count):
        best = nearest.argmax()
        prompts.append(candidates[best])
        nearest = np.minimum(nearest, ((paths - paths[best]) ** 2).sum(axis=(1, 2)))
        nearest[best] = -1
    return prompts


def _sample_targets(syllable: Syllable, step_count: int = 12) -> list[tuple[float, ...]]:
    shapes = [shape for phone in syllable for shape in PHONES[phone].shapes]
    return [SHAPES[shapes[step * len(shapes) // step_count]].target for step in range(step_count)]
