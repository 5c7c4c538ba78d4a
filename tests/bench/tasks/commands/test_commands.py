import json
import re

import pytest

import bench
from bench.interfaces.task import WorkerContext
from bench.scenario.seeds import Seeds
from lab import UserError
from tests.workspace import ROOT

SCENARIO = f"""\
task: commands
subjects:
  corpus: {json.dumps(str(ROOT / "scenarios" / "samples" / "words"))}
  pattern: "{{subject}}/{{label}}_{{take}}.flac"
enrol: {{takes: 2, labels: [louder, softer, heating, start]}}
"""
CUSTOM_ALGORITHMS = """\
from bench.tasks.commands import Decisions

def answer_start(session):
    assert [len(takes) for takes in session.enrolment.values()] == [2] * 4
    return ["start"] * len(session.tests)

def reject_all(session):
    n = len(session.tests)
    return Decisions(["start"] * n, [False] * n, [1.0] * n)

def answer_unenrolled(session):
    return ["banana"] * len(session.tests)
"""


@pytest.fixture(autouse=True)
def scenario_file(workspace):
    workspace.write("small.yaml", SCENARIO)


def get_summary_values(outcome):
    return {(row["algorithm"], row["metric"]): row["value"] for row in outcome.summary}


def test_built_in_recognisers_recognise_clean_words(workspace):
    outcome = workspace.run()
    values = get_summary_values(outcome)
    assert {algorithm for algorithm, _ in values} == {"lpc-vq", "lpc-vq-fixed", "noise-matched-dtw"}
    assert min(value for (_, metric), value in values.items() if metric == "top1_accuracy") > 0.9
    assert values["noise-matched-dtw", "eer"] < 0.1
    assert {row["n"] for row in outcome.summary} == {3}
    assert {row["path_kind"] for row in outcome.tables["trials"]} == {"direct"}


def test_metrics_have_expected_values_for_constant_recognisers(workspace):
    workspace.write("custom.py", CUSTOM_ALGORITHMS)
    outcome = workspace.run("algorithms=[custom.py:answer_start, custom.py:reject_all, custom.py:answer_unenrolled]")
    assert get_summary_values(outcome) == pytest.approx(
        {
            ("answer_start", "accuracy"): 0.25,
            ("answer_start", "top1_accuracy"): 0.25,
            ("answer_start", "false_reject"): 0,
            ("answer_start", "false_accept"): 1,
            ("reject_all", "accuracy"): 0,
            ("reject_all", "top1_accuracy"): 0.25,
            ("reject_all", "false_reject"): 1,
            ("reject_all", "false_accept"): 0,
            ("reject_all", "eer"): 0.5,
            ("answer_unenrolled", "accuracy"): None,
        }
    )
    matrix = next(row["data"] for row in outcome.tables["artefacts"] if row["kind"] == "counts")
    assert matrix["rows"] == ["louder", "softer", "heating", "start", "cooling", "finish"]
    assert matrix["values"] == [[0, 0, 0, count, 0] for count in (3, 3, 3, 3, 5, 5)]


@pytest.mark.parametrize("clean", [True, False])
def test_noise_applies_without_room_and_skips_clean_enrolment(workspace, clean):
    def prepare_case(*options):
        point = workspace.check(*options).points[0]
        return point.task.prepare_case(
            point.scenario, point.trials[0], WorkerContext(Seeds(0, "t"), workspace.directory)
        )

    quiet, noisy = prepare_case(), prepare_case("noise={kind: white, snr: 10}", f"enrol.clean={clean}")
    assert noisy.rate == 8000
    noises = [received - source for received, source in zip(noisy.tests, quiet.tests, strict=True)]
    assert [(s**2).sum() / (n**2).sum() for s, n in zip(quiet.tests, noises, strict=True)] == pytest.approx(
        [10] * 22, 1e-3
    )
    assert len({round(float(noise[0] / noise[1]), 3) for noise in noises}) > 20
    assert (noisy.enrolment["start"][0] == quiet.enrolment["start"][0]).all() == clean


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("enrol.labels=[lowder]", "did you mean 'louder'"),
        ("enrol.takes=6", "subject 'cori' has 5 of the 6 takes of 'louder'"),
        ("enrol={takes: 5}", "leaves nothing to test"),
        ("subjects.pattern='{subject}/*.flac'", "need a 'label' field"),
        ("repeats=2", "every repeat would be the same"),
        ("room={size: [4, 4, 3], rt60: 0.3}", "'room' and 'nodes' go together"),
        ("noise={kind: white, snr: 3, at: [1, 1, 1]}", "needs a 'room'"),
        ("algorithms=[{use: device, device: remote}]", "the scenario has no device 'remote'"),
        ("devices.remote={kind: voice-remote, port: COM3, faults: {drop: 0.1}}", "requires 'port: virtual'"),
        ("devices.remote={kind: voice-remote, port: qemu, image: gone.elf}", "there is no file"),
    ],
)
def test_invalid_scenario_raises_specific_error(workspace, option, message):
    with pytest.raises(UserError, match=re.escape(message)):
        workspace.check(option)


def test_accuracy_on_real_words_does_not_regress(workspace, shared):
    values = get_summary_values(bench.run(shared / "scenarios" / "commands-fsdd.yaml", notebook=workspace.notebook))
    assert values["lpc-vq", "top1_accuracy"] > 0.9
    assert values["lpc-vq-fixed", "top1_accuracy"] == pytest.approx(values["lpc-vq", "top1_accuracy"], abs=0.01)
    assert values["noise-matched-dtw", "top1_accuracy"] > 0.975
