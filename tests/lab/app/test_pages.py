"""Tests of the lab's pages that need no browser."""

import contextlib
import io

import numpy as np
import soundfile

from lab.app import classification_charts, spectrogram
from lab.notebook import artefacts
from lab.notebook.erasure.subject_erasure import erase_subject
from lab.notebook.layout import NotebookLayout
from lab.notebook.records import Artefact, Result, Score
from lab.notebook.writer import RunWriter
from tests.lab.app.pages import get_page_text, open_page
from tests.lab.regression.nights import PROVENANCE, build_point_record, write_night


@contextlib.contextmanager
def start_run(notebook_directory, points):
    NotebookLayout(notebook_directory).create_directories()
    with contextlib.closing(RunWriter(NotebookLayout(notebook_directory), "one")) as writer:
        writer.write_start(PROVENANCE, {}, points)
        yield writer


def make_result(algorithm, trial, value, *result_artefacts):
    return Result(algorithm, "ok", None, 1, [Score("m0", value, trial)], list(result_artefacts))


def test_overview_shows_progress_until_run_is_interrupted(tmp_path):
    with start_run(tmp_path, [build_point_record((1, 4, 1))]) as writer:
        writer.write_result(0, "t0", make_result("a0", "t0", 1))
        assert "Running: suite, 1 of 4 results, 0 failed" in get_page_text(open_page("morning", tmp_path))
        writer.write_result(0, '"status": "ok"', Result("a0", "error", "boom"))
        assert "Running: suite, 2 of 4 results, 1 failed" in get_page_text(open_page("morning", tmp_path))
    page_text = get_page_text(open_page("morning", tmp_path))
    assert "suite: interrupted" in page_text and "1 x error: boom" in page_text and "Running" not in page_text


def test_run_page_compares_simulated_and_hardware_paths(tmp_path):
    kinds = "simulated", "hardware"
    points = [
        build_point_record((1, 6, 1)) | {"values": {"path": kind}, "label": kind, "path_kind": kind} for kind in kinds
    ]
    with start_run(tmp_path, points) as writer:
        for point_index, trial in np.ndindex(2, 6):
            writer.write_result(point_index, f"t{trial}", make_result("a0", f"t{trial}", trial - 3 * point_index))
        writer.write_end("passed", [])
    page_text = get_page_text(open_page("run", tmp_path))
    assert all(
        expected in page_text
        for expected in ("The gap between the paths", ">worse<", "a0 against simulated", "-3.00 dB")
    )
    write_night(NotebookLayout(tmp_path), np.ones((1, 2, 1)))
    assert "The gap" not in get_page_text(open_page("run", tmp_path))


def test_run_page_renders_duplicate_files_and_unknown_artefact_kinds(tmp_path):
    result_artefacts = artefacts.build_transcript("serial", "0 > 00 # hello", []), Artefact("hologram", "new")
    with start_run(tmp_path, [build_point_record((2, 1, 1))]) as writer:
        for algorithm in ("a0", "a1"):
            writer.write_result(0, "t0", make_result(algorithm, "t0", 1, *result_artefacts))
    app = open_page("run", tmp_path)
    assert len(app.toggle) == 2 and "cannot draw this kind" in get_page_text(app)


def test_erasure_invalidates_cached_comparison(tmp_path):
    for loss in (0, 1):
        write_night(NotebookLayout(tmp_path), np.arange(6.0).reshape(1, 6, 1) - loss)
    assert "6 paired" in get_page_text(open_page("compare", tmp_path))
    erase_subject(NotebookLayout(tmp_path), "s1")
    assert "5 paired" in get_page_text(open_page("compare", tmp_path))


def test_subjects_page_pools_a_subjects_scores_by_weight(tmp_path):
    scores = [Score("m0", value, "t0", "ann", weight=weight) for value, weight in ((1, 3), (5, 1), (None, 9))]
    with start_run(tmp_path, [build_point_record((2, 1, 1))]) as writer:
        writer.write_result(0, "t0", Result("a0", "ok", None, 1, scores, []))
        writer.write_result(0, "t0", Result("a1", "ok", None, 1, scores[2:], []))
    page_text = get_page_text(open_page("subjects", tmp_path))
    assert "<td>2.00 dB</td><td>2</td>" in page_text
    assert "dB</td><td>0</td>" in page_text


def test_run_page_lists_source_recordings_of_selected_trial(workspace):
    workspace.run("repeats=2", "algorithms=[mixture]", "metrics=[sdr]", jobs=1)
    expected = workspace.run_query("FROM sources WHERE trial = 'scene-002' ORDER BY rowid")
    app = open_page("run", workspace.notebook, trial="scene-002")
    (expander,) = (expander for expander in app.expander if expander.label == "Source recordings")
    assert expected
    assert list(expander.dataframe[0].value["file"]) == [row["file"] for row in expected]


def test_roc_chart_merges_tied_scores_and_omits_algorithm_with_one_class():
    rows = [("a", 3, 1), ("a", 2, 1), ("a", 2, 0), ("a", 1, 0), ("a", None, 1), ("b", 1, 1)]
    scores = [
        {"algorithm": algorithm, "oracle": False, "subject": "ann", "value": value, "truth": truth}
        for algorithm, value, truth in rows
    ]
    curve = classification_charts.build_roc_chart(scores).data
    assert curve[["fpr", "tpr"]].to_numpy().tolist() == [[0, 0], [0, 0.5], [0.5, 1], [1, 1]]


def test_spectrogram_accepts_audio_of_any_length(tmp_path):
    for sample_count in (0, 3, 8000):
        soundfile.write(wav := io.BytesIO(), np.zeros(sample_count), 8000, format="WAV")
        (path := tmp_path / f"{sample_count}.wav").write_bytes(wav.getvalue())
        assert spectrogram.build_chart(str(path)).data["seconds"][0] == sample_count / 8000


def test_devices_page_lists_firmware_and_trial_errors(tmp_path):
    with start_run(tmp_path, [build_point_record((1, 1, 1))]) as writer:
        writer.write_result(0, "t0", Result("a0", "error", "no reply", device="remote", firmware="build-7"))
        writer.write_end("failed", [])
    page_text = get_page_text(open_page("devices", tmp_path))
    assert "build-7" in page_text and "no reply" in page_text
