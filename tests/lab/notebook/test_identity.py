"""Erasing, merging and starting a run agree on who is the same person."""

import json
from dataclasses import replace

import pytest

from lab import Notebook, UserError
from lab.notebook.erasure.admission import ErasedSubjectError
from lab.notebook.erasure.identity import hash_text
from lab.notebook.erasure.subject_erasure import erase_subject
from lab.notebook.journal import encode_records
from lab.notebook.layout import NOTES, NotebookLayout
from lab.notebook.merging import merge_notebooks
from lab.notebook.notes import read_notes, write_note
from lab.notebook.notes_file import build_record
from tests.lab.notebook.studies import Study, contains_text, convert_to_format_1, list_voices, read_files, write_study

FIRST_STUDY = Study("/data/clinic", {"s01": "voice-ann", "s02": "voice-bob"})
SECOND_STUDY = Study("/data/school", {"s01": "voice-cat", "s02": "voice-dan"})
SAME_PERSON = {
    "same corpus": FIRST_STUDY,
    "copied corpus": replace(FIRST_STUDY, directory="/backup"),
    "renamed in a copy": Study("/backup", {"p9": "voice-ann", "p8": "voice-bob"}),
    "new recordings in the same directory": replace(FIRST_STUDY, voices={"s01": "voice-ann again", "s02": "voice-bob"}),
}


@pytest.mark.parametrize("study", SAME_PERSON.values(), ids=SAME_PERSON)
def test_same_person_is_erased_merged_away_and_rejected(local, remote, study):
    write_study(local, FIRST_STUDY)
    write_study(local, study)
    write_study(remote, study)
    erase_subject(local, "s01")
    merge_notebooks(local, remote)
    merge_notebooks(remote, local, yes=True)
    for layout in (local, remote):
        assert list_voices(layout) == ["voice-bob"] * 3
        assert not contains_text(layout, "voice-ann")
        with pytest.raises(ErasedSubjectError):
            write_study(layout, study)
        with pytest.raises(ErasedSubjectError, match="'interferers'"):
            write_study(layout, SECOND_STUDY, interferers=study)


@pytest.mark.parametrize("is_format_1", [False, True])
def test_merge_keeps_a_namesake_from_another_corpus(local, remote, is_format_1):
    for layout, study in ((remote, FIRST_STUDY), (local, SECOND_STUDY)):
        run = write_study(layout, study)
        write_note(layout, study.directory, subject="s01")
        if is_format_1:
            convert_to_format_1(layout, run)
    erase_subject(remote, "s01")
    merge_notebooks(local, remote)
    merge_notebooks(remote, local)
    for layout in (local, remote):
        assert list_voices(layout) == ["voice-bob", "voice-cat", "voice-dan"]
        assert [record["text"] for record in read_notes(layout) if record["kind"] == "note"] == ["/data/school"]
        assert write_study(layout, SECOND_STUDY) in layout.list_runs()


def test_merge_keeps_a_namesake_at_the_same_path_on_another_host(local, remote):
    other_rig = replace(SECOND_STUDY, directory=FIRST_STUDY.directory, host="other-rig")
    write_study(local, other_rig)
    excluding = other_rig.get_settings() | {"exclude": {"subject": ["s01"]}}
    write_study(local, replace(other_rig, voices={"s02": "voice-dan"}), settings={"subjects": excluding})
    write_study(remote, FIRST_STUDY)
    erase_subject(remote, "s01")
    merge_notebooks(local, remote)
    assert list_voices(local) == ["voice-bob", "voice-cat", "voice-dan", "voice-dan"]


def test_merge_lists_erasures_and_changes_nothing_without_yes(workspace, remote):
    local = NotebookLayout(workspace.notebook)
    local.create_directories()
    run = write_study(local, FIRST_STUDY)
    convert_to_format_1(local, run)
    write_study(remote, FIRST_STUDY)
    erase_subject(remote, "s01")
    before = read_files(local)
    result = workspace.run_command("merge", remote.root)
    assert result.returncode == 2
    assert all(text in result.stderr for text in ("'s01'", "/data/clinic", run, "--yes"))
    assert read_files(local) == before
    assert workspace.run_command("merge", remote.root, "--yes").returncode == 0
    assert list_voices(local) == ["voice-bob"] * 2
    with Notebook(local.root) as notebook:
        assert notebook.merge(remote.root) == []


def test_erase_lists_namesakes_and_requires_a_selection(workspace):
    local = NotebookLayout(workspace.notebook)
    local.create_directories()
    write_study(local, FIRST_STUDY, scenario="vowels")
    run = write_study(local, SECOND_STUDY, scenario="words")
    write_note(local, "hoarse", run=run, subject="s01")
    before = read_files(local)
    lines = workspace.run_command("erase", "s01").stdout.splitlines()
    for corpus, scenario in (("/data/clinic", "vowels"), ("/data/school", "words")):
        assert any(corpus in line and scenario in line for line in lines)
    with pytest.raises(UserError, match="--corpus"):
        erase_subject(local, "s01")
    with pytest.raises(UserError, match="no subject 's01' in /data/other"):
        erase_subject(local, "s01", corpus="/data/other")
    assert read_files(local) == before
    assert workspace.run_command("erase", "s01", "--corpus", "/data/clinic", "--yes").returncode == 0
    assert erase_subject(local, "s01", corpus="/data/clinic") == []
    assert list_voices(local) == ["voice-bob", "voice-cat", "voice-dan"]
    assert contains_text(local, "hoarse")


@pytest.mark.parametrize("is_format_1", [False, True])
def test_erasing_an_interferer_keeps_the_scores_of_a_subject_of_that_name(local, is_format_1):
    run = write_study(local, FIRST_STUDY, interferers=replace(SECOND_STUDY, voices={"s01": "voice-cat"}))
    if is_format_1:
        convert_to_format_1(local, run)
    erase_subject(local, "s01", corpus="/data/school")
    assert list_voices(local) == ["voice-ann", "voice-bob"]
    assert not contains_text(local, "voice-cat")


def test_erasing_a_subject_keeps_audio_with_an_interferer_of_that_name(local):
    write_study(local, FIRST_STUDY, interferers=replace(SECOND_STUDY, voices={"s01": "voice-cat"}))
    erase_subject(local, "s01", corpus="/data/clinic")
    assert [path.read_text() for path in local.root.rglob("*.wav")] == ["voice-bob voice-cat"]


def test_subjects_who_share_a_file_in_one_corpus_stay_distinct(local):
    write_study(local, Study("/data/twins", {"s01": "silence", "s02": "silence"}))
    erase_subject(local, "s01")
    assert list_voices(local) == ["silence"]


def test_tombstone_hash_is_salted(local, remote):
    for layout in (local, remote):
        write_study(layout, FIRST_STUDY)
        erase_subject(layout, "s01")
        assert not contains_text(layout, hash_text("s01"))
        assert b"s01" not in layout.get_journal_path(NOTES).read_bytes()
    assert read_notes(local)[0]["name_hash"] != read_notes(remote)[0]["name_hash"]


def test_format_1_tombstone_still_applies_and_is_salted_by_a_merge(local, remote):
    record = build_record("erased", digest=hash_text("s01"), scenario=None, corpora=[hash_text(FIRST_STUDY.directory)])
    remote.get_journal_path(NOTES).write_bytes(encode_records([record]))
    with pytest.raises(ErasedSubjectError):
        write_study(remote, FIRST_STUDY)
    write_study(local, FIRST_STUDY)
    write_study(local, SECOND_STUDY)
    merge_notebooks(local, remote, yes=True)
    merge_notebooks(remote, local)
    for layout in (local, remote):
        assert list_voices(layout) == ["voice-bob", "voice-cat", "voice-dan"]
        assert not contains_text(layout, record["digest"])
        with pytest.raises(ErasedSubjectError):
            write_study(layout, SAME_PERSON["copied corpus"])


def test_later_runs_do_not_repeat_the_slow_hash(local, monkeypatch):
    write_study(local, FIRST_STUDY)
    erase_subject(local, "s01")
    remaining = replace(FIRST_STUDY, voices={"s02": "voice-bob"})
    write_study(local, remaining)
    monkeypatch.setattr(
        "lab.notebook.erasure.tombstones._stretch_digest", lambda *arguments: pytest.fail("hashed again")
    )
    assert write_study(local, remaining) in local.list_runs()


def test_merge_erases_a_name_that_only_a_warning_holds(local, remote):
    warning = "Left out, as the pattern does not match: 2 of the recordings in /data/clinic, such as s01/old.wav."
    write_study(local, replace(FIRST_STUDY, voices={"s02": "voice-bob"}), warnings=[warning])
    unrelated = write_study(local, SECOND_STUDY, warnings=[warning.replace("clinic", "school")])
    write_study(remote, FIRST_STUDY)
    erase_subject(remote, "s01")
    merge_notebooks(local, remote, yes=True)
    assert [run for run in local.list_runs() if b"s01" in local.get_journal_path(run).read_bytes()] == [unrelated]


def test_reading_keeps_format_1_and_writing_sets_format_2(local):
    convert_to_format_1(local, write_study(local, FIRST_STUDY))
    with Notebook(local.root) as notebook:
        notebook.erase("s01")
        notebook.prune(keep=0)
        assert json.loads(local.marker.read_text()) == {"format": 1}
        notebook.baseline("good")
    assert json.loads(local.marker.read_text()) == {"format": 2}
    local.marker.write_text('{"format": 1}')
    write_study(local, FIRST_STUDY)
    assert json.loads(local.marker.read_text()) == {"format": 2}
