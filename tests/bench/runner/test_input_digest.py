import pytest

from bench.runner.input_digest import InputIndex
from bench.tasks.screening.vowel_recordings import VowelRecording


@pytest.mark.parametrize("named", ["take1.ult", "take1US.txt", "take1_Track0.wav"])
def test_sidecar_files_are_inputs_whichever_file_is_named(workspace, named):
    expected = {
        workspace.write(name, "x") for name in ("take1.ult", "take1US.txt", "take1_Track0.wav", "take1.TextGrid")
    }
    other = workspace.write("take10.ult", "x")
    scenario, trial = workspace.check().points[0].scenario, VowelRecording("t", workspace.directory / named, 0)
    assert InputIndex().list_files(scenario, [trial]) == expected
    before = InputIndex().compute_signature(scenario, trial)
    other.write_text("changed")
    assert InputIndex().compute_signature(scenario, trial) == before
    workspace.write("take1US.txt", "changed")
    assert InputIndex().compute_signature(scenario, trial) != before
