"""Any sequence of run, merge, erase and prune removes the erased people and nobody else's data."""

import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from lab import UserError
from lab.notebook import snapshot
from lab.notebook.erasure.admission import ErasedSubjectError
from lab.notebook.erasure.subject_erasure import erase_subject
from lab.notebook.journal import read_records
from lab.notebook.layout import NotebookLayout
from lab.notebook.merging import merge_notebooks
from lab.notebook.pruning import prune_runs
from tests.lab.notebook.studies import Study, read_files, write_study

FIRST = Study("/data/study-2", {"2": "voice-ann", "10": "voice-bob", "s01": "voice-cat"})
SECOND = Study("/data/study-10", {"2": "voice-dan", "10": "voice-eve", "s01": "voice-fay"})
STUDIES = [FIRST, SECOND, replace(FIRST, directory="/data/copy")]
POINT = {"values": {"noise.snr": 2.5}, "label": "noise.snr=2.5", "warnings": ["2 of 10 takes are short."]}
SIDES = st.sampled_from([0, 1])


@dataclass
class NotebookModel:
    layout: NotebookLayout
    runs: set[str] = field(default_factory=set)
    pruned_runs: set[str] = field(default_factory=set)
    erased_voices: set[str] = field(default_factory=set)


class NotebookMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp())
        self.models = [NotebookModel(NotebookLayout(self.directory / name)) for name in ("a", "b")]
        self.original_records = {}
        self.studies = {}

    def teardown(self):
        shutil.rmtree(self.directory)

    @initialize()
    def store_namesakes(self):
        for side, model in enumerate(self.models):
            model.layout.create_directories()
            self.run_study(side, STUDIES[side])

    @rule(side=SIDES, study=st.sampled_from(STUDIES))
    def run_study(self, side, study):
        model = self.models[side]
        remaining = {name: voice for name, voice in study.voices.items() if voice not in model.erased_voices}
        if remaining != study.voices:
            with pytest.raises(ErasedSubjectError):
                write_study(model.layout, study)
        run = write_study(model.layout, replace(study, voices=remaining), **POINT)
        model.runs.add(run)
        self.studies[run] = replace(study, voices=remaining)
        self.original_records[run] = read_records(model.layout, run)[0]

    @rule(side=SIDES, name=st.sampled_from(sorted(FIRST.voices)), data=st.data())
    def erase_person(self, side, name, data):
        model = self.models[side]
        voices = {study.directory: study.voices.get(name) for study in map(self.studies.get, model.runs)}
        voices = {directory: voice for directory, voice in voices.items() if voice in self.list_stored_voices(model)}
        if len(set(voices.values())) > 1:
            with pytest.raises(UserError, match="different people"):
                erase_subject(model.layout, name)
        if voices:
            directory = data.draw(st.sampled_from(sorted(voices)))
            erase_subject(model.layout, name, corpus=directory)
            model.erased_voices.add(voices[directory])

    @rule(side=SIDES, yes=st.booleans())
    def merge_other(self, side, yes):
        model, other = self.models[side], self.models[1 - side]
        other_files = read_files(other.layout)
        if not yes and other.erased_voices & self.list_stored_voices(model):
            files = read_files(model.layout)
            with pytest.raises(UserError, match="--yes"):
                merge_notebooks(model.layout, other.layout)
            assert read_files(model.layout) == files
            return
        merge_notebooks(model.layout, other.layout, yes)
        assert read_files(other.layout) == other_files
        model.runs |= other.runs - model.pruned_runs
        model.pruned_runs |= other.pruned_runs
        model.erased_voices |= other.erased_voices

    @rule(side=SIDES, keep=st.integers(1, 2))
    def prune_runs(self, side, keep):
        model = self.models[side]
        expected = [run for run in self.studies if run in model.runs][:-keep]
        assert prune_runs(model.layout, keep, days=0) == expected
        model.runs -= set(expected)
        model.pruned_runs |= set(expected)

    def list_stored_voices(self, model):
        return {voice for run in model.runs for voice in self.studies[run].voices.values()} - model.erased_voices

    @invariant()
    def check_only_erased_people_are_missing(self):
        for model in self.models:
            assert set(model.layout.list_runs()) == model.runs
            for run in model.runs:
                study = self.studies[run]
                erased_names = {name for name, voice in study.voices.items() if voice in model.erased_voices}
                start, *records = self.original_records[run]
                subjects = {name: value for name, value in study.list_digests().items() if name not in erased_names}
                expected = [start | {"inventories": [{"subjects": subjects}]}]
                expected += [record for record in records if record.get("trial") not in erased_names]
                assert read_records(model.layout, run)[0] == expected
            assert {path.read_text() for path in model.layout.root.rglob("*.wav")} == self.list_stored_voices(model)
            content = b"".join(read_files(model.layout).values())
            assert not any(voice.encode() in content for voice in model.erased_voices)


def test_run_merge_erase_and_prune_change_nobody_elses_data(monkeypatch):
    # Publishing and the slow hash would take most of the time, and other tests cover both.
    monkeypatch.setattr("lab.notebook.erasure.tombstones.SCRYPT_COST", 2)
    monkeypatch.setattr(snapshot, "publish_database", lambda *arguments, **keywords: None)
    example_count = settings().max_examples // 3
    run_state_machine_as_test(NotebookMachine, settings=settings(max_examples=example_count, stateful_step_count=14))
