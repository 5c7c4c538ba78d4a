"""Timing of functions, and measurements with their targets."""

import time
from dataclasses import dataclass

import bench
from tests.workspace import ROOT

PAPER = ROOT / "scenarios" / "papers" / "separation-methods.yaml"


@dataclass
class Measurement:
    """One benchmark result. Its target is the range from `minimum` to `maximum`."""

    description: str
    value: float
    units: str
    minimum: float = 0
    maximum: float = float("inf")
    detail: str = ""

    @property
    def meets_target(self):
        return self.minimum <= self.value <= self.maximum

    def __str__(self):
        target = f"at least {self.minimum}" if self.minimum else f"at most {self.maximum}"
        if not self.minimum and self.maximum == float("inf"):
            return f"       {self.description}: {self.value:.3g} {self.units} {self.detail}"
        verdict = "met   " if self.meets_target else "MISSED"
        return f"{verdict} {self.description}: {self.value:.3g} {self.units} ({target}) {self.detail}"


def time_fastest(function, repeats):
    """Call `function` `repeats` times, and return the shortest time in seconds and the last result."""
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start_time)
    return min(times), result


def compute_speedup(description, seconds, baseline_seconds, min_speedup):
    """Return the speedup `baseline_seconds / seconds`, with `min_speedup` as its target (0 for none)."""
    return Measurement(
        description,
        baseline_seconds / seconds,
        "x",
        minimum=min_speedup,
        detail=f"{seconds:.3g} s against {baseline_seconds:.3g} s",
    )


def summarise_maximum(description, values, units="s"):
    """Return the maximum of the named `values`, with all of them as its detail."""
    detail = ", ".join(f"{name} {value:.2f}" for name, value in values.items())
    return Measurement(f"{description}, at most", max(values.values()), units, detail=f"({detail})")


def load_paper_point():
    return bench.check(PAPER).points[0]
