"""Erasure removes a person by structure, and leaves runs that `rerun` accepts."""

import contextlib
import json
import shutil
import tarfile

import numpy as np
import pytest
import soundfile

import bench
from lab import Notebook, UserError
from lab.notebook.erasure.admission import ErasedSubjectError
from lab.notebook.erasure.free_text import command_mentions_subject, mentions_subject
from lab.notebook.erasure.identity import hash_text
from lab.notebook.erasure.start_redaction import redact_erased_names
from lab.notebook.erasure.subject_erasure import erase_subject
from lab.notebook.journal import Journal, read_records, read_start
from lab.notebook.layout import NotebookLayout
from lab.notebook.merging import merge_notebooks
from lab.notebook.notes import write_note
from lab.notebook.records import Artefact, Result, Score
from lab.notebook.writer import RunWriter
from tests.lab.notebook.studies import Study, contains_text, convert_to_format_1, list_voices, write_study
from tests.lab.regression.nights import PROVENANCE, build_point_record
from tests.workspace import ROOT

WORDS = ROOT / "scenarios" / "samples" / "words"
STUDY = Study("/data/clinic", {"anna": "voice-1", "bert": "voice-2"})


def write_scenario(workspace, names, **keys):
    """Write a `commands` scenario whose corpus, `study-2`, has the three sample talkers under `names`."""
    talkers = sorted(path for path in WORDS.iterdir() if path.is_dir())
    for name, talker in zip(names, talkers, strict=True):
        (workspace.directory / "study-2" / name).mkdir(parents=True)
        for path in talker.glob("s[ot]*_[12].flac"):
            shutil.copy(path, workspace.directory / "study-2" / name)
    subjects = {"corpus": "study-2", "pattern": "{subject}/{label}_{take}.flac"}
    scenario = {"task": "commands", "subjects": subjects, "enrol": {"takes": 1}, "algorithms": ["lpc-vq"]} | keys
    workspace.scenario = workspace.write("words.yaml", json.dumps(scenario))
    return NotebookLayout(workspace.notebook)


def test_numeric_names_change_no_other_text_and_rerun_reproduces(workspace):
    layout = write_scenario(workspace, ["2", "10", "7"], noise={"kind": "white"}, sweep={"noise.snr": [2.5, 10]})
    run = workspace.run(jobs=1).run
    points = read_start(layout, run)["points"]
    expected_scores = [score for score in workspace.get_scores(run) if score["subject"] == "7"]
    for name in ("2", "10"):
        erase_subject(layout, name)
    assert read_start(layout, run)["points"] == points
    assert workspace.get_scores(run) == expected_scores
    for name in ("2", "10"):
        with pytest.raises(ErasedSubjectError, match=f"'{name}' was erased"):
            workspace.run(jobs=1)
        shutil.rmtree(workspace.directory / "study-2" / name)
    assert workspace.get_scores(bench.rerun(run, notebook=workspace.notebook, jobs=1)[1].run) == expected_scores


def test_sweep_over_filters_loses_the_name_and_reruns_with_the_files_present(workspace):
    sweep = [
        {"subjects.only.subject": "anna"},
        {"subjects.only": {"subject": ["anna", "bert"]}},
        {"subjects.exclude.subject": "anna", "name": "without anna"},
    ]
    selections = [{"subjects.only.subject": "anna"}, {"name": "without anna"}]
    limits = [{"algorithm": "lpc-vq", "metric": "accuracy", "min": 0.01, "where": where} for where in selections]
    layout = write_scenario(workspace, ["anna", "bert", "carl"], sweep=sweep, limits=limits)
    outcome = workspace.run(jobs=1)
    write_note(layout, "noisy", run=outcome.run, point=outcome.tables["points"][1]["point"], trial="bert")
    erase_subject(layout, "anna")
    assert not contains_text(layout, "anna")
    assert workspace.run_query("SELECT text FROM notes JOIN points USING (run, point)") == [{"text": "noisy"}]
    assert len(workspace.run_query("FROM limits")) == 1
    rerun = bench.rerun(outcome.run, notebook=workspace.notebook, jobs=1)[1]
    assert workspace.get_scores(rerun.run) == workspace.get_scores(outcome.run)
    assert len({(score["point"], score["subject"]) for score in workspace.get_scores(rerun.run)}) == 3


def test_new_run_that_excludes_an_erased_subject_does_not_store_the_name(workspace):
    layout = write_scenario(workspace, ["anna", "bert", "carl"])
    shutil.copy(
        next((workspace.directory / "study-2" / "anna").iterdir()),
        workspace.directory / "study-2" / "anna" / "old.flac",
    )
    layout.create_directories()
    write_study(layout, Study(str(workspace.directory / "study-2"), {"anna": "voice-1"}))
    erase_subject(layout, "anna")
    result = workspace.run_command("run", "words.yaml", "--jobs", "1", "--set", "subjects.exclude.subject=anna")
    assert result.returncode == 0
    assert "anna/old.flac" in result.stderr
    assert not contains_text(layout, "anna")
    assert "Reproduced all" in workspace.run_command("rerun", "--jobs", "1").stdout
    assert not contains_text(layout, "anna")


@pytest.mark.parametrize(
    ("command", "error"),
    [("run --set subjects.only.subject=anna", "the board is busy"), ("run", "no recording has subject 'anna'")],
)
def test_run_that_cannot_start_does_not_store_an_erased_name(local, command, error):
    write_study(local, STUDY)
    erase_subject(local, "anna")
    start = {"kind": "start", "provenance": {"command": command}, "points": [], "inventories": []}
    start, end = redact_erased_names(local, [start, {"kind": "end", "error": error, "limits": []}])
    expected = ["(erased)" if "anna" in text else text for text in (command, error)]
    assert [start["provenance"]["command"], end["error"]] == expected


def test_separation_recording_is_erased_from_the_settings(workspace):
    rng = np.random.default_rng(0)
    for name in ("anna", "bert"):
        talkers = rng.normal(0, 0.1, (8000, 2))
        soundfile.write(workspace.directory / f"{name}.wav", talkers @ [[1, 0.5], [0.5, 1]], 16000)
        soundfile.write(workspace.directory / f"{name}-clean.wav", talkers[:, 0], 16000)
    scenario = {
        "task": "separation",
        "nodes": [{"at": [1, 1, 1], "array": {"kind": "line", "mics": 2, "spacing": 0.04}}],
        "recordings": [{"mixture": f"{name}.wav", "references": f"{name}-clean.wav"} for name in ("anna", "bert")],
        "algorithms": ["mixture"],
        "metrics": ["si_sdr"],
    }
    workspace.scenario = workspace.write("recorded.yaml", json.dumps(scenario))
    run = workspace.run(jobs=1).run
    erase_subject(NotebookLayout(workspace.notebook), "anna")
    assert not contains_text(NotebookLayout(workspace.notebook), "anna")
    with pytest.raises(ErasedSubjectError):
        workspace.run(jobs=1)
    assert (
        workspace.get_scores(bench.rerun(run, notebook=workspace.notebook, jobs=1)[1].run)
        == workspace.get_scores(run)
        != []
    )


def test_format_1_run_gets_digests_from_its_corpus_so_a_copy_is_rejected(workspace):
    layout = write_scenario(workspace, ["anna", "bert", "carl"])
    convert_to_format_1(layout, workspace.run(jobs=1).run)
    erase_subject(layout, "anna")
    shutil.copytree(workspace.directory / "study-2", workspace.directory / "copy")
    with pytest.raises(ErasedSubjectError, match="'anna'"):
        workspace.run("subjects.corpus=copy", jobs=1)


def test_format_1_fixture_merges_and_erases_without_changing_other_scores(tmp_path, local):
    with tarfile.open(ROOT / "tests" / "fixtures" / "format_1" / "notebook.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    fixture = NotebookLayout(tmp_path / "notebook")
    assert merge_notebooks(local, fixture) == fixture.list_runs()
    assert json.loads(fixture.marker.read_text()) == {"format": 1}
    with Notebook(fixture.root) as notebook:
        query = "FROM scores WHERE coalesce(subject, '') NOT IN ('cori', 'voice0-1') ORDER BY ALL"
        expected_scores = notebook.sql(query)
        notebook.erase("cori", corpus="/tmp/suite/samples/words", yes=True)
        assert notebook.sql("SELECT DISTINCT scenario FROM scores WHERE subject = 'cori'") == [
            {"scenario": "separation"}
        ]
        notebook.erase("cori", yes=True)
        notebook.erase("voice0-1", yes=True)
    merge_notebooks(local, fixture, yes=True)
    for layout in (local, fixture):
        assert not contains_text(layout, "cori")
        with Notebook(layout.root) as notebook:
            assert notebook.sql("FROM scores ORDER BY ALL") == expected_scores
            assert list(notebook.get_baselines()) == ["nightly"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The table of facts lacks 1 of the subjects, such as '2'.", True),
        ("Left out: 1 of the recordings in /data/study-2, such as 2/old.wav.", True),
        ("/data/study-2/yes_2.wav is silent", True),
        ("no phone of 2-zhao-1 lies within its frames", True),
        ("subject 2 has too few takes", True),
        ("Left out: 2 of the recordings in /data/study-2, such as 7/old.wav.", False),
        ("expected shape (2, 16000) after 2.5 s, got 0.2", False),
        ('File "/opt/build-2/mine.py", line 2', False),
    ],
)
def test_short_name_is_found_only_where_it_is_a_name(text, expected):
    assert mentions_subject(text, "2", ["/data/study-2"]) == expected


def test_short_name_in_a_command_line_needs_a_key_that_takes_names():
    assert command_mentions_subject("speechrig run a.yaml --set 'subjects.exclude={subject: [2, 10]}'", "2")
    assert not command_mentions_subject("speechrig run --set subjects.only.subject=7 --jobs 2", "2")
    assert not command_mentions_subject("speechrig run --set subjects.corpus=study-2 --set noise.snr=2", "2")


def test_retests_failed_starts_and_torn_lines_are_erased(local):
    run = write_study(local, STUDY)
    with contextlib.closing(Journal(local, run)) as journal:
        for result in read_records(local, run)[0][1:3]:
            journal.append_record(**result | {"kind": "retest", "attempt": 1, "artefacts": []})
    for failed_run, error in (("named", "anna/1.wav is silent"), ("unrelated", "the board is busy")):
        with contextlib.closing(Journal(local, failed_run)) as journal:
            journal.append_record(
                "start", provenance=PROVENANCE | {"command": error}, options={}, points=[], inventories=[]
            )
            journal.append_record("end", status="error", limits=[], error=error)
    local.get_journal_path("torn").write_bytes(b'{"kind": "start", "inventories": [{"subjects": {"anna": ["')
    assert erase_subject(local, "anna") == sorted([run, "named", "torn"])
    assert not contains_text(local, "anna")
    assert list_voices(local) == ["voice-2"] * 2
    assert read_records(local, "unrelated")[0][1]["error"] == "the board is busy"


def test_interferer_filter_and_session_settings_are_erased(local):
    interferers = STUDY.get_settings() | {"only": {"subject": ["anna", "bert"]}}
    captures = {"sessions": {"anna": {}, "anna/1": {}, "bert": {}}}
    settings = {"subjects": STUDY.get_settings(), "interferers": interferers, "captures": captures}
    run = write_study(local, STUDY, interferers=STUDY, settings=settings)
    erase_subject(local, "anna")
    assert not contains_text(local, "anna")
    assert not contains_text(local, "voice-1")
    redacted = read_start(local, run)["points"][0]["settings"]
    assert (redacted["interferers"]["only"], redacted["captures"]) == (
        {"subject": ["bert"]},
        {"sessions": {"bert": {}}},
    )


def test_trial_named_after_the_subject_keeps_other_subjects_scores(local):
    with contextlib.closing(RunWriter(local, "folds")) as writer:
        writer.write_start(PROVENANCE, {}, [build_point_record((1, 2, 1))])
        for trial, names in (("subject Li", ["Li", "Wu"]), ("Li, J", ["Li, J"])):
            writer.write_result(0, trial, Result("a0", "ok", scores=[Score("m0", 1, name, name) for name in names]))
    write_note(local, "stays", run="folds", trial="Li, J")
    erase_subject(local, "Li")
    with Notebook(local.root) as notebook:
        assert len(notebook.notes()) == 1
        trials = dict(notebook.execute_query("SELECT subject, trial FROM scores")[1])
    assert trials.keys() == {"Wu", "Li, J"}
    assert trials["Li, J"] == "Li, J"
    assert "Li" not in trials["Wu"]


def test_orphan_files_are_deleted_even_if_no_run_holds_the_subject(local):
    local.store_file(f"{hash_text('voice-1')}.wav", b"voice-1")
    with pytest.raises(UserError, match="no subject 'anna'"):
        erase_subject(local, "anna")
    assert not contains_text(local, "voice-1")


def test_files_of_a_killed_merge_are_erased(local, remote, monkeypatch):
    write_study(local, STUDY)
    write_study(remote, Study("/data/clinic", {"anna": "voice-1 take 2"}))
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "rewrite_records", lambda *arguments: pytest.fail("killed"))
        with pytest.raises(pytest.fail.Exception):
            merge_notebooks(local, remote)
    assert contains_text(local, "voice-1 take 2")
    stored = local.get_artefact_path(f"{hash_text('voice-1')}.wav")
    stored.with_name(f".{stored.name}.1234abcd").write_text("voice-1")
    (local.journals / ".copy.jsonl.1234abcd").write_text("voice-1")
    erase_subject(local, "anna")
    assert not contains_text(local, "voice-1")
    assert [path.read_text() for path in local.root.rglob("*.wav")] == ["voice-2"]


@pytest.mark.parametrize(
    "settings",
    [{"subjects": STUDY.get_settings()}, {"subjects": None}, {"task": {"use": "mine.py:TASK", "build": "make"}}],
)
def test_erasure_removes_only_the_subjects_sources(local, settings):
    sources = [
        Artefact("sources", "sources", {"rows": [{"file": f"{name}.wav", "transcript": voice}]}, subjects=(name,))
        for name, voice in STUDY.voices.items()
    ]
    with contextlib.closing(RunWriter(local, "scene")) as writer:
        point_record = build_point_record((1, 1, 1)) | {"settings": settings, "inventory": 0}
        writer.write_start(PROVENANCE, {}, [point_record], [{"subjects": STUDY.list_digests()}])
        writer.write_trial(0, "scene 1", {}, sources)
        writer.write_end("passed", [])
    with Notebook(local.root) as notebook:
        assert len(notebook.sql("FROM sources")) == 2
        assert notebook.erase("anna", yes=True) == ["scene"]
        assert notebook.sql("SELECT subject, file FROM sources") == [{"subject": "bert", "file": "bert.wav"}]
    assert not contains_text(local, "anna")
    assert not contains_text(local, "voice-1")
