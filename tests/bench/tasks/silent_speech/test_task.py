import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import bench
from bench.tasks.silent_speech.label_alignment import align_labels_to_frames
from bench.tasks.silent_speech.phantom.corpus import write_corpus
from bench.tasks.silent_speech.phantom.settings import Phantom
from devices.ultrasound.capture import Segment
from lab import UserError

SCENARIO_HEADER = "task: silent-speech\ncaptures: {size: [48, 64]}\n"


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ultrasound")
    write_corpus(Phantom(syllables=6, size=(60, 80), repeats=True), directory / "clips")
    write_corpus(Phantom(sentences=24, seconds=3, size=(48, 64), frame_rate=50), directory / "sentences")
    return directory


def write_scenario(workspace, corpus, extra_keys=""):
    subjects = f"subjects: {{corpus: {json.dumps(str(corpus))}, manifest: manifest.csv}}\n"
    workspace.scenario = workspace.write("tongue.yaml", SCENARIO_HEADER + subjects + extra_keys)


def get_metric_values(outcome, metric):
    assert outcome.status == "passed", outcome.tables["trials"]
    return {row["algorithm"]: row["value"] for row in outcome.summary if row["metric"] == metric}


def test_isolated_words_default_to_folds_by_take(workspace, corpora):
    write_scenario(workspace, corpora / "clips")
    outcome = workspace.run()
    accuracy = get_metric_values(outcome, "accuracy")
    assert list(accuracy) == ["pca", "dct", "wavelet-pca", "block-dct-pca", "block-wht-pca", "discriminant"]
    assert min(accuracy.values()) > 0.4 and accuracy["discriminant"] > 0.85
    assert {row["trial"] for row in outcome.tables["trials"]} == {f"phantom1, take {n}" for n in (1, 2, 3)}
    assert outcome.tables["trials"][0]["conditions"]["repeated_frames"] > 400
    assert {row["kind"] for row in outcome.tables["artefacts"]} == {"frames", "image", "counts", "text"}
    assert all(row["synthetic"] for row in outcome.summary)
    assert not any((workspace.notebook / "scratch").iterdir())


def test_phone_counts_are_pooled_and_forced_alignment_approaches_true_times(workspace, corpora):
    write_scenario(workspace, corpora / "sentences", "folds: 2\nalgorithms: [block-dct-pca, recommended]\n")
    timed = workspace.run()
    n, d, s, i = (
        get_metric_values(timed, m)["block-dct-pca"] for m in ("phones", "deletions", "substitutions", "insertions")
    )
    with (corpora / "sentences" / "manifest.csv").open() as file:
        assert n == sum(len(row["transcript"].split()) for row in csv.DictReader(file))
    accuracy = get_metric_values(timed, "phone_accuracy")
    assert accuracy["block-dct-pca"] == pytest.approx((n - d - s - i) / n)
    assert accuracy["discriminant"] > accuracy["block-dct-pca"] > 0.1
    aligned = get_metric_values(workspace.run("labels.from=transcript", "algorithms=[recommended]"), "phone_accuracy")
    assert aligned["discriminant"] > accuracy["discriminant"] - 0.15


def test_export_writes_frames_of_each_labelled_phone(workspace):
    text = SCENARIO_HEADER + "subjects: {phantom: {sentences: 4, seconds: 1.5}}\nfolds: 2\nalgorithms: [dct]\n"
    workspace.scenario = workspace.write("tongue.yaml", text)
    workspace.run()
    assert workspace.run_command("export", "latest", "out", "--frames").returncode == 0
    with (workspace.directory / "out" / "frames.csv").open() as file:
        rows = list(csv.DictReader(file))
    annotations = {source.name: source.annotation for source in workspace.check().points[0].corpus.sources}
    assert {row["recording"] for row in rows} == set(annotations)
    for row in rows:
        time = float(row["time"])
        assert any(
            s.label == row["label"] and s.start - 1e-4 <= time <= s.end + 1e-4 for s in annotations[row["recording"]]
        )
    assert Image.open(workspace.directory / "out" / rows[0]["file"]).size == (64, 48)


def test_user_algorithm_cannot_access_test_labels(workspace, corpora):
    code = """
def first(fold):
    names = {labelled.labels[0] for labelled in fold.training}
    assert not any(f"-{name}-" in repr(fold.tests) for name in names)
    assert not {labelled.clip.file for labelled in fold.training} & {clip.file for clip in fold.tests}
    return [min(names)] * len(fold.tests)

def wrong(fold):
    return ["?"] * len(fold.tests)
"""
    workspace.write("mine.py", code)
    write_scenario(workspace, corpora / "clips", "algorithms: ['mine.py:first', 'mine.py:wrong']\n")
    outcome = workspace.run()
    assert outcome.summary[0]["value"] == pytest.approx(1 / 6)
    assert "not a label of the training clips" in outcome.tables["trials"][-1]["error"]


def test_phantom_fingerprint_is_stable(workspace):
    """Stored runs are compared by this hash, which includes the repr of each `Segment`."""
    text = SCENARIO_HEADER + "subjects: {phantom: {sentences: 8, seconds: 2, size: [48, 64]}}\n"
    corpus = bench.check(workspace.write("tongue.yaml", text)).points[0].corpus
    assert corpus.fingerprint == "288434bb69ab0fb4356f705cce19aefac7290fb963137861da392513005d03f6"


def test_labels_outside_the_frames_and_short_phones_are_counted():
    labels = [Segment(0, 0.5, "beep"), Segment(0.95, 1.2, "n"), Segment(1.2, 1.215, "t"), Segment(1.5, 2.2, "a")]
    frame_labels = align_labels_to_frames([*labels, Segment(2.2, 2.4, "k")], 1 + np.arange(100) / 100)
    assert (frame_labels.labels, frame_labels.starts.tolist()) == (["n", "t", "sil", "a"], [0, 20, 22, 50])
    assert (frame_labels.outside_count, frame_labels.short_count) == (2, 1)


def test_session_settings_override_capture_settings(workspace):
    text = """task: silent-speech
subjects: {phantom: {syllables: 2, subjects: 2, sessions: 2}}
captures: {offset: 0.1, sessions: {2: {mirror: true}, phantom2/2: {offset: 0}}}
folds: {by: session, within: subject}
"""
    point = bench.check(workspace.write("tongue.yaml", text)).points[0]
    views = {(s.subject, s.session): (s.view.mirror, s.view.offset) for s in point.corpus.sources}
    assert list(map(views.get, sorted(views))) == [(False, 0.1), (True, 0.1), (False, 0.1), (True, 0)]
    for trial in point.trials:
        assert len({s.subject for s in (*trial.training, *trial.tests)}) == 1
        assert not {s.session for s in trial.training} & {s.session for s in trial.tests}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("captures.crop=[0, 0, 900, 50]", "is not a rectangle inside the image"),
        ("captures.sessions={nobody: {mirror: true}}", "matches no subject or session"),
        ("folds={by: tkae}", "did you mean 'take'"),
        ("folds={by: label}", "have no label in common"),
        ("folds=99", "99 folds need as many clips, and there are 18"),
        ("labels.lexicon=SYNTHETIC.md", "does not apply to the 'label' field"),
        ("subjects={corpus: null, manifest: null, phantom: {sentences: 870, seconds: 600}}", "145 hours"),
        ("subjects={corpus: null, manifest: null, phantom: {sentences: 9000, subjects: 9}}", "81,000 clips"),
        ("labels.from=files", "has no label file beside it"),
        ("noise={kind: white, snr: 3}", "noise: unknown key"),
        ("subjects.phantom={syllables: 2}", "makes its own subjects"),
    ],
)
def test_invalid_scenario_reports_cause(workspace, corpora, option, message):
    write_scenario(workspace, corpora / "clips")
    with pytest.raises(UserError, match=message):
        workspace.check(option)


def test_lexicon_maps_words_to_phones(workspace, corpora):
    directory = workspace.directory / "corpus"
    directory.mkdir()
    for number, file in enumerate(sorted((corpora / "clips").glob("*.mp4"))[:2]):
        shutil.copy(file, directory / f"{number}.mp4")
    workspace.write("corpus/manifest.csv", 'path,subject,transcript\n0.mp4,a,"Go, on."\n1.mp4,a,no\n')
    workspace.write("corpus/words.txt", "GO g ou\nON o n sp\n")
    write_scenario(workspace, directory, "labels: {lexicon: words.txt}\n")
    with pytest.raises(UserError, match="has no entry for 'no'"):
        workspace.check()
    for entry in ("NO n ou", "no\t0.99\t0.12\t1.0\t1.0\tn ou", "NO [no] n ou", "no n ou # a remark\nno(2) n a"):
        workspace.write("corpus/words.txt", f"GO g ou\nON o n sp\n{entry}\n")
        assert [s.annotation for s in workspace.check().points[0].corpus.sources] == [
            ("g", "ou", "o", "n"),
            ("n", "ou"),
        ]


def test_duplicate_clip_is_rejected_and_singleton_label_is_reported(workspace, corpora):
    directory = shutil.copytree(corpora / "clips", workspace.directory / "corpus")
    write_scenario(workspace, directory)
    assert workspace.check().notes == []
    shutil.copy(min(directory.glob("*.mp4")), directory / "again.mp4")
    with (directory / "manifest.csv").open("a", encoding="utf-8") as file:
        file.write("again.mp4,phantom1,1,2,妈\n")
    with pytest.raises(UserError, match=r"again\.mp4 is a copy of|is a copy of \S*again\.mp4"):
        workspace.check()
    with (directory / "again.mp4").open("ab") as file:
        file.write(bytes(8))
    (note,) = workspace.check().notes
    with pytest.raises(UserError, match="every clip has the label '妈'"):
        workspace.check("subjects.only={label: 妈}")
    assert "occur only once" in note and "妈" in note
    with pytest.raises(UserError, match="this makes 150,000 folds"):
        workspace.check("folds=3", "repeats=50000")


def test_real_aaa_export_runs_with_textgrid(workspace, shared):
    for subject in "ab":
        shutil.copytree(shared / "data/ultrasound/aaa-patkit/complete", workspace.directory / "corpus" / subject)
    second_capture = workspace.directory / "corpus/b/File009.ult"
    second_capture.chmod(0o644)
    second_capture.write_bytes(second_capture.read_bytes()[::-1])
    text = SCENARIO_HEADER + "subjects: {corpus: corpus, pattern: '{subject}/{take}.ult'}\nfolds: {by: subject}\n"
    workspace.scenario = workspace.write("tongue.yaml", text)
    outcome = workspace.run()
    assert set(get_metric_values(outcome, "phones").values()) == {4}
    with pytest.raises(UserError, match="every clip has the label 'na'"):
        workspace.check("labels.from=prompt")


def test_notebook_contains_no_dicom_patient_data(workspace, shared):
    import pydicom

    cine = pydicom.dcmread(shared / "data/ultrasound/dicom-us/examples_ybr_color.dcm")
    cine.PatientName, cine.PatientID = "Placeholder^Name", "ID-40417"
    (workspace.directory / "corpus").mkdir()
    for name in ("x_1", "x_2", "y_1", "y_2"):
        cine.StudyID = name
        cine.save_as(workspace.directory / "corpus" / f"s_{name}.dcm")
    text = SCENARIO_HEADER + "subjects: {corpus: corpus, pattern: '{subject}_{label}_{take}.dcm'}\nalgorithms: [dct]\n"
    workspace.scenario = workspace.write("tongue.yaml", text)
    assert workspace.run().status == "passed"
    assert not (workspace.notebook / "artefacts").exists()
    stored = b"".join(file.read_bytes() for file in workspace.notebook.rglob("*") if file.is_file())
    assert b"Placeholder" not in stored and b"ID-40417" not in stored
    assert (
        "Left out the frames of 4 DICOM captures"
        in workspace.run_command("export", "latest", "whole", "--frames").stderr
    )
    assert not list((workspace.directory / "whole").rglob("*.png"))
    workspace.run("captures.crop=[60, 60, 180, 150]")
    workspace.run_command("export", "latest", "cropped", "--frames")
    assert list((workspace.directory / "cropped/frames").rglob("*.png"))
