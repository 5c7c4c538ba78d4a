import numpy as np

from bench.tasks.silent_speech.forced_alignment import align_audio

SILENCE = 5
TONES = np.array([[300, 2300], [700, 1200], [350, 800], [500, 1800], [2800, 3500], [0, 0]])


def synthesise_recording(rng, rate):
    """Return the samples, phones and start frames of tone pairs in noise, with a random gain and pauses."""
    phones = np.insert(rng.integers(1, 5, 10).cumsum() % 5, [0, rng.integers(2, 8), 10], SILENCE)
    phones = phones[int(rng.random() < 0.2) :]
    lengths = np.where(phones == SILENCE, rng.integers(15, 90, len(phones)), rng.integers(5, 16, len(phones)))
    hertz = TONES[phones.repeat(lengths * rate // 100)]
    samples = np.sin(2 * np.pi * hertz * np.arange(len(hertz))[:, None] / rate).sum(axis=1)
    return rng.normal(samples, 0.05) * rng.uniform(0.01, 1), phones, lengths.cumsum() - lengths


def test_alignment_locates_phones_and_pauses_within_two_frames():
    rng = np.random.default_rng(0)
    rates = [16000, 44100, 16000] * 8
    recordings = [synthesise_recording(rng, rate) for rate in rates]
    alignments = align_audio(
        ((recording[0], rate, recording[1]) for recording, rate in zip(recordings, rates, strict=True)), 6, SILENCE
    )
    alignments = [np.transpose(segments) for segments in alignments]
    assert [list(phones) for phones, _, _ in alignments] == [list(phones) for _, phones, _ in recordings]
    assert [ends[-1] for _, _, ends in alignments] == [
        len(recording[0]) * 100 // r for recording, r in zip(recordings, rates, strict=True)
    ]
    start_errors = np.concatenate(
        [starts - truth for (_, starts, _), (_, _, truth) in zip(alignments, recordings, strict=True)]
    )
    assert np.mean(np.abs(start_errors) <= 2) > 0.9


def test_alignment_preserves_phones_of_empty_silent_and_short_recordings():
    samples, phones, _ = synthesise_recording(np.random.default_rng(1), 16000)
    audio = [(clip, 16000) for clip in (samples, samples, samples[:0], samples[:480], np.zeros(8000))]
    transcripts = [phones, phones[:0], np.array([0]), np.array([0, 1, 2]), np.array([1, 2])]
    recordings = [(*sound, transcript) for sound, transcript in zip(audio, transcripts, strict=True)]
    for segments, transcript in zip(align_audio(recordings, 6, SILENCE), transcripts, strict=True):
        assert [phone for phone, _, _ in segments if phone != SILENCE] == list(transcript[transcript != SILENCE])
        assert segments[0].first == 0
