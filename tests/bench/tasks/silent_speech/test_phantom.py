import csv
import pickle
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.ndimage import uniform_filter

from bench.tasks.silent_speech.phantom import rendering
from bench.tasks.silent_speech.phantom.corpus import write_corpus
from bench.tasks.silent_speech.phantom.phones import PHONES
from bench.tasks.silent_speech.phantom.rendering import render_utterance
from bench.tasks.silent_speech.phantom.script import Utterance, generate_utterances
from bench.tasks.silent_speech.phantom.settings import Phantom
from bench.tasks.silent_speech.phantom.syllables import SYLLABLES
from devices.ultrasound.capture import Segment
from devices.ultrasound.formats import open_capture
from devices.ultrasound.labels import read_labels
from lab.errors import UserError

ONE_SENTENCE = Phantom(sentences=1, seconds=2)


def read_all_frames(capture):
    return np.concatenate(list(capture.read_frames()))


def build_sustained_utterance(*phones, name="held"):
    segments = tuple(Segment(i / 2, (i + 1) / 2, phone) for i, phone in enumerate(phones))
    return Utterance(name, {"subject": "phantom1", "session": "1", "take": "1"}, len(phones) / 2, segments)


@pytest.mark.parametrize("settings", [{}, {"sentences": 1, "syllables": 1}, {"sentences": 1, "size": (8, 8)}])
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(ValidationError):
        Phantom(**settings)


def test_planning_imports_neither_scipy_nor_numba():
    code = "import sys, bench.tasks.silent_speech.phantom.script; sys.exit(len({'scipy', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_870_sentences_match_published_corpus_size():
    utterances = generate_utterances(Phantom(sentences=870))
    segments = [segment for utterance in utterances for segment in utterance.segments]
    assert 100 * sum(utterance.seconds for utterance in utterances) == pytest.approx(540_000, rel=0.02)
    assert len(segments) == pytest.approx(48_150, rel=0.02)
    assert {segment.label for segment in segments} == set(PHONES)
    assert 0.005 < np.mean([segment.end - segment.start < 0.035 for segment in segments]) < 0.1
    for utterance in utterances:
        assert (utterance.segments[0].start, utterance.segments[-1].end) == (0, utterance.seconds)
        assert all(a.start < a.end == b.start for a, b in pairwise(utterance.segments))
    assert pickle.loads(pickle.dumps(utterances[0])) == utterances[0]


def test_syllables_are_balanced_over_subjects_takes_and_sessions():
    assert len({"".join(syllable) for syllable in SYLLABLES}) == len(SYLLABLES)
    utterances = generate_utterances(Phantom(syllables=200, subjects=2, sessions=3))
    assert len({utterance.name for utterance in utterances}) == 1200
    for key in ("take", "session"):
        assert set(Counter((u.fields["label"], u.fields[key]) for u in utterances).values()) == {2}
    assert np.mean([utterance.seconds for utterance in utterances]) == pytest.approx(1.4, abs=0.05)


def test_rendering_depends_on_seed_but_not_on_order_or_block_size(monkeypatch):
    (utterance,) = generate_utterances(ONE_SENTENCE)
    frames, sound = (
        read_all_frames(render_utterance(ONE_SENTENCE, utterance)),
        render_utterance(ONE_SENTENCE, utterance).read_audio(),
    )
    larger = Phantom(sentences=3, seconds=2, subjects=2)
    first, *_, last = generate_utterances(larger)
    read_all_frames(render_utterance(larger, last))
    monkeypatch.setattr(rendering, "_MAX_BLOCK_FRAMES", 7)
    assert np.array_equal(read_all_frames(render_utterance(larger, first)), frames)
    assert np.array_equal(render_utterance(larger, first).read_audio().samples, sound.samples)
    assert not np.array_equal(
        next(render_utterance(Phantom(sentences=1, seed=1), utterance).read_frames())[0], frames[0]
    )


def test_frame_rate_has_jitter():
    capture = render_utterance(ONE_SENTENCE, build_sustained_utterance(*"aiuaiu"))
    intervals = np.diff(capture.times)
    assert 1 / intervals.mean() == pytest.approx(90, rel=0.05)
    assert 0.02 < intervals.std() / intervals.mean() < 0.1
    assert read_all_frames(capture).shape == (len(capture.times), 128, 160)


def test_screen_recording_duplicates_about_half_of_frames_irregularly():
    capture = render_utterance(Phantom(sentences=1, repeats=True), build_sustained_utterance(*"aiuaiu"))
    frames = read_all_frames(capture)
    runs = np.diff(np.flatnonzero((frames[1:] != frames[:-1]).any(axis=(1, 2))))
    assert np.allclose(np.diff(capture.times), 1 / 60)
    assert runs.mean() == pytest.approx(2, abs=0.2)
    assert {1, 2, 3} <= set(runs)


def test_field_of_view_is_independent_of_size():
    small, large = (
        next(render_utterance(Phantom(sentences=1, size=(n, n)), build_sustained_utterance("a")).read_frames())[0]
        for n in (100, 300)
    )
    assert np.abs(small.astype(int) - large[1::3, 1::3]).max() <= 1
    assert small[0, 0] == small[-1, -1] == 0


def test_homorganic_phones_have_similar_images_and_different_audio():
    def measure_phone(phone):
        captures = [
            render_utterance(ONE_SENTENCE, build_sustained_utterance(phone, name=f"{phone}{token}"))
            for token in range(20)
        ]
        image = np.mean([read_all_frames(capture).mean(axis=0) for capture in captures], axis=0)
        return uniform_filter(image, 5), np.mean([c.read_audio().samples[3000:5000].std() for c in captures])

    (g, closure), (k, burst), (d, _) = map(measure_phone, "gkd")
    assert np.linalg.norm(g - d) > 2.5 * np.linalg.norm(g - k)
    assert burst > 5 * closure


def test_audio_matches_phone_times():
    sound = render_utterance(ONE_SENTENCE, build_sustained_utterance("sil", "a", "s", "sil")).read_audio()
    assert (sound.rate, len(sound.samples)) == (16_000, 32_000)
    loud = np.flatnonzero(sound.samples.reshape(-1, 160).std(axis=1) > 0.002)
    assert (loud[0], loud[-1]) == pytest.approx((50, 149), abs=1)
    vowel, fricative = (2 * np.abs(np.fft.rfft(part)).argmax() for part in sound.samples.reshape(4, -1)[1:3])
    assert vowel < 1500 < 4500 < fricative


def test_written_corpus_round_trips(tmp_path):
    write_corpus(ONE_SENTENCE, tmp_path / "new")
    (utterance,) = generate_utterances(ONE_SENTENCE)
    (row,) = csv.DictReader((tmp_path / "new/manifest.csv").read_text().splitlines())
    path = tmp_path / "new" / row["path"]
    written, rendered = open_capture(path), render_utterance(ONE_SENTENCE, utterance)
    assert row["transcript"].split() == [s.label for s in utterance.segments if s.label != "sil"]
    assert read_labels(path.with_suffix(".TextGrid")) == list(utterance.segments)
    assert written.times == pytest.approx(rendered.times, abs=1e-3)
    assert np.abs(read_all_frames(written).astype(int) - read_all_frames(rendered)).mean() < 6
    assert written.read_audio() is not None
    assert (tmp_path / "new/SYNTHETIC.md").is_file()


def test_syllable_corpus_has_labels_and_is_not_overwritten(tmp_path):
    write_corpus(Phantom(syllables=1, takes=2, size=(48, 64), repeats=True), tmp_path)
    manifest = (tmp_path / "manifest.csv").read_text()
    assert manifest.splitlines()[0] == "path,subject,session,take,label"
    for occupied_path in (tmp_path, tmp_path / "manifest.csv"):
        with pytest.raises(UserError, match="not an empty directory"):
            write_corpus(ONE_SENTENCE, occupied_path)
    assert (tmp_path / "manifest.csv").read_text() == manifest
