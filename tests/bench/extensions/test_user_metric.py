"""A metric in one file, from outside the package."""

import shutil

import pytest

import bench
from lab import Notebook, UserError
from tests.workspace import ROOT, SAMPLES

LATE_ORACLE = """
def delay_truth(mixture):
    return 0.5 * np.pad(mixture.truth.images[:, 0], ((0, 0), (160, 0)))[:, :-160]

late = bench.Algorithm("late", delay_truth, oracle=True)

@bench.metric(better="lower", smallest_change=0.1)
def mismatch(item):
    assert item.output.shape == item.input.shape and item.rate == 16000
    error = np.abs(item.output - 0.5 * item.reference).max()
    item.reference[:] = 0
    return error

@bench.metric(better="higher", smallest_change=0.1, requires="transcript")
def letters(item):
    return len(item.transcript)

@bench.metric(better="higher", smallest_change=0.1)
def right(item):
    return item.output == item.reference or (isinstance(item.output, float) and (item.output > 0.5) == item.reference)

@bench.metric(better="higher", smallest_change=0.1)
def sdr(item):
    return 100

def undecorated(item):
    return 1
"""


@pytest.fixture
def source(workspace, read_example):
    text = read_example("your-metric.md", "python") + LATE_ORACLE
    workspace.write("mine.py", text)
    return text


def get_values(outcome, metric):
    return {row["algorithm"]: row["value"] for row in outcome.summary if row["metric"] == metric}


def test_documented_metric_meets_its_limit_and_reaches_reports(workspace, source, read_example):
    shutil.copytree(ROOT / "scenarios", workspace.directory, dirs_exist_ok=True)
    scenario = workspace.write("example.yaml", read_example("your-metric.md", "yaml"))
    outcome = bench.run(scenario, notebook=workspace.notebook, reports=workspace.directory / "report.md")
    values = get_values(outcome, "boost")
    assert (outcome.status, values["mixture"]) == ("passed", pytest.approx(0, abs=1e-6))
    assert outcome.tables["limits"][0]["value"] == pytest.approx(values["dcgmm"] - values["mixture"])
    assert "boost" in (workspace.directory / "report.md").read_text()


def test_item_has_the_delay_removed_and_the_level_unchanged(workspace, source):
    outcome = workspace.run("algorithms=['mine.py:late', mixture]", "metrics=['mine.py:mismatch', sdr]", "repeats=1")
    assert get_values(outcome, "mismatch")["late"] < 1e-6
    assert get_values(outcome, "sdr")["mixture"] > -5, "the metric changed the case's references"
    assert [row["talker"] for row in outcome.tables["scores"] if row["algorithm"] == "late"] == [1, 2, 1, 2]


def test_metric_is_cached_gated_and_versioned(workspace, source):
    def run_night(text):
        workspace.write("mine.py", text)
        return workspace.run("algorithms=[mixture]", "metrics=['mine.py:boost']", baseline="good", cache=True, jobs=1)

    run_night(source)
    assert all(trial["cached"] for trial in run_night(source).tables["trials"])
    lowered = source.replace("return 10 *", "return -2 + 10 *")
    outcome = run_night(lowered)
    assert [(row["verdict"], row["metric"]) for row in outcome.comparison.regressions] == [("worse", "boost")]
    assert "code.metrics.boost" in {cause["what"] for cause in outcome.comparison.causes}
    redefined = run_night(lowered.replace('requires="reference"', 'requires="reference", version=2'))
    assert [(row["verdict"], row["metric"]) for row in redefined.comparison.changed] == [("new", "boost")]
    with Notebook(workspace.notebook) as notebook:
        assert notebook.trends(metric="boost") == []


def test_trials_record_their_sources_and_transcripts(workspace, source):
    shutil.copytree(SAMPLES, workspace.directory / "speech")
    workspace.write("speech/list.csv", "path,subject,transcript\njohn/1.flac,john,one two\ncori/1.flac,cori,three\n")
    corpus = "subjects={corpus: speech, manifest: list.csv}", "speakers.*.seconds=null"
    outcome = workspace.run(*corpus, "repeats=1", "algorithms=[mixture]", "metrics=['mine.py:letters']")
    query = "SELECT subject, file, transcript, value FROM sources JOIN scores USING (trial, subject, talker) ORDER BY 1"
    assert outcome.status == "passed"
    assert [tuple(row.values()) for row in workspace.run_query(query)] == [
        ("cori", "1.flac", "three", 5),
        ("john", "1.flac", "one two", 7),
    ]


@pytest.mark.parametrize(
    ("scenario", "algorithm"), [("commands", "lpc-vq"), ("screening", "mfcc-svm"), ("silent-speech", "dct")]
)
def test_metric_of_each_other_task_can_recompute_accuracy(workspace, source, scenario, algorithm):
    (workspace.directory / "samples").symlink_to(SAMPLES.parent)
    shutil.copy(ROOT / "tests/fixtures/format_1/suite" / f"{scenario}.yaml", workspace.scenario)
    options = [f"algorithms=[{algorithm}]", "metrics=[accuracy, 'mine.py:right']"]
    outcome = workspace.run(*options, *(["enrol.labels=null"] if scenario == "commands" else []))
    assert get_values(outcome, "right") == pytest.approx(get_values(outcome, "accuracy"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("sdr", "another metric is called 'sdr'"), ("undecorated", "decorate it"), ("bost", "did you mean 'boost'")],
)
def test_invalid_metric_is_rejected_before_any_work(workspace, source, name, message):
    with pytest.raises(UserError, match=message):
        workspace.check(f"metrics=['mine.py:{name}']")
