import csv
import shlex
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from typer.testing import CliRunner

from bench.cli.app import app
from devices.errors import DeviceError
from devices.ultrasound.formats import open_capture
from devices.ultrasound.live import FrameGrabber, count_dropped_frames
from tests.test_docs import read_examples


def test_record_preserves_times_pixels_and_audio_and_counts_dropped_frames(serve_stream, tmp_path):
    with FrameGrabber(serve_stream(skip=lambda index: index % 20 in (7, 8))) as grabber:
        counters = grabber.record_take(tmp_path / "a.mkv", 0.995, threading.Event())
    capture = open_capture(tmp_path / "a.mkv")
    indices = np.concatenate(list(capture.read_frames()))[:, 0, 0].astype(int)
    steps = np.diff(indices) % 250
    assert counters["dropped_frames"] == (steps - 1).sum() >= 8
    assert np.diff(capture.times) == pytest.approx(steps / 100, abs=1e-3)
    track = capture.read_audio()
    audio_values = track.samples[np.rint((capture.times[3:] + 0.005) * track.rate).astype(int)] * 32768
    assert audio_values.tolist() == indices[3:].tolist()


def test_late_frame_is_not_counted_as_dropped():
    assert count_dropped_frames(np.array([0, 1, 2, 3.8, 4, 5, 6, 9, 10])) == 2


@pytest.mark.parametrize(("stall_seconds", "message"), [(20, "sent no image for 1 s"), (0, "has ended")])
def test_source_failure_preserves_received_frames(serve_stream, tmp_path, stall_seconds, message):
    with (
        FrameGrabber(serve_stream(frames=250, stall_seconds=stall_seconds), timeout=1) as grabber,
        pytest.raises(DeviceError, match=message),
    ):
        grabber.record_take(tmp_path / "a.mkv", 60, threading.Event())
    assert np.concatenate(list(open_capture(tmp_path / "a.mkv").read_frames()))[-1, 0, 0] > 240


def test_source_without_frames_times_out(serve_stream):
    with (
        pytest.raises(DeviceError, match="no image"),
        FrameGrabber(serve_stream(frames=0, stall_seconds=20), timeout=0.3),
    ):
        pass


def build_arguments(tmp_path, source, *extra_arguments):
    (tmp_path / "prompts.txt").write_text('ba\r\n\r\n../é\tSay "é", please\r\n', encoding="utf-8-sig")
    paths = [str(tmp_path / "prompts.txt"), str(tmp_path / "corpus")]
    return ["devices", "capture", *paths, "--subject", "ann", "--ultrasound", source, "--pause", "0", *extra_arguments]


def read_manifest(tmp_path):
    with (tmp_path / "corpus/manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_capture_command_appends_takes_without_overwriting(serve_stream, tmp_path):
    (tmp_path / "corpus/ann").mkdir(parents=True)
    (tmp_path / "corpus/ann/ba_1.mkv").write_text("mine")
    assert CliRunner().invoke(app, build_arguments(tmp_path, serve_stream(), "--seconds", "0.2")).exit_code == 0
    assert (
        CliRunner().invoke(app, build_arguments(tmp_path, serve_stream(), "--takes", "2"), input="\n" * 4).exit_code
        == 0
    )
    assert [(row["path"], row["label"], row["take"], row["dropped_frames"]) for row in read_manifest(tmp_path)] == [
        ("ann/ba_1_2.mkv", "ba", "1", "0"),
        ("ann/é_1.mkv", "../é", "1", "0"),
        ("ann/ba_2.mkv", "ba", "2", "0"),
        ("ann/é_2.mkv", "../é", "2", "0"),
    ]
    assert read_manifest(tmp_path)[1]["prompt"] == 'Say "é", please'
    assert (tmp_path / "corpus/ann/ba_1.mkv").read_text() == "mine"
    assert all(len(open_capture(tmp_path / "corpus" / row["path"]).times) for row in read_manifest(tmp_path))
    assert "already has" in CliRunner().invoke(app, build_arguments(tmp_path, str(tmp_path / "unused"))).output


def test_documented_commands_record_from_device_and_stream(serve_stream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prompts.txt").write_text("ba\n")
    device, stream = read_examples("captures.md", "sh")[0].splitlines()
    # FFmpeg's test pattern is an input device, as a grabber is.
    device = device.replace("/dev/video0", "testsrc=size=32x24:rate=100,realtime").replace("v4l2", "lavfi")
    stream = stream.replace("udp://127.0.0.1:5000", serve_stream()).replace("ann", "bob") + " --pause 0"
    for line in (device, stream):
        assert CliRunner().invoke(app, shlex.split(line)[1:], input="\n" * 6).exit_code == 0
    assert [row["path"] for row in read_manifest(tmp_path)] == [*(f"ann/ba_{n}.mkv" for n in (1, 2, 3)), "bob/ba_1.mkv"]
    assert len(open_capture(tmp_path / "corpus/bob/ba_1.mkv").times) == pytest.approx(200, abs=1)


def test_manifest_with_other_columns_is_rejected(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/manifest.csv").write_text("path,subject\n")
    result = CliRunner().invoke(app, build_arguments(tmp_path, str(tmp_path / "unused")))
    assert "no column 'label'" in str(result.exception)


def test_sigint_preserves_complete_and_partial_takes(serve_stream, tmp_path):
    launch = "import signal; signal.signal(2, signal.default_int_handler); from bench.cli.app import main; main()"
    command = [sys.executable, "-c", launch, *build_arguments(tmp_path, serve_stream())]
    partial = tmp_path / "corpus/ann/é_1.mkv.partial"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as process:
        process.stdin.write(b"\n\n\n")
        deadline = time.monotonic() + 30
        while not partial.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    assert [row["label"] for row in read_manifest(tmp_path)] == ["ba"]
    assert len(np.concatenate(list(open_capture(partial).read_frames())))
