"""A sound card with no hardware, and fake boards that receive its output and respond on ptys."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import soxr
from scipy.signal import correlate

from bench.corpus.audio import read_mono
from devices.backends.transports import PtyTransport
from tests.workspace import wait_until

RATE = 48000


@contextlib.contextmanager
def run_null_sink():
    """Run PulseAudio on a private socket. Yield the environment in which PortAudio's default card is its loopback."""
    if not (shutil.which("pulseaudio") and shutil.which("parec")):
        pytest.skip("needs pulseaudio, libportaudio2 and libasound2-plugins")
    with tempfile.TemporaryDirectory(prefix="loop-") as name:
        socket, alsa = Path(name, "socket"), Path(name, "alsa.conf")
        alsa.write_text("".join(f"{key} {{ type pulse }}\n" for key in ("pcm.pulse", "pcm.default", "ctl.default")))
        environment = {"PULSE_SERVER": f"unix:{socket}", "ALSA_CONFIG_PATH": str(alsa)}
        server_environment = {"HOME": name, "XDG_RUNTIME_DIR": name, "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        modules = [
            f"module-native-protocol-unix socket={socket} auth-anonymous=1",
            f"module-null-sink sink_name=loop rate={RATE} channels=2 format=float32le norewinds=1",
        ]
        command = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--disable-shm",
            *(f"--load={module}" for module in modules),
        ]
        with subprocess.Popen(command, env=os.environ | server_environment, stderr=subprocess.DEVNULL) as server:
            try:
                wait_until(socket.exists, 30)
                yield environment
            finally:
                server.terminate()


@contextlib.contextmanager
def monitor_loopback(on_block):
    """Call `on_block` with each block [samples, 2] that the loopback plays."""
    command = ["parec", "-d", "loop.monitor", "--format=float32le", f"--rate={RATE}", "--latency-msec=20"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:

        def read_blocks():
            while len(data := recorder.stdout.read(8 * 960)) == 8 * 960:
                on_block(np.frombuffer(data, np.float32).reshape(-1, 2))

        thread = threading.Thread(target=read_blocks)
        thread.start()
        try:
            yield
        finally:
            recorder.terminate()
            thread.join()


class FakeMicrophone:
    """Segments the left channel at silences, and passes the word of the best-matching clip to each board."""

    def __init__(self, clips, boards):
        self.clips = {path: read_mono(path, 8000) for path in clips}
        self.boards = boards
        self.blocks = []
        self.silent_blocks = 0

    def __call__(self, block):
        self.silent_blocks = 0 if np.abs(block[:, 0]).max() > 1e-3 else self.silent_blocks + 1
        if self.blocks or not self.silent_blocks:
            self.blocks.append(block[:, 0])
        if self.blocks and self.silent_blocks == 10:
            sound = soxr.resample(np.concatenate(self.blocks), RATE, 8000)
            self.blocks = []
            norm = np.linalg.norm
            correlations = {
                path: correlate(sound, clip).max() / norm(sound) / norm(clip) for path, clip in self.clips.items()
            }
            best = max(correlations, key=correlations.get)
            if correlations[best] > 0.6:
                for board in self.boards:
                    board.handle_word(best.stem.split("_")[0])
        for board in self.boards:
            board.advance_tick()


class FakeBoard:
    """A board on a pty. `log` holds (received word, reported word or None) pairs."""

    def __init__(self, directory):
        directory.mkdir()
        self.pty = PtyTransport(directory)
        self.log = []
        self.pty.connect_port()
        self.port = self.pty.port
        self.tick_count = 0

    def write_text(self, text):
        self.pty.write(text.encode("latin-1"))

    def advance_tick(self):
        self.tick_count += 1
        if data := self.pty.read(99, 0):
            self.handle_input(data)

    def handle_input(self, data):
        pass


class MicroSpeech(FakeBoard):
    """Recognises two words, and misrecognises `softer` as `louder`."""

    def handle_word(self, word):
        reported = {"louder": "louder", "start": "start", "softer": "louder"}.get(word)
        self.write_text(f"Heard {reported or 'unknown'} (203) @{20 * self.tick_count}ms\r\n" * 2)
        if word != "finish":
            self.log.append((word, reported))

    def advance_tick(self):
        super().advance_tick()
        if self.tick_count % 20 == 0:
            self.write_text("Heard silence (201) @0ms\r\n")


class EdgeImpulse(FakeBoard):
    """Prints no scores until it receives the run command, and scores `start` below the threshold."""

    running = False

    def handle_input(self, data):
        self.running |= b"AT+RUNIMPULSECONT" in data

    def write_scores(self, word, score):
        scores = dict.fromkeys(["louder", "noise", "softer", "start"], (1 - score) / 3) | {word: score}
        rows = "".join(f"    {label}: {value:.5f}\r\n" for label, value in scores.items())
        self.write_text(f"Predictions (DSP: 84 ms., Classification: 7 ms., Anomaly: 0 ms.): \r\n{rows}")
        self.write_text("    anomaly score: 1.000\r\n")

    def handle_word(self, word):
        if self.running and word != "finish":
            self.write_scores(word, 0.6 if word == "start" else 0.9)
            self.log.append((word, None if word == "start" else word))

    def advance_tick(self):
        super().advance_tick()
        if self.tick_count % 12 == 0:
            if self.running:
                self.write_scores("noise", 0.99)
            else:
                self.write_text("Type AT+HELP to see a list of commands.\r\n")


class EspSr(FakeBoard):
    """Has the wake word `finish`. It crashes on its second command, and stays down until it is reset."""

    awake = crashed = False

    def handle_input(self, data):
        if b"restart" in data:
            self.crashed = False
            self.write_text("\xff\xfe\x00rst:0x1 (POWERON)\r\n------------detect start------------\r\n")

    def handle_word(self, word):
        if word == "finish":
            self.awake = not self.crashed
            if self.awake:
                self.write_text("\x1b[0;32mWAKEWORD DETECTED\x1b[0m\r\n")
            return
        if self.awake and len(self.log) == 1:
            self.crashed = True
            self.awake = False
            self.write_text("Guru Meditation Error: Core  0 panic'ed (LoadProhibited)\r\n")
        if self.awake:
            number = ["louder", "softer", "start"].index(word)
            self.write_text(f"TOP 1, command_id: {number}, phrase_id: 0, string: x, prob: 0.750000\r\n")
            self.write_text("TOP 2, command_id: 1, phrase_id: 0, string: y, prob: 0.100000\r\n")
        self.log.append((word, word if self.awake else None))
        self.awake = False


class Suppressor:
    """Streams bare PCM at 16 kHz: its own output, then its raw microphone.

    Speech is on the left channel and noise on the right, so it can attenuate the noise by exactly `gain` dB.
    Its output comes 30 ms late, on a clock that is 50 ppm fast.
    """

    def __init__(self, directory, gain):
        self.pty = PtyTransport(directory)
        self.noise_gain = 10 ** (-gain / 20)
        self.pty.connect_port()
        self.port = self.pty.port
        self.pending = b""
        self.streaming = False
        self.clocks = [soxr.ResampleStream(RATE, rate, 1) for rate in (16000 * (1 + 50e-6), 16000)]
        self.queues = [np.zeros(480, np.float32), np.zeros(0, np.float32)]

    def __call__(self, block):
        sounds = [block[:, 0] + self.noise_gain * block[:, 1], block.sum(axis=1)]
        parts = zip(self.queues, self.clocks, sounds, strict=True)
        self.queues = [np.concatenate([queue, clock.resample_chunk(sound)]) for queue, clock, sound in parts]
        ready = min(map(len, self.queues))
        frames = np.rint(np.column_stack([queue[:ready] for queue in self.queues]) * 2**15).astype("<i2")
        self.queues = [queue[ready:] for queue in self.queues]
        if data := self.pty.read(99, 0):
            self.streaming = data.endswith(b"go")
            self.pending = b""
        if self.streaming:
            self.pending += frames.tobytes()
        self.pending = self.pending[self.pty.write(self.pending) :]
