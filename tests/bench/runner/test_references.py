"""Choosing what a night is compared with: none of these is a way round the gate."""

import subprocess
import sys

import pytest

from lab import Notebook, UserError
from tests.bench.runner.nights import SCENARIO, read_junit, write_suite


@pytest.fixture
def suite(workspace):
    return write_suite(workspace)


def get_baselines(suite):
    with Notebook(suite.notebook) as notebook:
        return notebook.get_baselines()


def test_mistyped_baseline_is_refused_and_another_suite_gets_its_own(suite):
    good = suite.run(baseline="nightly")
    suite.write("fault.txt", "wrong")
    done = suite.run_command("run", "words.yaml", "--baseline", "nigthly")
    assert done.returncode == 2
    assert "the baseline 'nightly' already covers the scenario 'words'" in done.stderr
    with pytest.raises(UserError, match="is empty"):
        suite.run(baseline="")
    other = suite.run("name=other", baseline="other")
    assert get_baselines(suite) == {"nightly": good.run, "other": other.run}


@pytest.mark.parametrize("kept_lines", [0, 1, -1], ids=["empty", "no results", "no end"])
def test_baseline_whose_journal_is_cut_short_is_refused(suite, kept_lines):
    good = suite.run(baseline="nightly")
    later = suite.run(baseline="nightly")
    journal = suite.notebook / "journals" / f"{good.run}.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:kept_lines]))
    for options in ({"baseline": "nightly"}, {"against": "nightly"}, {"baseline": "nigthly"}):
        with pytest.raises(UserError, match=f"nightly|{good.run}"):
            suite.run(**options)
    assert suite.run_command("compare", "nightly", later.run).returncode == 2
    assert suite.run_command("report", later.run, "report.xml").returncode == 2


def test_crashed_run_is_neither_a_baseline_nor_a_reference(suite):
    suite.write("fault.txt", "crash")
    crashed = suite.run(baseline="nightly")
    done = suite.run_command("baseline", "nightly", "latest")
    assert (crashed.exit_code, done.returncode, get_baselines(suite)) == (3, 2, {})
    with pytest.raises(UserError, match="it has no scores"):
        suite.run(against=crashed.run)


def test_previous_is_the_last_passing_run(suite):
    first = suite.run(against="previous")
    good = suite.run(against="previous")
    assert (first.status, first.exit_code, good.status) == ("inconclusive", 0, "passed")
    suite.write("fault.txt", "crash")
    assert suite.run(against="previous").status == "error"
    suite.write("fault.txt", "wrong")
    for manual_run in ({"against": "latest"}, {}):
        outcome = suite.run(against="previous")
        assert (outcome.status, outcome.comparison.a) == ("regressed", good.run)
        assert suite.run(**manual_run).status == "passed"
    assert suite.run(against="previous").comparison.a == good.run
    assert suite.run_command("prune", "--keep", "1", "--yes").returncode == 0
    suite.write("more.yaml", SCENARIO)
    assert suite.run_command("run", "words.yaml", "more.yaml", "--against", "previous").returncode == 1
    assert suite.run_command("baseline", "accepted", suite.run().run).returncode == 0
    assert suite.run(against="previous").status == "passed"


def test_added_algorithm_is_flagged_and_then_judged_against_its_first_night(suite):
    both = "algorithms=[lpc-vq, 'mine.py:recognise']"
    suite.run("algorithms=[lpc-vq]", baseline="nightly")
    done = suite.run_command("run", "words.yaml", "--set", both, "--baseline", "nightly", "--junit", "junit.xml")
    assert (done.returncode, "inconclusive" in done.stdout) == (0, True)
    assert "move the baseline" in done.stdout
    assert "move the baseline" in read_junit(suite.directory / "junit.xml")["skipped"][0]
    assert suite.run(both, baseline="nightly").status == "passed"
    suite.write("fault.txt", "wrong")
    outcome = suite.run(both, baseline="nightly")
    assert [(row["verdict"], row["algorithm"]) for row in outcome.comparison.regressions] == [("worse", "recognise")]
    assert suite.run_command("compare", "nightly", "latest").returncode == 1


def test_partial_run_that_shares_nothing_with_its_reference_fails(suite):
    suite.run(baseline="nightly")
    assert suite.run("algorithms=['mine.py:renamed']", against="nightly", partial=True).status == "regressed"


def test_resumed_run_cannot_claim_a_baseline_that_it_was_not_compared_with(suite):
    good = suite.run(baseline="nightly")
    suite.write("fault.txt", "wrong")
    done = suite.run_command("run", "--resume", suite.run().run, "--baseline", "nightly")
    assert (done.returncode, "did not begin against" in done.stderr) == (2, True)
    assert get_baselines(suite) == {"nightly": good.run}


def test_pytest_plugin_misses_algorithms_but_not_other_scenarios(suite):
    suite.scenario.unlink()
    suite.write("test_first.yaml", SCENARIO)
    suite.write("test_json.yaml", '{"extends": "test_first.yaml"}')
    assert suite.run_command("run", "test_first.yaml", "test_json.yaml", "--baseline", "good").returncode == 0

    def run_pytest():
        command = [sys.executable, "-m", "pytest", "-q", "--speechrig-against", "good"]
        return subprocess.run(command, cwd=suite.directory, capture_output=True, text=True).stdout

    assert "2 passed" in run_pytest()
    suite.write("test_first.yaml", SCENARIO.replace("mine.py:recognise", "mine.py:renamed"))
    suite.write("test_new.yaml", SCENARIO)
    suite.write("test_syntax.yaml", '{"task": "commands", "subjects": [}')
    output = run_pytest()
    assert "4 failed" in output
    assert "it was not run" in output
    assert "has no scenario 'test_new'" in output
