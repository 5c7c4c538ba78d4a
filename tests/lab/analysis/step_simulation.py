"""How often `find_steps` finds a true step and a false one. Run as a module, it prints the table of docs/trends.md."""

import numpy as np

from lab.analysis.change_points import find_steps

SCATTER = 0.3
STEP_SIZE = 10 * SCATTER
SMALLEST_CHANGE = 0.2
BINOMIALS = ((60, 0.2), (480, 0.95), (20, 0.9), (60, 0.99))


def find_step_indices(values, smallest_change=SMALLEST_CHANGE):
    return [step.index for step in find_steps(np.array(values, float), smallest_change)]


def simulate_detection_rate(run_count, index, series_count):
    """Return the fraction of series whose step is found at exactly `index`."""
    noise = np.random.default_rng([run_count, index]).normal(0, SCATTER, (series_count, run_count))
    series = noise - STEP_SIZE * (np.arange(run_count) >= index)
    return np.mean([index in find_step_indices(values) for values in series])


def simulate_gaussian_false_rate(run_count, series_count):
    series = np.random.default_rng(run_count).normal(0, SCATTER, (series_count, run_count))
    return np.mean([bool(find_step_indices(values)) for values in series])


def simulate_binomial_false_rate(run_count, series_count, *, item_count, probability):
    series = np.random.default_rng(run_count).binomial(item_count, probability, (series_count, run_count)) / item_count
    return np.mean([bool(find_steps(values, 0.01, resolution=1 / item_count)) for values in series])


def print_table():
    print("runs, % found at the worst index, % found at the last run, % false: Gaussian, then binomial", *BINOMIALS)
    for run_count in (*range(5, 31), 60, 365):
        series_count = 5000 if run_count <= 10 else 1000
        indices = range(1, run_count) if run_count <= 30 else (1, 2, run_count // 2, run_count - 2, run_count - 1)
        step_series_count = series_count if run_count <= 10 else 200
        detection_rates = [simulate_detection_rate(run_count, index, step_series_count) for index in indices]
        false_rates = [simulate_gaussian_false_rate(run_count, series_count)]
        for item_count, probability in BINOMIALS:
            rate = simulate_binomial_false_rate(run_count, series_count, item_count=item_count, probability=probability)
            false_rates.append(rate)
        print(
            run_count,
            *(f"{100 * rate:.1f}" for rate in (min(detection_rates), detection_rates[-1], *false_rates)),
            flush=True,
        )


if __name__ == "__main__":
    print_table()
