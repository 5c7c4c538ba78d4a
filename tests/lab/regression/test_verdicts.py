import numpy as np
import pytest
import scipy.stats

from lab import Notebook
from lab.analysis.differences import Difference, compute_difference
from lab.analysis.evidence import assess_difference
from lab.analysis.gate import classify_evidence
from lab.analysis.verdicts import classify_differences
from lab.notebook.layout import NotebookLayout
from lab.regression.comparison import compare_runs
from tests.lab.regression.nights import METRIC, write_night


def build_rows(values):
    return [{"unit": f"{n:04}", "value": value, "weight": 1, "truth": None} for n, value in enumerate(values)]


@pytest.mark.parametrize("paired", [True, False])
def test_the_jackknife_of_a_mean_is_the_t_test(paired):
    a, b = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], size=(2, 20))
    d = compute_difference(build_rows(a), build_rows(b), "mean", paired)
    expected = scipy.stats.ttest_rel(b, a) if paired else scipy.stats.ttest_ind(b, a, equal_var=False)
    assert ((d.b - d.a) / d.standard_error, d.degrees_of_freedom) == pytest.approx((expected.statistic, expected.df))


def test_verdicts_over_units_need_both_size_and_significance():
    differences = [
        Difference(0, -1, 1, 3, 4, True),
        Difference(0, -0.05, 0.001, 19, 20, True),
        Difference(0, -1, 0.2, 2, 3, True),
        *[Difference(0, -1, 0.01, 19, 20, True)] * 3,
    ]
    metrics = [*[METRIC] * 4, METRIC | {"better": "lower"}, METRIC | {"better": "unchanged"}]
    verdicts = [verdict.verdict for verdict in classify_differences(differences, metrics)]
    assert verdicts == ["too few", "same", "maybe worse", "worse", "better", "differs"]


def test_reseeded_nights_seldom_raise_an_alarm():
    """Without retests the scenes do not pair. There are 10 figures of 20 scenes each."""
    rng = np.random.default_rng(1)
    alarm_count = 0
    for _ in range(1000):
        a, b = 10 - rng.gamma(4, 1.5, size=(2, 10, 20))
        variances = a.var(axis=1, ddof=1), b.var(axis=1, ddof=1)
        freedoms = 19 * sum(variances) ** 2 / (variances[0] ** 2 + variances[1] ** 2)
        columns = np.column_stack([a.mean(axis=1), b.mean(axis=1), np.sqrt(sum(variances) / 20), freedoms]).tolist()
        evidence = [assess_difference(Difference(*column, 20, False), METRIC) for column in columns]
        alarm_count += any(decision.verdict == "worse" for decision in classify_evidence(evidence))
    assert alarm_count <= 20


def test_failing_and_missing_trials_are_regressions(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 8, 2))
    broken = values[:2, :7, :1].copy()
    broken[1, 3] = np.nan
    a, b, reseeded = (
        write_night(NotebookLayout(tmp_path), v, seed) for v, seed in ((values, 1), (broken, 1), (values, 2))
    )
    with Notebook(tmp_path) as notebook:
        found = {(row["algorithm"], row["verdict"], row["metric"]) for row in notebook.compare(a, b).regressions}
        assert found == {("a1", "failing", None), ("a2", "missing", None)} | {
            (name, "missing", metric) for name in ("a0", "a1") for metric in (None, "m1")
        }
        assert [row["verdict"] for row in notebook.compare(a, b, partial=True).regressions] == ["failing"]
        unpaired = notebook.compare(a, reseeded)
        assert {row["paired"] for row in unpaired.rows} == {False}
        assert [cause["what"] for cause in unpaired.causes] == ["seed"]
        assert unpaired.status == "inconclusive"


@pytest.mark.parametrize(
    ("host_dependent", "latency", "expected"),
    [(False, 900, "worse"), (False, 150, "worse"), (True, 900, "worse"), (True, 150, "same")],
)
def test_metric_in_milliseconds_is_judged_on_another_host(tmp_path, host_dependent, latency, expected):
    jitter = np.random.default_rng(0).normal(0, 2, (2, 1, 20, 1))
    runs = [
        write_night(NotebookLayout(tmp_path), mean + noise) for mean, noise in zip((100, latency), jitter, strict=True)
    ]
    with Notebook(tmp_path) as notebook:
        a, b = (notebook.read_tables(run) for run in runs)
    b["runs"][0]["host"] = "another"
    b["points"][0]["metrics"][0] |= {"units": "ms", "better": "lower", "host_dependent": host_dependent}
    assert [row["verdict"] for row in compare_runs(a, b).rows] == [expected]
