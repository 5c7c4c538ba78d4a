"""A damaged or edited `notes.jsonl` never loses a baseline silently."""

import codecs

import pytest

from lab import Notebook, UserError
from lab.notebook.erasure.subject_erasure import erase_subject
from lab.notebook.journal import Journal, read_records
from lab.notebook.layout import NOTES, NotebookLayout
from lab.notebook.merging import merge_notebooks
from lab.notebook.notes import read_notes, set_baseline, write_note
from lab.notebook.pruning import prune_runs
from tests.lab.notebook.studies import Study, contains_text, read_files, write_study

STUDY = Study("/data/clinic", {"anna": "voice-1", "bert": "voice-2"})
EDITS = {
    "no final newline": lambda content: content.rstrip(),
    "byte order mark and CRLF": lambda content: codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n"),
    "blank lines": lambda content: b"\n" + content + b" \n",
    "interrupted note": lambda content: content + b'{"kind": "note", "at": "20',
}
DAMAGE = {
    "cut short": lambda line: line[:-9],
    "cut short and terminated": lambda line: line[:-9] + b"\n",
    "zeroed": lambda line: b"\0" * len(line),
    "unknown kind": lambda line: line.replace(b"baseline", b"baselime"),
    "missing field": lambda line: line.replace(b'"run"', b'"rum"'),
}


def write_baseline(layout):
    """Write a note, then the baseline `good`, then a newer run. Return the baseline's run."""
    layout.create_directories()
    run = write_study(layout, STUDY)
    write_note(layout, "first")
    set_baseline(layout, "good", run)
    write_study(layout, STUDY)
    return run


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_harmless_edit_keeps_the_baseline_and_allows_writes(local, edit):
    run = write_baseline(local)
    local.get_journal_path(NOTES).write_bytes(edit(local.get_journal_path(NOTES).read_bytes()))
    before = read_files(local)
    assert prune_runs(local, keep=0, days=0, confirmed=False) == []
    assert len(erase_subject(local, "anna", confirmed=False)) == 2
    assert read_files(local) == before
    with Notebook(local.root) as notebook:
        notebook.note("second", "good")
        assert notebook.resolve_run("good") == run
        assert [note["text"] for note in notebook.notes()] == ["second", "first"]


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_is_reported_with_its_line_and_never_removed(local, remote, damage):
    run = write_baseline(local)
    note_line, baseline_line = local.get_journal_path(NOTES).read_bytes().splitlines(keepends=True)
    damaged_content = note_line + damage(baseline_line)
    local.get_journal_path(NOTES).write_bytes(damaged_content)
    with Notebook(local.root) as notebook:
        assert len(notebook.runs()) == 2
        assert notebook.summary(run)
        before = read_files(local)
        for operation in (
            lambda: read_notes(local),
            lambda: notebook.resolve_run("good"),
            lambda: notebook.baseline("good"),
            lambda: notebook.prune(keep=0),
            lambda: notebook.prune(keep=0, yes=True),
            lambda: notebook.erase("anna", yes=True),
            lambda: merge_notebooks(local, remote),
            lambda: merge_notebooks(remote, local),
            lambda: write_study(local, STUDY),
        ):
            with pytest.raises(UserError, match=r"notes\.jsonl:2: "):
                operation()
        assert read_files(local) == before
        notebook.note("second")
    assert local.get_journal_path(NOTES).read_bytes().startswith(damaged_content)


def test_repair_of_the_same_size_restores_the_baseline(local):
    run = write_baseline(local)
    content = local.get_journal_path(NOTES).read_bytes()
    for version, expected in ((DAMAGE["unknown kind"](content), {}), (content, {"good": run})):
        local.get_journal_path(NOTES).write_bytes(version)
        with Notebook(local.root) as notebook:
            assert notebook.get_baselines() == expected


def test_command_line_exits_with_2_on_damage_and_still_lists_runs(workspace):
    layout = NotebookLayout(workspace.notebook)
    run = write_baseline(layout)
    layout.get_journal_path(NOTES).write_bytes(layout.get_journal_path(NOTES).read_bytes()[:-9])
    damaged_content = layout.get_journal_path(NOTES).read_bytes()
    for arguments in (["run", "small.yaml", "--baseline", "good"], ["prune", "--keep", "0"]):
        result = workspace.run_command(*arguments)
        assert result.returncode == 2
        assert "notes.jsonl:2" in result.stderr
    assert layout.get_journal_path(NOTES).read_bytes() == damaged_content
    assert run in workspace.run_command("runs").stdout


def test_interrupted_note_is_preserved_until_its_subject_is_erased(local):
    write_baseline(local)
    with local.get_journal_path(NOTES).open("ab") as file:
        file.write(b'{"kind": "note", "text": "anna was hoar')
    write_note(local, "second")
    assert contains_text(local, "anna was hoar")
    erase_subject(local, "anna")
    assert not contains_text(local, "anna")


def test_last_record_of_a_run_needs_no_newline(local):
    run = write_study(local, STUDY)
    content = local.get_journal_path(run).read_bytes()
    local.get_journal_path(run).write_bytes(content.rstrip())
    assert read_records(local, run)[0][-1]["kind"] == "end"
    Journal(local, run).close()
    assert local.get_journal_path(run).read_bytes() == content
