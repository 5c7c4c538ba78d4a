"""Clinical measures of a sustained vowel, defined as Praat's are."""

from bench.tasks.screening.phonation.measures import measure

__all__ = ["measure"]
