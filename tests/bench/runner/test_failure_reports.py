"""A night that reaches no verdict replaces last night's passing reports."""

import os
import resource
import signal
import subprocess

import pytest

from tests.bench.runner.nights import read_junit, write_suite
from tests.workspace import SPEECHRIG, wait_until

NIGHT = "run", "words.yaml", "--baseline", "nightly", "--junit", "junit.xml", "--report", "report.md"
MISSING_BOARD = (
    "devices={remote: {kind: voice-remote, port: ./no-such-port}}",
    "algorithms=[{use: device, device: remote}]",
)


@pytest.fixture
def suite(workspace):
    write_suite(workspace)
    assert workspace.run_command(*NIGHT).returncode == 0
    assert not any(read_junit(workspace.directory / "junit.xml").values())
    return workspace


def assert_reports_fail(suite, reason):
    (text,) = read_junit(suite.directory / "junit.xml")["error"]
    assert reason in text
    assert "passed" not in (suite.directory / "report.md").read_text()


def test_bad_input_and_a_missing_board_fail_the_reports_and_are_recorded(suite):
    attempts = [
        (["--set=enrol.takes=many"], 2, "enrol.takes"),
        ([f"--set={option}" for option in MISSING_BOARD], 3, "device 'remote'"),
        (["--report", "report.pdf"], 2, "should end in"),
    ]
    for options, exit_code, reason in attempts:
        assert suite.run_command(*NIGHT, *options).returncode == exit_code
        assert_reports_fail(suite, reason)
        (run,) = suite.run_query("SELECT status, scenarios, error FROM runs ORDER BY started DESC LIMIT 1")
        assert (run["status"], run["scenarios"], reason in run["error"]) == ("error", "words", True)
    assert "did not start" in suite.run_command("show").stdout
    assert suite.run_command("report", "latest", "junit.xml").returncode == 0
    assert_reports_fail(suite, "should end in")
    assert suite.run_command(*NIGHT).returncode == 0


def test_unknown_option_fails_the_reports(suite):
    assert suite.run_command(*NIGHT, "--no-cahce").returncode == 2
    assert_reports_fail(suite, "--no-cahce")


@pytest.mark.parametrize("max_bytes", [2000, 0])
def test_failed_write_leaves_no_passing_report(suite, max_bytes):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    done = subprocess.run([*SPEECHRIG, *NIGHT], cwd=suite.directory, capture_output=True, preexec_fn=limit_file_size)
    assert done.returncode != 0
    if max_bytes:
        assert_reports_fail(suite, "cannot write to the notebook")
    else:
        assert not (suite.directory / "junit.xml").exists()


def test_killed_run_leaves_a_failing_report(suite):
    suite.write("mine.py", "import time\ndef recognise(session):\n    time.sleep(600)\n")
    with suite.start_command(*NIGHT) as process:
        try:
            wait_until(lambda: len(list(suite.notebook.glob("journals/*"))) == 3)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert_reports_fail(suite, "has not finished")
