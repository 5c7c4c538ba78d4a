import numpy as np
import pytest

from bench.corpus.audio import read_mono
from tests.workspace import SAMPLES


@pytest.fixture(scope="module")
def references():
    """Two talkers [2, samples] at 16 kHz and unit variance."""
    signals = np.array([read_mono(SAMPLES / name / "1.flac", 16000)[:48000] for name in ("john", "cori")], float)
    return signals / signals.std(axis=1, keepdims=True)
