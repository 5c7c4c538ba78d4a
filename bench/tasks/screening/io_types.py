"""The input and output types of a screening algorithm."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bench.dsp.arrays import FloatArray

MAX_CACHE_BYTES = 500e6  # per worker

_cache: dict[tuple[bytes, Hashable], FloatArray] = {}
_cache_bytes = 0


@dataclass(frozen=True, eq=False)
class Voice:
    """One recording of a sustained vowel."""

    samples: FloatArray
    """[samples], mono and read-only, with a full scale of 1."""
    rate: int
    vowel: str = ""

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(self.samples.tobytes() + str(self.rate).encode()).digest()

    def get_or_compute(self, key: Hashable, compute: Callable[[], FloatArray]) -> FloatArray:
        """Return the read-only result of `compute`, cached across folds. It must depend only on the audio and `key`."""
        global _cache_bytes
        if (self._digest, key) in _cache:
            return _cache[self._digest, key]
        result = compute()
        result.flags.writeable = False
        if _cache_bytes + result.nbytes <= MAX_CACHE_BYTES:
            _cache[self._digest, key] = result
            _cache_bytes += result.nbytes
        return result


Person: TypeAlias = Sequence[Voice]
Arrays: TypeAlias = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Study:
    """The input of a screening algorithm: labelled people to train on, and unlabelled people to score."""

    training: Sequence[Person]
    patients: NDArray[np.bool_]
    """Whether each person in `training` is a patient."""
    tests: Sequence[Person]
    """Other people, in random order."""
    rate: int
    rng: np.random.Generator
    covariates: dict[str, tuple[list[str], list[str]]] = field(default_factory=dict)
    """Only for covariate baselines: each covariate's values for the training people, and for the tests."""


@dataclass(frozen=True)
class Model:
    """The result of training. Only `arrays` is stored, so scoring must need nothing else."""

    arrays: Arrays
    curves: dict[str, Sequence[float]] = field(default_factory=dict)
    """Series with one value per epoch, such as the loss."""


@dataclass(frozen=True)
class ScreeningOutput:
    """The output of a screening algorithm, which may also return only the scores."""

    scores: Sequence[float] | FloatArray
    """One per test person, from 0 to 1. Over 0.5 classifies the person as a patient."""
    model: Model | None = None
