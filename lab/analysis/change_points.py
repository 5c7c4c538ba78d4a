"""The runs at which a series' level changed, abruptly or by drift."""

from dataclasses import dataclass

import numpy as np

from lab.analysis.level_fit import fit_levels
from lab.analysis.reducers import FloatArray

MIN_RUN_COUNT = 5


@dataclass(frozen=True)
class Step:
    index: int
    """Of the first run at the new level."""
    before: float
    after: float


def find_steps(
    values: FloatArray, smallest_change: float, relative_change: float = 0, resolution: float = 0
) -> list[Step]:
    """Return the steps of `values` [runs] of at least `smallest_change`, and `relative_change` of the level before.

    Each level is compared with the last step's, so changes that are each too small add up. For a rate,
    `resolution` is the value of one count.
    """
    if len(values) < MIN_RUN_COUNT:
        return []
    rounding_error = 1e-9 * float(np.abs(values).max())
    levels = fit_levels(values, resolution).tolist()
    steps = []
    reference = levels[0]
    for index, level in enumerate(levels):
        change = abs(level - reference)
        threshold = max(smallest_change, relative_change * abs(reference))
        if change > rounding_error and change >= threshold - rounding_error:
            steps.append(Step(index, reference, level))
            reference = level
    return steps
