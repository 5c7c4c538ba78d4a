"""Validation of the arrays that a separation algorithm returns."""

from typing import Any

import numpy as np

from bench.dsp.arrays import FloatArray
from lab.errors import UserError


def validate_signals(output: Any, shape: tuple[int, int]) -> FloatArray:
    """Return `output` as float32 or float64 [talkers, samples]. Raise `UserError` unless it is finite, of `shape`."""
    signals = np.asarray(output)
    if signals.shape != shape or signals.dtype.kind not in "fiu":
        actual = f"{signals.dtype} of shape {signals.shape}" if signals.ndim else repr(output)[:40]
        raise UserError(f"the algorithm should return real [talkers, samples], {shape}, not {actual}")
    if not np.isfinite(signals).all():
        raise UserError("the algorithm returned NaN or infinite samples")
    return signals if signals.dtype == np.float32 else np.asarray(signals, np.float64)


def validate_optional_array(output: Any, *, name: str, axes: str, shape: tuple[int, ...]) -> FloatArray | None:
    """Return the field `name` of `Separated` as floats, or None if unset. Raise `UserError` unless it has `shape`."""
    if output is None:
        return None
    if np.shape(output) != shape:
        raise UserError(f"the {name} should be [{axes}], {shape}, not {np.shape(output)}")
    return np.asarray(output, float)
