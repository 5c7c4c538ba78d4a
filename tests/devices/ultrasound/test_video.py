import av
import numpy as np
import pytest

from devices.ultrasound.capture import AudioTrack, CaptureError
from devices.ultrasound.encoding import Encoder
from devices.ultrasound.formats import open_capture
from devices.ultrasound.video import write_video


def generate_ramp(count=30):
    """Return images in which frame n has the grey level 8n, and a white corner at the top left."""
    images = np.zeros((count, 48, 64), np.uint8) + 8 * np.arange(count, dtype=np.uint8)[:, None, None]
    images[:, :16, :16] = 255
    return images


def read_all_frames(capture):
    return np.concatenate(list(capture.read_frames())).astype(int)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_b_frames_decode_in_display_order_and_full_range(encode_video, tmp_path, suffix):
    capture = open_capture(encode_video(tmp_path / f"a{suffix}", generate_ramp(), crf=5))
    assert capture.times == pytest.approx(np.arange(30) / 60, abs=1e-3)
    assert np.abs(read_all_frames(capture) - generate_ramp())[:, [4, 40], [4, 40]].max() <= 2
    assert capture.read_audio() is None


def test_edit_list_is_applied(encode_video, tmp_path):
    capture = open_capture(encode_video(tmp_path / "a.mp4", generate_ramp(), crf=5, first_index=-6))
    assert capture.times == pytest.approx(np.arange(24) / 60)
    assert read_all_frames(capture)[:, 40, 40] == pytest.approx(8 * np.arange(6, 30), abs=2)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_is_applied(encode_video, tmp_path, turns):
    capture = open_capture(encode_video(tmp_path / "a.mp4", generate_ramp(3), crf=5, rotation=90 * turns))
    expected = np.rot90(generate_ramp(3), turns, (1, 2))
    assert capture.shape == expected.shape[1:]
    assert np.abs(read_all_frames(capture) - expected).mean() < 2


@pytest.mark.parametrize("shape", [(48, 64), (47, 63)])
def test_write_video_round_trips(build_capture, tmp_path, shape):
    rng = np.random.default_rng(0)
    track = AudioTrack(rng.integers(-9999, 9999, 9000).astype(np.float32) / 32768, 16000)
    written = build_capture(
        rng.integers(0, 256, (20, *shape), np.uint8), 0.1234 + rng.uniform(0.008, 0.02, 20).cumsum(), track
    )
    write_video(tmp_path / "a.mp4", written, crf=0)
    capture = open_capture(tmp_path / "a.mp4")
    assert capture.times == pytest.approx(written.times, abs=2e-5)
    assert np.array_equal(read_all_frames(capture), written.images)
    assert np.array_equal(capture.read_audio().samples, track.samples)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_audio_and_video_stay_synchronised_despite_aac_delay(tmp_path, suffix):
    with av.open(tmp_path / f"a{suffix}", "w") as container:
        video = container.add_stream("libx264", 50, width=32, height=32)
        audio = container.add_stream("aac", 16000, layout="mono")
        for index in range(25):
            image = av.VideoFrame.from_ndarray(np.full((32, 32), 255 * (index == 10), np.uint8), "gray")
            container.mux(video.encode(image))
        click = av.AudioFrame.from_ndarray((np.arange(8000) == 3200).astype(np.float32)[None], "fltp", "mono")
        click.sample_rate, click.pts = 16000, 0
        container.mux([*audio.encode(click), *audio.encode(None), *video.encode(None)])
    capture = open_capture(tmp_path / f"a{suffix}")
    flash = capture.times[read_all_frames(capture)[:, 0, 0].argmax()]
    assert capture.read_audio().samples.argmax() / 16000 == pytest.approx(flash, abs=1e-3)


def test_file_name_is_not_parsed_as_protocol_and_playlist_is_rejected(encode_video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(open_capture(encode_video(tmp_path / "concat:a.mp4", generate_ramp(3)).relative_to(tmp_path)).times) == 3
    encode_video(tmp_path / "b.mp4", generate_ramp(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile b.mp4\n")
    with pytest.raises(CaptureError, match="not a video"):
        open_capture(tmp_path / "list.mp4")


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_truncated_video_is_rejected(encode_video, tmp_path, name, options):
    images = np.random.default_rng(0).integers(0, 256, (90, 48, 64), np.uint8)
    path = encode_video(tmp_path / name, images, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(CaptureError, match=f"{name} is (corrupted|truncated)"):
        open_capture(path)


def test_audio_may_be_longer_than_video_and_unknown_codec_is_rejected(tmp_path):
    with Encoder(path := tmp_path / "a.mkv", "matroska", shape=(48, 64), audio_rate=8000, crf=18) as encoder:
        for index, image in enumerate(generate_ramp(3)):
            encoder.add_image(index / 60, image)
        encoder.add_audio(0, np.zeros(16000, np.float32))
    assert len(open_capture(path).read_audio().samples) == 16000
    path.write_bytes(path.read_bytes().replace(b"A_FLAC", b"A_NONE"))
    with pytest.raises(CaptureError, match=r"the audio of .*a\.mkv is in a codec"):
        open_capture(path).read_audio()
