import contextlib
import shutil

import numpy as np
import pytest
import soundfile

from lab import Notebook, UserError
from lab.notebook import artefacts
from lab.notebook.erasure.subject_erasure import erase_subject
from lab.notebook.layout import NotebookLayout
from lab.notebook.merging import merge_notebooks
from lab.notebook.notes import write_note
from lab.notebook.pruning import prune_runs
from lab.notebook.records import Result, Score
from lab.notebook.writer import RunWriter
from lab.report.export import export_run
from tests.lab.regression.nights import PROVENANCE, build_point_record, write_night
from tests.workspace import SAMPLES


def write_run(layout, run, scenario):
    """Write a private run with one fold for each person, which stores their audio."""
    layout.create_directories()
    with contextlib.closing(RunWriter(layout, run)) as writer:
        writer.write_start(PROVENANCE, {}, [build_point_record((1, 2, 1), scenario=scenario) | {"private": True}])
        for name in ("Zoë Q", "Yan"):
            voice = artefacts.retain_always(artefacts.build_audio("voice", name.encode(), [name]))
            writer.write_result(
                0, f"subject {name}", Result("a0", "ok", None, 1, [Score("m0", 1, name, name)], [voice])
            )
        writer.write_end("passed", [])


def read_all_bytes(root):
    return b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())


def read_note_texts(layout):
    with Notebook(layout.root) as notebook:
        return {note["text"] for note in notebook.notes(history=True)}


def test_erasure_covers_failed_trials_and_warnings(tmp_path):
    layout = NotebookLayout(tmp_path)
    layout.create_directories()
    with contextlib.closing(RunWriter(layout, "one")) as writer:
        writer.write_start(PROVENANCE, {}, [build_point_record((1, 2, 1)) | {"warnings": ["The table lacks 'Yan'."]}])
        writer.write_result(0, "fold 1", Result("a0", "error", "Yan/1.ult is too short"))
        writer.write_end("error", [])
    with Notebook(tmp_path) as notebook:
        notebook.report("one", tmp_path / "report.md")
    assert "The table lacks" in (tmp_path / "report.md").read_text(encoding="utf-8")
    (tmp_path / "report.md").unlink()
    assert erase_subject(layout, "Yan") == ["one"]
    assert b"Yan" not in read_all_bytes(tmp_path)


def test_an_erased_subject_is_rejected_in_a_copied_corpus_and_a_namesake_is_accepted(workspace):
    overrides = "repeats=1", "algorithms=[mixture]"
    workspace.run(*overrides)
    name = workspace.run_query("SELECT subject FROM scores WHERE subject IS NOT NULL")[0]["subject"]
    with pytest.raises(UserError, match=f"did you mean '{name}'"):
        erase_subject(NotebookLayout(workspace.notebook), name.upper())
    erase_subject(NotebookLayout(workspace.notebook), name)
    with pytest.raises(UserError, match=f"'{name}' was erased"):
        workspace.run(*overrides)
    shutil.copytree(SAMPLES, workspace.directory / "others")
    with pytest.raises(UserError, match=f"'{name}' was erased"):
        workspace.run(*overrides, "subjects.corpus=others")
    for path in (workspace.directory / "others" / name).glob("*.flac"):
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples[::-1], rate)
    assert workspace.run(*overrides, "subjects.corpus=others").status == "passed"


def test_non_empty_directory_is_rejected_as_a_notebook(workspace):
    user_file = workspace.write("scratch/old/take.wav", "mine")
    result = workspace.run_command("run", "small.yaml", "--notebook", ".")
    assert result.returncode == 2 and "holds other files" in result.stderr and user_file.exists()
    assert "end in .xml" in workspace.run_command("run", "small.yaml", "--junit", "small.yaml").stderr


def test_erasure_from_one_scenario_retains_notes_and_files_of_another(tmp_path):
    local, remote = NotebookLayout(tmp_path / "ours"), NotebookLayout(tmp_path / "theirs")
    for run in ("here", "there"):
        write_run(local, run, run)
        write_note(local, run, run=run, subject="Yan")
        write_note(local, f"a trial {run}", run=run, trial="subject Yan")
    write_note(local, "anywhere", subject="Yan")
    merge_notebooks(remote, local)
    assert erase_subject(local, "Yan", "here") == ["here"]
    merge_notebooks(remote, local, yes=True)
    assert read_note_texts(local) == read_note_texts(remote) == {"there", "a trial there", "anywhere"}
    with Notebook(local.root) as notebook:
        assert [notebook.get_artefact_path(row).is_file() for row in notebook.get_rows("artefacts", "there")] == [
            True,
            True,
        ]
    erase_subject(local, "Yan", "there")
    merge_notebooks(remote, local, yes=True)
    assert b"Yan" not in read_all_bytes(tmp_path)


def test_a_fold_named_after_a_subject_is_not_exported_and_is_erased_even_from_a_damaged_journal(tmp_path):
    layout = NotebookLayout(tmp_path / "notebook")
    for run in ("whole", "damaged"):
        write_run(layout, run, "suite")
    layout.get_journal_path("damaged").write_bytes(b"?" + layout.get_journal_path("damaged").read_bytes())
    with Notebook(layout.root) as notebook:
        export_run(notebook, "whole", tmp_path / "out")
    assert b"Yan" not in read_all_bytes(tmp_path / "out")
    assert erase_subject(layout, "Zoë Q") == ["damaged", "whole"]
    assert not any(name in read_all_bytes(layout.root) for name in ("Zoë".encode(), rb"Zo\u00eb"))


def test_erase_and_prune_are_rejected_while_a_run_is_in_progress(tmp_path):
    layout = NotebookLayout(tmp_path)
    write_night(layout, np.ones((1, 2, 1)))
    with contextlib.closing(RunWriter(layout, "busy")):
        before = read_all_bytes(layout.journals)
        for remove in (lambda: erase_subject(layout, "s0"), lambda: prune_runs(layout, 0, 0)):
            with pytest.raises(UserError, match="run busy is in progress"):
                remove()
    assert read_all_bytes(layout.journals) == before
