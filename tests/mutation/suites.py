"""The suites of the mutation benchmark, each with a baseline from its good build."""

import shutil
from pathlib import Path

import soundfile

import bench
from tests.workspace import SAMPLES

SEPARATION = """
task: separation
seed: 3
rate: 8000
subjects: {corpus: speech, pattern: "{subject}/{take}.flac"}
room: {size: [4, 3, 2.5], rt60: 0.15}
noise: {kind: white, snr: 25}
nodes: [{at: [2, 0.3, 1.2]}]
speakers:
  - {at: {within: [[1, 1, 1.2], [3.5, 2.5, 1.2]], apart: 1}, seconds: 1.5}
  - {at: {within: [[1, 1, 1.2], [3.5, 2.5, 1.2]], apart: 1}, seconds: 1.5}
algorithms: ["builds.py:separate"]
metrics: [sdr]
"""
COMMANDS = """
task: commands
seed: 1
subjects: {corpus: words, pattern: "{subject}/{label}_{take}.flac", only: {subject: SUBJECTS}}
enrol: {takes: 2, labels: [louder, softer, heating, start]}
noise: {kind: white, snr: 15}
algorithms: ["builds.py:recognise_words"]
"""
SCENARIOS = {
    "24 scenes": SEPARATION + "repeats: 24",
    "3 scenes": SEPARATION + "repeats: 3",
    "1 scene": SEPARATION,
    "3 talkers": COMMANDS.replace("SUBJECTS", "[cori, john, ljspeech]"),
    "1 talker": COMMANDS.replace("SUBJECTS", "[john]"),
    "54 people": """
        task: screening
        subjects: {vowels: {people: 54, seconds: 0.5, rate: 8000, spread: 0.5}}
        algorithms: ["builds.py:screen_voices"]
        """,
    "18 clips": """
        task: silent-speech
        subjects: {phantom: {syllables: 6, takes: 3, size: [32, 40], frame_rate: 30}}
        algorithms: ["builds.py:read_tongue"]
        """,
}


class Suite:
    def __init__(self, directory, name):
        self.directory = directory
        shutil.copy(Path(__file__).with_name("builds.py"), directory)
        shutil.copytree(SAMPLES, directory / "speech")
        shutil.copytree(SAMPLES.with_name("words"), directory / "words")
        (directory / "suite.yaml").write_text(SCENARIOS[name])
        self.baseline = self.run("none")

    def run(self, mutation, *changes):
        """Run a night. A change is a `--set` option, or `added recording`."""
        (self.directory / "mutation.txt").write_text(mutation)
        added = [self.directory / "speech/john/8.flac", self.directory / "words/john/louder_6.flac"]
        for path in added if "added recording" in changes else ():
            samples, rate = soundfile.read(min(path.parent.glob(f"{path.stem[:-1]}*")))
            soundfile.write(path, 0.8 * samples[rate // 100 :], rate)
        options = [change for change in changes if "=" in change]
        try:
            notebook = self.directory / "notebook"
            return bench.run(self.directory / "suite.yaml", options, notebook=notebook, baseline="good", jobs=1)
        finally:
            for path in added:
                path.unlink(missing_ok=True)
