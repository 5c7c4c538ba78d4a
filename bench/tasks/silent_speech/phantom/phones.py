"""A Mandarin-like phone set, named after Pinyin: the duration, tongue shape and sound of each phone."""

from dataclasses import dataclass
from typing import Literal

from bench.tasks.silent_speech.io_types import SILENCE


@dataclass(frozen=True)
class Shape:
    target: tuple[float, ...]
    """Root, back, dorsum, blade and tip, outwards from the probe, then the jaw's opening. A full gesture is 1."""
    dominance: tuple[float, ...]
    """The resistance of each of the six articulators to coarticulation."""


_VOWEL_DOMINANCE = (1, 1, 1, 0.8, 0.5, 1)
SHAPES = {
    "rest": Shape((0, 0.1, 0.3, 0.3, 0.2, -0.5), (0.25,) * 6),
    "labial": Shape((0, 0, 0, -0.1, -0.1, -0.4), (0.06, 0.06, 0.06, 0.06, 0.06, 1.5)),
    "alveolar": Shape((-0.1, -0.3, -0.2, 0.4, 1.1, -0.5), (0.3, 0.3, 0.5, 1.5, 4, 1.5)),
    "nasal": Shape((0, -0.2, -0.2, 0.3, 1, -0.2), (0.3, 0.3, 0.4, 1, 3, 0.8)),
    "lateral": Shape((0.2, -0.1, -0.6, -0.1, 1.1, 0.1), (0.3, 0.4, 0.7, 1.2, 4, 0.6)),
    "dental": Shape((0.1, -0.2, -0.5, 0, 0.7, -0.9), (0.8, 1, 1.5, 3, 4, 3)),
    "retroflex": Shape((0.2, -0.3, -0.1, 1, 0.6, -0.7), (0.8, 1, 1.5, 4, 3, 2.5)),
    "palatal": Shape((-0.9, -0.5, 0.7, 1.2, 0.6, -0.8), (1.5, 1.5, 3, 4, 2, 2.5)),
    "velar": Shape((-0.1, 1, 1.2, -0.1, -0.6, -0.1), (0.4, 3, 3, 0.5, 0.3, 0.5)),
    "uvular": Shape((0.4, 0.9, 0.4, -0.5, -0.6, 0.1), (0.5, 1.5, 0.8, 0.3, 0.2, 0.3)),
    "a": Shape((0.8, -0.1, -0.9, -0.9, -0.6, 1), _VOWEL_DOMINANCE),
    "o": Shape((0.9, 0.7, -0.2, -1, -1, 0.4), _VOWEL_DOMINANCE),
    "e": Shape((0.5, 0.4, 0, -0.5, -0.5, 0.2), _VOWEL_DOMINANCE),
    "eh": Shape((-0.3, -0.3, 0.2, 0.3, 0, 0.4), _VOWEL_DOMINANCE),
    "i": Shape((-1.1, -0.5, 0.9, 1.1, 0.2, -0.5), _VOWEL_DOMINANCE),
    "u": Shape((0.3, 1.1, 0.6, -0.7, -1, -0.3), _VOWEL_DOMINANCE),
    "v": Shape((-0.9, -0.3, 0.8, 0.9, 0, -0.6), _VOWEL_DOMINANCE),
    "er": Shape((0.8, -0.1, -0.5, 0.6, 0.2, 0.2), _VOWEL_DOMINANCE),
}

Manner = Literal["voiced", "nasal", "fricative", "plain", "aspirated", "silent"]


@dataclass(frozen=True)
class Phone:
    seconds: float
    shapes: tuple[str, ...]
    """Keys of SHAPES. A diphthong has two."""
    manner: Manner = "voiced"
    noise_hz: float = 1000
    """The spectral peak of its frication or burst."""


PHONES = {
    SILENCE: Phone(0.25, ("rest",), "silent"),
    "b": Phone(0.055, ("labial",), "plain", 700),
    "p": Phone(0.105, ("labial",), "aspirated", 700),
    "m": Phone(0.07, ("labial",), "nasal"),
    "f": Phone(0.09, ("labial",), "fricative", 7500),
    "d": Phone(0.05, ("alveolar",), "plain", 3800),
    "t": Phone(0.09, ("alveolar",), "aspirated", 3800),
    "n": Phone(0.07, ("nasal",), "nasal"),
    "l": Phone(0.06, ("lateral",)),
    "g": Phone(0.06, ("velar",), "plain", 1800),
    "k": Phone(0.1, ("velar",), "aspirated", 1800),
    "h": Phone(0.09, ("uvular",), "fricative", 1300),
    "ng": Phone(0.085, ("velar",), "nasal"),
    "j": Phone(0.085, ("palatal",), "plain", 4600),
    "q": Phone(0.12, ("palatal",), "aspirated", 4600),
    "x": Phone(0.125, ("palatal",), "fricative", 4600),
    "zh": Phone(0.08, ("retroflex",), "plain", 2900),
    "ch": Phone(0.115, ("retroflex",), "aspirated", 2900),
    "sh": Phone(0.125, ("retroflex",), "fricative", 2900),
    "r": Phone(0.07, ("retroflex",)),
    "z": Phone(0.08, ("dental",), "plain", 6200),
    "c": Phone(0.115, ("dental",), "aspirated", 6200),
    "s": Phone(0.12, ("dental",), "fricative", 6200),
    "y": Phone(0.05, ("i",)),
    "w": Phone(0.05, ("u",)),
    "yv": Phone(0.055, ("v",)),
    "a": Phone(0.13, ("a",)),
    "o": Phone(0.12, ("o",)),
    "e": Phone(0.105, ("e",)),
    "eh": Phone(0.11, ("eh",)),
    "i": Phone(0.115, ("i",)),
    "u": Phone(0.115, ("u",)),
    "v": Phone(0.125, ("v",)),
    "ii": Phone(0.11, ("dental", "e")),
    "iii": Phone(0.11, ("retroflex", "er")),
    "er": Phone(0.18, ("e", "er")),
    "ai": Phone(0.16, ("a", "eh")),
    "ei": Phone(0.14, ("eh", "i")),
    "ao": Phone(0.16, ("a", "o")),
    "ou": Phone(0.14, ("o", "u")),
}
