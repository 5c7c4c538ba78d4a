"""What a night says: identical, inconclusive, retested, or not tested at all."""

import shutil

import pytest

from tests.bench.runner.nights import read_junit, write_suite
from tests.workspace import SAMPLES


@pytest.fixture
def suite(workspace):
    return write_suite(workspace)


def test_renamed_recordings_and_subjects_pair_by_content(suite):
    shutil.copytree(SAMPLES.with_name("words") / "john", suite.directory / "words" / "jon")
    for path in suite.directory.glob("words/jon/*_5.flac"):
        path.rename(path.with_name(path.name.replace("5", "9")))
    suite.run(baseline="good")
    outcome = suite.run("subjects.corpus=words", "subjects.only={}", baseline="good")
    assert [(row["verdict"], row["n"]) for row in outcome.comparison.rows] == [("identical", 18)]


def test_equal_scores_of_other_outputs_are_not_identical(workspace):
    source = "def separate(mixture):\n    return mixture.audio[[0, 0]] * GAIN\n"
    options = "algorithms=['mine.py:separate']", "metrics=[sdr]", "repeats=1"
    verdicts = []
    for gain in ("1", "1", "0.5 ** 0.25"):
        workspace.write("mine.py", source.replace("GAIN", gain))
        comparison = workspace.run(*options, baseline="good").comparison
        verdicts.append(comparison and {row["verdict"] for row in comparison.rows})
    assert verdicts == [None, {"identical"}, {"same"}]


def test_loss_that_cannot_be_judged_is_not_shown_as_a_pass(suite):
    suite.run(baseline="good")
    suite.write("fault.txt", "two wrong")
    done = suite.run_command("run", "words.yaml", "--baseline", "good", "--junit", "junit.xml", "--report", "report.md")
    assert (done.returncode, "inconclusive" in done.stdout, "would tell" in done.stdout) == (0, True, False)
    assert read_junit(suite.directory / "junit.xml")["skipped"][0].startswith("maybe worse")
    assert "did not regress" not in (suite.directory / "junit.xml").read_text()
    assert "This is not a pass" in (suite.directory / "report.md").read_text()


def test_loss_that_reproduces_is_a_regression_and_retests_stay_out_of_the_scores(suite):
    good = suite.run(baseline="good")
    suite.write("fault.txt", "four wrong")
    assert suite.run(baseline="good", retests=0).status == "inconclusive"
    outcome = suite.run(baseline="good")
    (row,) = outcome.comparison.regressions
    assert (outcome.status, row["retests"], row["deterministic"]) == ("regressed", 1, True)
    assert len(suite.get_scores(outcome.run)) == len(suite.get_scores(good.run))
    assert suite.run_command("compare", "good", "latest").returncode == 1


def test_recogniser_that_rejects_every_word_misses_its_limit(suite):
    suite.write("fault.txt", "rejects")
    outcome = suite.run("metrics=null", "limits=[{algorithm: recognise, metric: accuracy, min: 0.5}]")
    values = {row["metric"]: row["value"] for row in outcome.summary}
    assert (outcome.status, values["accuracy"], values["top1_accuracy"] > 0.5) == ("failed", 0, True)


@pytest.mark.parametrize("algorithm", ["lpc-vq", "'mine.py:recognise'"])
def test_algorithm_with_no_score_fails(suite, algorithm):
    outcome = suite.run("metrics=[false_triggers]", f"algorithms=[{algorithm}]", baseline="good")
    assert (outcome.exit_code, outcome.new_baseline) == (1, None)
    assert "was never measured" in outcome.tables["limits"][0]["message"]
