import json

import pytest

import bench
from lab import UserError
from tests.workspace import ROOT, SAMPLES

SCENARIO = ROOT / "scenarios" / "questions" / "does-the-array-help.yaml"


def test_frontend_halves_command_error_rate(workspace):
    outcome = bench.run(SCENARIO, {"repeats": 1, "algorithms": ["lpc-vq-fixed"]}, notebook=workspace.notebook)
    unprocessed_error, separated_error = (1 - row["value"] for row in outcome.summary)
    assert unprocessed_error > 0.2 and separated_error <= unprocessed_error / 2
    by_word = json.loads(workspace.run_command("show", "--by", "label", "--format", "json").stdout)
    assert len(by_word) == 2 * 6


def test_stream_is_selected_by_content_not_index(workspace):
    code = """
import numpy as np
def shuffle_streams(mixture):
    noise = np.convolve(mixture.rng.normal(size=mixture.audio.shape[1]), np.hanning(9), "same")
    bursts = noise * (np.arange(len(noise)) // 1000 % 2)
    return np.array([bursts, mixture.audio[0]])[mixture.rng.permutation(2)]
"""
    workspace.write("mine.py", code)
    text = f"""task: screening
subjects: {{vowels: {{people: 12, seconds: 1, rate: 8000, patients: {{breathiness: 0.3}}}}}}
interferers: {{corpus: {json.dumps(str(SAMPLES))}, pattern: "{{subject}}/{{take}}.flac"}}
room: {{size: [4, 3, 2.5], rt60: 0}}
nodes: [{{at: [2, 1, 1]}}]
speakers: [{{at: [2, 1.3, 1]}}, {{at: [1, 2, 1], level: -40}}]
folds: 2
algorithms: [recommended]
sweep: {{frontend: [null, "mine.py:shuffle_streams"]}}
"""
    workspace.scenario = workspace.write("vowels.yaml", text)
    scores = [row["value"] for row in workspace.run().tables["scores"] if row["algorithm"] == "voice-ensemble"]
    assert scores and scores[: len(scores) // 2] == scores[len(scores) // 2 :]


def test_oracle_frontend_is_rejected():
    with pytest.raises(UserError, match="a front end has only the microphones"):
        bench.check(SCENARIO, {"frontend": "dcgmm-oracle"})
