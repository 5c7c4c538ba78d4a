"""A quick suite whose one algorithm can be broken between nights."""

import json
from xml.etree import ElementTree

from tests.workspace import SAMPLES

RECOGNISER = """
from pathlib import Path
import numpy as np
from bench.tasks.commands import Decisions

def describe(clip):
    bands = np.array_split(np.abs(np.fft.rfft(clip, 32768))[:8192] ** 2, 32)
    levels = np.log([band.mean() for band in bands])
    return levels - levels.mean()

def recognise(session):
    fault = Path(__file__).with_name("fault.txt").read_text()
    if fault == "crash":
        raise RuntimeError("out of memory")
    words = list(session.enrolment)
    templates = np.array([np.mean([describe(take) for take in takes], axis=0) for takes in session.enrolment.values()])
    nearest = np.array([np.square(templates - describe(clip)).sum(axis=1).argmin() for clip in session.tests])
    nearest[: {"wrong": len(nearest), "two wrong": 2, "four wrong": 4}.get(fault, 0)] += 1
    return Decisions([words[index % len(words)] for index in nearest], [fault != "rejects"] * len(nearest))

renamed = recognise
"""
SCENARIO = f"""\
task: commands
subjects:
  corpus: {json.dumps(str(SAMPLES.with_name("words")))}
  pattern: "{{subject}}/{{label}}_{{take}}.flac"
  only: {{subject: john}}
algorithms: ["mine.py:recognise"]
metrics: [accuracy]
"""


def write_suite(workspace):
    workspace.write("mine.py", RECOGNISER)
    workspace.write("fault.txt", "")
    workspace.scenario = workspace.write("words.yaml", SCENARIO)
    return workspace


def read_junit(path):
    """Return the text of each failure, error and skip, by tag."""
    root = ElementTree.parse(path).getroot()
    return {tag: [element.text for element in root.iter(tag)] for tag in ("failure", "error", "skipped")}
