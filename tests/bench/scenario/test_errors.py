import re

import pytest

from lab import UserError
from tests.workspace import SMALL

LAST_LINE = "metrics: [sdr, doa_error]\n"
ERROR_CASES = [
    ("rt60: 0.15", "rt06: 0.15", 8, "room.rt06: unknown key; did you mean 'rt60'"),
    ("  pattern", "  patern", 7, "did you mean 'pattern'"),
    ("task:", "taks:", 2, "did you mean 'task'"),
    ("separation", "seperation", 2, "did you mean 'separation'"),
    ("seed: 3", "seed: three", 3, "seed: should be a valid integer, not 'three'"),
    ("seed: 3", "seed: 3\nseed: 4", 4, "'seed' is given twice"),
    ("repeats: 3", "repeats: 0", 4, "greater than or equal to 1"),
    ("[4, 3, 2.5]", "[4, 3]", 8, "room.size: too few numbers"),
    ("[4, 3, 2.5]", "[4, 3, 2,5]", 8, "room.size: should have at most 3 items"),
    ("rt60: 0.15", "rt60: 0,15", 8, "a decimal comma"),
    ("rt60: 0.15", "rt60: .nan", 8, "room.rt60: should be"),
    ("rt60: 0.15", "rt60: 0.02", 8, "an RT60 of 0.02 s is impossible in this room: give 0.1 to 2.2"),
    ("rt60: 0.15", "rt60: 300", 8, "an RT60 of 300 s is impossible"),
    ("rt60: 0.15", "materials: brikwork", 8, "did you mean 'brickwork'"),
    ("rt60: 0.15", "materials: 1.5", 8, "less than or equal to 1"),
    ("rt60: 0.15", "rt60: 0.2, materials: 0.3", 8, "either 'rt60' or 'materials'"),
    ("size: [4, 3, 2.5]", "polygon: [[0, 0], [4, 3], [5, 0], [0, 3]], height: 3", 8, "the walls cross"),
    ("rt60: 0.15}", "rt60: 0.15", 8, "not valid YAML"),
    ("room: {size: [4, 3, 2.5], rt60: 0.15}", "", 1, "'room' is required"),
    ("kind: white", "kind: brown", 9, "'white', 'pink', 'diffuse' or 'file', not 'brown'"),
    ("kind: white", "kind: file, path: gone.wav", 9, "gone.wav: No such file"),
    ("kind: white", "kind: file, path: small.yaml", 9, "small.yaml: damaged, or not audio"),
    ("at: [2, 0.3, 1.2]", "at: [3.97, 0.3, 1.2]", 11, "microphone 4 of node 'south', at [4.03, 0.3, 1.2], is outside"),
    ("at: [2, 0.3, 1.2]", "at: [2, 0, 1.2]", 11, "is on a surface of the 4 x 3 x 2.5 m room"),
    ("name: west", "name: south", 12, "already called 'south'"),
    ("spacing: 0.04, heading", "radius: 0.04, heading", 12, "spacing: required for kind 'line'"),
    ("[3.5, 2.5, 1.2]", "[3.5, 9, 1.2]", 14, "the corner of the box, at [3.5, 9, 1.2], is outside"),
    ("apart: 1", "apart: 9", 15, "far enough from the other talkers"),
    ("apart: 1", "appart: 1", 14, "speakers.0.at.appart: unknown key; did you mean 'apart'"),
    ("/samples/speech", "/samples/gone", 6, "there is no directory"),
    (".flac", ".wav", 7, "contains files such as cori/1.flac"),
    ('"{subject}/{take}.flac"', "{subject}/{take}.flac", 7, "quotes"),
    ("  pattern", "  only: {subject: john}\n  pattern", 14, "2 talkers need a subject each, and the corpus has 1"),
    ("  pattern", "  exclude: {subject: jon}\n  pattern", 7, "did you mean 'john'"),
    ("dcgmm]", "dcgm]", 16, "unknown algorithm 'dcgm'; did you mean 'dcgmm'"),
    ("dcgmm]", "{use: dcgmm, iteratons: 3}]", 16, "algorithms.1.iteratons: unknown key; did you mean 'iterations'"),
    ("dcgmm]", "{use: dcgmm, stft: 1001}]", 16, "multiple of 4"),
    ("dcgmm]", "dcgmm, {use: dcgmm, stft: 512}]", 16, "another algorithm is called 'dcgmm'"),
    ("dcgmm]", "{use: ilrma, channels: [0, 99]}]", 16, "different microphones from 0 to 7"),
    ("dcgmm]", "gone.py:f]", 16, "gone.py: No such file"),
    ("[sdr,", "[snr,", 17, "did you mean 'sdr'"),
    (LAST_LINE, LAST_LINE + "sweep:\n  room.rt60:\n  - 0.2\n  - 0.01\n", 21, "impossible"),
    (LAST_LINE, LAST_LINE + "sweep:\n  room.rt6: [0.2]\n", 19, "did you mean 'rt60'"),
    (LAST_LINE, LAST_LINE + "sweep:\n  room.rt60: 0.2\n", 19, "needs a list of values"),
    (LAST_LINE, LAST_LINE + "sweep:\n  room.rt60: [0.2, 0.20]\n", 18, "is there twice"),
    (LAST_LINE, LAST_LINE + "sweep:\n  nodes.wst.at: [[1, 1, 1]]\n", 19, "did you mean 'west'"),
    (
        LAST_LINE,
        LAST_LINE + f"sweep: {{seed: {list(range(99))}, noise.snr: {list(range(99))}}}\n",
        18,
        "the limit is 1,000",
    ),
    (LAST_LINE, LAST_LINE + "limits:\n- {algorithm: dcgmm, metric: sdr}\n", 19, "give 'min', 'max' or both"),
    (LAST_LINE, LAST_LINE + "limits:\n- {algorithm: dcgmm, metric: sdrr, min: 1}\n", 19, "did you mean 'sdr'"),
    (LAST_LINE, LAST_LINE + "limits:\n- {algorithm: dcgmm, metric: sdr, min: 1, where: {seed: 3}}\n", 19, "not swept"),
    ("[sdr,", "[stoi]\nlimits: [{algorithm: dcgmm, metric: stoi, max: 5}] #", 18, "did you mean 0.05?"),
    ("[sdr,", "[stoi]\nlimits: [{algorithm: dcgmm, metric: stoi, max: 1}] #", 18, "1 tests nothing"),
    ("spacing: 0.04, heading", "spacing: 4, heading", 12, "is in metres, so did you mean 0.04?"),
    ("seconds: 1.5}", "seconds: 1.5, level: 65}", 14, "against the other talkers"),
    ("room: {size:", "room\uff1a {size:", 8, "type a plain :"),
    ("[4, 3, 2.5]", "[4\uff0c3, 3, 2.5]", 8, "type a plain ,"),
    (LAST_LINE, LAST_LINE + "noise.snr: 5\n", 18, "dots join keys only"),
    (LAST_LINE, LAST_LINE + "extends: gone.yaml\n", 18, "there is no file"),
]


@pytest.mark.parametrize(("old", "new", "line", "message"), ERROR_CASES, ids=[case[3][:40] for case in ERROR_CASES])
def test_error_message_has_file_and_line(workspace, old, new, line, message):
    assert old in SMALL
    workspace.write("small.yaml", SMALL.replace(old, new))
    with pytest.raises(UserError, match=f"^{re.escape(str(workspace.scenario))}:{line}: .*{re.escape(message)}.*$"):
        workspace.check()


@pytest.mark.parametrize("option", ["room.rt6=1", "room", "seed.x=1", "room..x=1", "room=[", "nodes.9.at=1"])
def test_error_in_set_option_names_the_option(workspace, option):
    with pytest.raises(UserError, match=f"^--set {re.escape(option)}: "):
        workspace.check(option)


def test_invalid_scenario_exits_with_2_before_creating_notebook(workspace):
    workspace.write("bad.yaml", SMALL.replace("name: small", "nmae: bad"))
    result = workspace.run_command("run", "small.yaml", "bad.yaml")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "error: bad.yaml:1: nmae: unknown key; did you mean 'name'?\n"
    assert not workspace.notebook.exists()
