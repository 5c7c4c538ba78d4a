import gzip
import re

import pytest

import bench
from lab import UserError
from tests.workspace import ROOT


def test_keep_audio_none_stores_a_transcript_without_bytes(workspace):
    scenario = ROOT / "scenarios" / "hardware" / "remote-appliance.yaml"
    bench.run(scenario, ["subjects.only.subject=cori"], notebook=workspace.notebook, keep_audio="none")
    (file,) = workspace.notebook.glob("artefacts/*/*")
    transcript = gzip.decompress(file.read_bytes()).decode()
    transfers = re.findall(r"(?m)^ *\S+ ([<>]) (.*)$", transcript)
    assert {direction for direction, _ in transfers} == {"<", ">"}
    assert all(re.fullmatch(r"\(\d+ bytes\)", content) for _, content in transfers)
    assert "# LCD: Recognised" in transcript


def test_keep_audio_none_stores_no_capture_and_replay_names_the_option(workspace):
    options = "repeats=1", "algorithms=[mixture]", "nodes.*.device={kind: mic-node, port: virtual, baud: 3000000}"
    outcome = workspace.run(*options, keep_audio="none")
    assert outcome.status == "passed"
    assert not list(workspace.notebook.glob("artefacts/*/*"))
    with pytest.raises(UserError, match=r"holds no capture.*because it ran with '--keep-audio none'"):
        workspace.run(*options, f"replay={outcome.run}")
