import numpy as np
import openpyxl
import pytest
import soundfile

from bench.corpus.audio import read_audio_info, read_mono
from bench.corpus.subjects import load_corpus
from bench.corpus.utterances import draw_utterance
from bench.scenario.schema import Subjects
from lab import UserError
from tests.workspace import SAMPLES

FILES = ["007/yes_2.wav", "007/yes_10.WAV", "007/no_1.wav", "李 明/yes_1.wav"]


@pytest.fixture
def directory(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 4000), 8000)
    return tmp_path


def list_takes(directory, **spec):
    corpus = load_corpus(Subjects(corpus=directory, **spec))
    return {name: [(r.fields["label"], r.fields["take"]) for r in takes] for name, takes in corpus.subjects.items()}


EXPECTED = {"007": [("no", "1"), ("yes", "2"), ("yes", "10")], "李 明": [("yes", "1")]}
PATTERN = "{subject}/{label}_{take}.wav"
ROWS = [["path", "subject", "label", "take"], *([n, *n[:-4].replace("_", "/").split("/")] for n in FILES)]


def test_pattern_extracts_fields_sorts_takes_numerically_and_reports_unmatched_files(directory):
    (directory / "007" / "._yes_3.wav").write_bytes(b"resource fork")
    (directory / "stray.wav").write_bytes(b"")
    assert list_takes(directory, pattern=PATTERN) == EXPECTED
    corpus = load_corpus(Subjects(corpus=directory, pattern=PATTERN))
    assert "1 of the recordings" in corpus.warnings[0]
    assert "stray.wav" in corpus.warnings[0]
    assert not corpus.synthetic


def test_only_and_exclude_filter_recordings(directory):
    takes = list_takes(directory, pattern=PATTERN, only={"subject": "007"}, exclude={"label": ["no"]})
    assert takes == {"007": [("yes", "2"), ("yes", "10")]}


@pytest.mark.parametrize(
    ("preamble", "delimiter", "line_ending"),
    [("", ",", "\n"), ("\ufeff", ";", "\r\n"), ("Takes, 2026\n\n", "\t", "\n\n"), ("", ", ", "\r")],
)
def test_manifest_is_independent_of_delimiter_and_line_ending(directory, preamble, delimiter, line_ending):
    (directory / "list.csv").write_bytes((preamble + line_ending.join(delimiter.join(row) for row in ROWS)).encode())
    assert list_takes(directory, manifest="list.csv") == EXPECTED


def test_manifest_may_be_a_workbook(directory):
    workbook = openpyxl.Workbook()
    for row in [["Path", "Subject", "Label", "Take"], *([*row[:3], int(row[3])] for row in ROWS[1:])]:
        workbook.active.append(row)
    workbook.save(directory / "list.xlsx")
    assert list_takes(directory, manifest="list.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,subject\n007/no_1.wav,a\n\ngone.wav,b\n", r"list.csv:4: cannot read .*gone.wav: No such file"),
        ("path,subject\n007/no_1.wav,\n", "list.csv:2: the subject is empty"),
        ("path,subject\n007/no_1.wav,a\n007/no_1.wav,b\n", "list.csv:3: no_1.wav is already on line 2"),
        ("path,subject\n007/no_1.wav,ann\n007/yes_2.wav,Ann.\n", "'Ann.' and 'ann' look like one"),
        ("file,who\n007/no_1.wav,a\n", "needs the columns 'path' and 'subject'"),
    ],
)
def test_invalid_manifest_error_names_the_line(directory, text, message):
    (directory / "list.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        load_corpus(Subjects(corpus=directory, manifest="list.csv"))


def test_truncated_file_is_detected_by_read_audio_info(tmp_path):
    (tmp_path / "cut.flac").write_bytes((SAMPLES / "john" / "1.flac").read_bytes()[:30000])
    with pytest.raises(UserError, match=r"cut.flac: damaged"):
        read_audio_info(tmp_path / "cut.flac")


def test_read_mono_gives_the_same_tone_at_any_rate_and_channel_count(tmp_path):
    for rate, channels in [(8000, 1), (44100, 2), (96000, 5)]:
        tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
        soundfile.write(tmp_path / "tone.wav", np.tile(tone[:, None], channels), rate, subtype="PCM_24")
        expected = 0.5 * np.sin(2 * np.pi * 440 * np.arange(16000) / 16000)
        np.testing.assert_allclose(read_mono(tmp_path / "tone.wav", 16000)[500:-500], expected[500:-500], atol=1e-3)


def test_real_wav_variants_are_read_or_raise_user_error(shared):
    rejected = []
    for path in (shared / "data" / "audio" / "wav-formats").glob("*.wav"):
        try:
            assert read_audio_info(path)[0] > 0
            assert np.isfinite(read_mono(path, 16000)).all()
        except UserError:
            rejected.append(path.stem[-5:])
    assert sorted(rejected) == ["36bit", "45bit", "53bit", "64bit"]


def test_utterance_concatenates_recordings_to_the_requested_duration():
    corpus = load_corpus(Subjects(corpus=SAMPLES, pattern="{subject}/{take}.flac"))
    assert corpus.synthetic
    for seconds, file_count in [(1, 1), (7, 2), (100, 7)]:
        utterance = draw_utterance(corpus.subjects["john"], seconds, np.random.default_rng(0))
        assert (len(utterance.read(16000)), len(utterance.paths)) == (16000 * seconds, file_count)


def test_files_missing_from_the_manifest_are_reported(directory):
    (directory / "007" / "._yes_3.wav").write_bytes(b"resource fork")
    for rows, warning_count in [(ROWS, 0), (ROWS[:-1], 1)]:
        (directory / "list.csv").write_text("\n".join(map(",".join, rows)), encoding="utf-8")
        corpus = load_corpus(Subjects(corpus=directory, manifest="list.csv"))
        assert len(corpus.warnings) == warning_count
    assert "list.csv does not list them: 1 of" in corpus.warnings[0] and FILES[-1] in corpus.warnings[0]
