import gzip
import json
import os
import sys

import pytest
import serial

import bench
import lab
from devices.backends.virtual_wire import Faults, serve_board
from devices.link.host import Identity
from devices.link.responder import Responder
from tests.bench.runner.test_trained_words import train_word
from tests.workspace import ROOT, needs_qemu

DEMO = ROOT / "scenarios" / "demo" / "voice-remote.yaml"
SCRIPT = ROOT / "scenarios" / "hardware" / "remote-appliance.yaml"
BOARD = "{name: board, use: device, device: remote, model: lpc-vq-fixed}"
SHORT_RUN_OPTIONS = "enrol.labels=[start, louder]", "subjects.exclude={label: [softer, heating, cooling], take: [4, 5]}"


@pytest.fixture(autouse=True)
def scenario(workspace):
    lines = [
        f"extends: {json.dumps(str(DEMO))}",
        "room:",
        "nodes:",
        "speakers:",
        f"algorithms: [lpc-vq-fixed, {BOARD}]",
    ]
    workspace.write("small.yaml", "\n".join(lines))


def query_decision_scores(workspace, outcome, algorithm="board"):
    query = "SELECT trial, metric, value FROM scores WHERE run = ? AND algorithm = ? AND metric = ANY (?) ORDER BY ALL"
    return workspace.run_query(query, outcome.run, algorithm, ["accuracy", "false_reject", "false_accept", "eer"])


def get_board_value(outcome, metric):
    return next(row["value"] for row in outcome.summary if (row["algorithm"], row["metric"]) == ("board", metric))


def test_board_matches_model_over_corrupted_link(workspace):
    outcome = workspace.run(*SHORT_RUN_OPTIONS, "devices.remote.faults={corrupt: 0.0004, boot_noise: true}")
    assert (outcome.status, get_board_value(outcome, "model_agreement")) == ("passed", 1)
    assert get_board_value(outcome, "link_errors") > 10
    assert query_decision_scores(workspace, outcome) == query_decision_scores(workspace, outcome, "lpc-vq-fixed") != []
    with lab.Notebook(workspace.notebook) as notebook:
        assert notebook.sql("SELECT DISTINCT device, firmware FROM trials WHERE algorithm = 'board'") == [
            {"device": "voice-remote virtual", "firmware": "python-1"}
        ]
        transcripts = notebook.sql("FROM artefacts WHERE kind = 'transcript'")
        assert [row["trial"] for row in transcripts] == ["cori", "john", "ljspeech"]
        assert b"# LCD: Recognised | Distance" in gzip.decompress(
            notebook.get_artefact_path(transcripts[0]).read_bytes()
        )


@needs_qemu
def test_firmware_matches_model_on_reverberant_speech(workspace, shared):
    options = ["devices.remote.port=qemu", "devices.remote.timeout=30", "enrol.labels=[yes, no]", "limits=[]"]
    options.append("subjects.only={subject: '00000001', label: [yes, no, up], take: ['01', '02', '03', '04']}")
    outcome = bench.run(shared / "scenarios" / "remote-board.yaml", options, notebook=workspace.notebook)
    assert get_board_value(outcome, "model_agreement") == 1
    assert {row["firmware"] for row in outcome.tables["trials"]} == {None, "reference-1"}


@pytest.mark.parametrize("fault", ["reset_after: 20000", "unplug_after: 20000, unplugged_for: 1"])
def test_reset_or_disconnection_fails_only_current_trial(workspace, fault):
    outcome = workspace.run(*SHORT_RUN_OPTIONS, f"devices.remote.faults={{{fault}}}")
    statuses = [row["status"] for row in outcome.tables["trials"] if row["algorithm"] == "board"]
    assert (outcome.exit_code, statuses) == (3, ["device-error", "ok", "ok"])
    assert query_decision_scores(workspace, outcome) == [
        row for row in query_decision_scores(workspace, outcome, "lpc-vq-fixed") if row["trial"] != "cori"
    ]


def test_permanent_disconnection_exits_with_3(workspace):
    unplugged_device = (
        "devices.remote={kind: voice-remote, port: virtual, reconnect: 0.5, faults: {unplug_after: 20000}}"
    )
    process = workspace.run_command("run", "small.yaml", "--set", unplugged_device)
    assert (process.returncode, "device 'remote' did not come back" in process.stdout) == (3, True)
    errors = workspace.run_query("SELECT status, error FROM trials WHERE algorithm = 'board' ORDER BY trial")
    assert [row["status"] for row in errors] == ["device-error"] * 3
    assert errors[2]["error"].startswith("not run")
    assert workspace.run_query("SELECT DISTINCT algorithm FROM scores") == [{"algorithm": "lpc-vq-fixed"}]


def test_missing_busy_silent_or_wrong_board_is_reported_before_run(workspace):
    def run_rejected_port(port):
        process = workspace.run_command(
            "run", "small.yaml", f"--set=devices.remote.port={port}", "--set=devices.remote.timeout=1"
        )
        assert (process.returncode, process.stdout, workspace.run_query("FROM trials")) == (3, "", [])
        assert workspace.run_query("SELECT DISTINCT status FROM runs") == [{"status": "error"}]
        return process.stderr

    assert f"device 'remote': {workspace.directory / 'gone'} is missing" in run_rejected_port(
        workspace.directory / "gone"
    )
    with serve_board(lambda: Responder(Identity("toaster", "1", "a"), lambda *_: b""), Faults(), 9600) as port:
        assert "is a 'toaster', not a 'voice-remote'" in run_rejected_port(port)
        with serial.Serial(port, exclusive=True):
            assert "is busy" in run_rejected_port(port)
    descriptors = os.openpty()
    assert "answers the handshake" in run_rejected_port(os.ttyname(descriptors[1]))
    for descriptor in descriptors:
        os.close(descriptor)


def test_served_board_is_flashed_run_and_probed(workspace):
    server = workspace.start_command("devices", "serve")
    try:
        port = server.stdout.readline().strip()
        workspace.write("flash.py", "import sys; open('flashed', 'w').write(sys.argv[1]); sys.exit('broken')")
        device = f"devices: {{remote: {{port: '{port}', flash: '{sys.executable} flash.py {{port}}'}}}}\n"
        workspace.write("real.yaml", "extends: small.yaml\n" + device)
        assert "the flash command exited with 1: broken" in workspace.run_command("run", "real.yaml").stderr
        workspace.write("flash.py", "import sys; open('flashed', 'w').write(sys.argv[1])")
        assert (
            workspace.run_command("run", "real.yaml", *(f"--set={option}" for option in SHORT_RUN_OPTIONS)).returncode
            == 0
        )
        assert (workspace.directory / "flashed").read_text() == port

        train_word(port)
        assert "give --erase" in workspace.run_command("devices", "probe", port).stderr
        probed = workspace.run_command("devices", "probe", port, "--erase")
        assert (probed.returncode, probed.stdout.count("passed ")) == (0, 7)
    finally:
        server.terminate()
        server.communicate()
    assert isinstance(json.loads(workspace.run_command("devices", "list", "--format=json").stdout), list)


def test_unmet_script_expectation_fails_run(workspace):
    assert bench.run(SCRIPT, notebook=workspace.notebook).status == "passed"
    outcome = bench.run(SCRIPT, ["algorithms.script.steps.10.wait=61"], notebook=workspace.notebook)
    assert outcome.exit_code == 1
    (unmet,) = (row["data"]["text"] for row in outcome.tables["artefacts"] if row["kind"] == "text")
    assert unmet == "step 11: 'asleep' should be False, and is True"
