"""The link's throughput as a fraction of the baud rate, boards in parallel, and the firmware's resource use."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import bench
from devices.backends import emulator
from devices.backends.virtual_wire import Faults
from devices.kinds.registry import load_kind
from devices.kinds.voice_remote.conformance import synthesise_word
from devices.kinds.voice_remote.driver import VoiceRemoteDriver
from devices.link.connection import Address, open_link
from devices.link.transcript import Transcript
from devices.voice_remote.messages import KIND, MAX_WORDS, Command
from tests.benchmarks.timing import Measurement, compute_speedup, time_fastest
from tests.workspace import ROOT

CLOCK_HZ = 168e6


def run_benchmarks():
    for baud, word_count in ((115200, 3), (921600, 20)):
        paced = load_kind(KIND).bring_up(None, Address("virtual", baud), Faults(paced=True))
        with paced as address, open_link(address, Transcript()) as link:
            remote = VoiceRemoteDriver(link)
            utterance = synthesise_word(0, 0, 1)
            seconds, _ = time_fastest(
                lambda r=remote, s=utterance, n=word_count: [r.send_utterance(s) for _ in range(n)], 2
            )
        percent = 100 * word_count * 16000 * 10 / baud / seconds
        yield Measurement(
            f"audio, in utterances of 1 s, as a fraction of {baud} baud", percent, "%", minimum=85, maximum=100
        )
    one_board_seconds, four_board_seconds = time_run_on_boards(1), time_run_on_boards(4)
    yield compute_speedup(
        "four paced boards in one run, against four runs of one",
        four_board_seconds,
        4 * one_board_seconds,
        min_speedup=2.5,
    )
    if shutil.which(emulator.QEMU) and shutil.which(emulator.COMPILER):
        yield from measure_firmware()


def time_run_on_boards(count):
    """Return the seconds that one run takes on `count` paced virtual boards."""
    device = {"kind": "voice-remote", "port": "virtual", "baud": 230400, "faults": {"paced": True}}
    options = {"room": None, "nodes": None, "speakers": None, "limits": [], "subjects.only": {"subject": "john"}}
    options["devices"] = {f"d{n}": device for n in range(count)}
    options["algorithms"] = [{"use": "device", "name": name, "device": name} for name in options["devices"]]
    with tempfile.TemporaryDirectory() as notebook:
        start_time = time.perf_counter()
        outcome = bench.run(ROOT / "scenarios/demo/voice-remote.yaml", options, notebook=notebook, cache=False)
        assert outcome.status == "passed"
        return time.perf_counter() - start_time


def measure_firmware():
    """Yield the firmware's sizes and instruction counts.

    With `-icount shift=0` an instruction takes one nanosecond, so the 168 MHz timer counts instructions.
    """
    with tempfile.TemporaryDirectory() as directory:
        image = emulator.build_firmware(Path(directory))
        text, data, bss = map(int, subprocess.check_output(["arm-none-eabi-size", image]).split()[6:9])
        yield Measurement("firmware flash", (text + data) / 1000, "kB")
        yield Measurement("firmware RAM, with its stack", (data + bss) / 1000, "kB", maximum=64)
        emulation = emulator.run_emulator(image, ["-icount", "shift=0"])
        with emulation as port, open_link(Address(port, timeout=60), Transcript()) as link:
            remote = VoiceRemoteDriver(link)

            def count_instructions(action):
                before = int.from_bytes(link.send_request(Command.COST), "little")
                action()
                return (int.from_bytes(link.send_request(Command.COST), "little") - before) % 2**32 * 1e9 / CLOCK_HZ

            def make_steady_word(word, take):
                """Return one second of audio with no leading or trailing silence to trim."""
                return np.tile(synthesise_word(word, take, 0.5)[1500:2500], 8)

            remote.press_key("A")
            for word in range(MAX_WORDS):
                for take in range(2):
                    remote.send_utterance(make_steady_word(word, take)[: 1200 if word else None])
                instruction_count = count_instructions(lambda: remote.receive_infrared(1))
                if not word:
                    yield Measurement(
                        "learning a word from two takes of 1 s", instruction_count / 1e6, "million instructions"
                    )
            remote.press_key("B")
            instruction_count = count_instructions(lambda: remote.send_utterance(make_steady_word(0, 2)))
            # Real time, even at three cycles an instruction.
            description = f"recognising a second of audio among {MAX_WORDS} words, link included"
            yield Measurement(description, instruction_count / 1e6, "million instructions", maximum=CLOCK_HZ / 3e6)
