"""Scenarios played through PortAudio, in real time."""

import gzip
import json
import shlex
import shutil
import threading

import numpy as np
import pytest
import soundfile
from ruamel.yaml import YAML

import lab
from bench.corpus.audio import read_mono
from devices.errors import DeviceError
from devices.link.ports import lock_resource
from tests import fake_sound_card
from tests.test_docs import read_examples
from tests.workspace import ROOT, SAMPLES

WORDS = ROOT / "scenarios" / "samples" / "words"
BOARDS = ROOT / "scenarios" / "hardware" / "_boards"


@pytest.fixture(scope="module", autouse=True)
def card():
    with fake_sound_card.run_null_sink() as environment, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield


def run_scenario(workspace, *options):
    """Run in a subprocess, since PortAudio enumerates cards only once. Return the process and the run's ID."""
    process = workspace.run_command("run", "small.yaml", *(f"--set={option}" for option in options))
    assert workspace.run_query("FROM runs"), process.stderr
    return process, workspace.run_query("SELECT run FROM runs ORDER BY started DESC")[0]["run"]


def read_summary(workspace, run_id):
    return {
        (row["algorithm"], row["metric"]): row["value"]
        for row in workspace.run_query("FROM summary WHERE run = ?", run_id)
    }


def test_three_consoles_are_scored_from_one_playback(workspace):
    micro_speech, edge_impulse, esp_sr = (
        kind(workspace.directory / kind.__name__)
        for kind in (fake_sound_card.MicroSpeech, fake_sound_card.EdgeImpulse, fake_sound_card.EspSr)
    )
    short_timeouts = {"listen": 0.9, "refractory": 0.3, "timeout": 1}
    wake = WORDS / "john" / "finish_1.flac"
    scenario = {
        "extends": [str(BOARDS / f"{name}.yaml") for name in ("micro-speech", "edge-impulse", "esp-sr")],
        "task": "commands",
        "subjects": {"corpus": str(WORDS), "pattern": "{subject}/{label}_{take}.flac"},
        "devices": {
            "card": {"kind": "soundcard", "room": str(workspace.directory), "loopback": 0},
            "micro-speech": short_timeouts | {"port": micro_speech.port, "words": ["louder", "start"]},
            "edge-impulse": short_timeouts | {"port": edge_impulse.port},
            "esp-sr": short_timeouts
            | {"port": esp_sr.port, "wake": str(wake), "wake_gap": 0.3, "reset": "restart\n"}
            | {"labels": {"0": "louder", "1": "softer", "2": "start"}},
        },
        "speakers": [{"device": "card"}],
        "algorithms": [
            {"use": "console", "name": name, "device": name} for name in ("micro-speech", "edge-impulse", "esp-sr")
        ],
    }
    scenario["subjects"]["only"] = {"subject": "john", "take": "2", "label": ["louder", "softer", "start"]}
    workspace.write("small.yaml", json.dumps(scenario))
    with fake_sound_card.monitor_loopback(
        fake_sound_card.FakeMicrophone([wake, *(WORDS / "john").glob("*_2.flac")], [micro_speech, edge_impulse, esp_sr])
    ):
        process, live_run = run_scenario(workspace)
    assert process.returncode == 0, process.stdout + process.stderr

    summary = read_summary(workspace, live_run)
    assert sorted(word for word, _ in micro_speech.log) == ["louder", "softer", "start"]
    for name, board in {"micro-speech": micro_speech, "edge-impulse": edge_impulse, "esp-sr": esp_sr}.items():
        assert [word for word, _ in board.log] == [word for word, _ in micro_speech.log]
        in_vocabulary = [(word, reported) for word, reported in board.log if (board, word) != (micro_speech, "softer")]
        assert summary[name, "accuracy"] == pytest.approx(
            np.mean([word == reported for word, reported in in_vocabulary])
        )
        assert summary[name, "false_reject"] == pytest.approx(
            np.mean([reported is None for _, reported in in_vocabulary])
        )
        assert summary[name, "reboots"] == (board is esp_sr)
        assert 0 < summary[name, "latency"] < 900
    assert [reported is None for _, reported in esp_sr.log] == [False, True, False]
    assert (summary["micro-speech", "false_accept"], summary["micro-speech", "score"]) == (1, 203)
    assert (summary["edge-impulse", "dsp_ms"], summary["esp-sr", "score"]) == (84, 0.75)
    with lab.Notebook(workspace.notebook) as notebook:
        (transcript,) = notebook.sql("FROM artefacts WHERE kind = 'transcript' AND algorithm = 'esp-sr'")
        assert b"# Guru Meditation" in gzip.decompress(notebook.get_artefact_path(transcript).read_bytes())
        trial = notebook.sql("FROM trials")[0]
    assert (trial["path_kind"], json.loads(trial["conditions"])["card_latency_ms"] > 0) == ("hardware", True)

    for board in (micro_speech, edge_impulse, esp_sr):
        board.pty.disconnect_port()
    assert workspace.get_scores(workspace.run(f"replay={live_run}").run) == workspace.get_scores(live_run)
    with lock_resource("room", str(workspace.directory), ""), pytest.raises(DeviceError, match=r"the room .* is busy"):
        workspace.run()


def test_your_board_tutorial_passes_with_custom_board(workspace):
    class CustomBoard(fake_sound_card.FakeBoard):
        def handle_word(self, word):
            self.write_text(f"[kws] cmd={['louder', 'softer', 'start'].index(word) + 1} conf=87\r\n")

        def advance_tick(self):
            super().advance_tick()
            if self.tick_count % 10 == 0:
                self.write_text("kws v2.1 ready\r\n")

    board = CustomBoard(workspace.directory / "board")
    words = [WORDS / "john" / f"{word}_1.flac" for word in ("start", "softer")]
    soundfile.write(workspace.directory / "radio.wav", np.pad(read_mono(words[1], 16000), 4000), 16000)
    shutil.copytree(WORDS, workspace.directory / "samples" / "words")
    suite, triggers = read_examples("your-board.md", "yaml")[:2]
    workspace.write("my-board.yaml", suite)
    workspace.write("small.yaml", triggers)
    overrides = [
        "subjects.only={subject: john, take: 1, label: start}",
        "devices.mine.listen=0.9",
        "background.seconds=",
    ]
    with fake_sound_card.monitor_loopback(fake_sound_card.FakeMicrophone(words, [board])):
        # A second of radio, with a command in it, could meet no limit on false triggers.
        limit = f"limits={json.dumps(YAML(typ='safe').load(suite)['limits'])}"
        process, live_run = run_scenario(
            workspace, *overrides, limit, f"devices.mine.port={board.port}", f"devices.card.room={workspace.directory}"
        )
    assert (process.returncode, "3 of 3 limits met" in process.stdout) == (0, True), process.stdout + process.stderr

    summary = read_summary(workspace, live_run)
    hours = soundfile.info(workspace.directory / "radio.wav").duration / 3600
    assert summary["board", "confidence"] == 87
    assert summary["board", "false_triggers"] * hours == pytest.approx(1, rel=0.01)
    assert summary["board", "false_triggers_bound"] * hours == pytest.approx(4.744, rel=0.01)


def test_unresponsive_board_scores_misses_and_unplugged_board_is_device_error(workspace):
    boards = {name: fake_sound_card.FakeBoard(workspace.directory / name) for name in ("unresponsive", "unplugged")}
    console = {"kind": "console", "result": r"Heard (?P<label>\w+)", "listen": 0.1, "reconnect": 0}
    devices = {name: console | {"port": board.port} for name, board in boards.items()}
    scenario = {
        "task": "commands",
        "subjects": {"corpus": str(WORDS), "pattern": "{subject}/{label}_{take}.flac"},
        "devices": devices | {"card": {"kind": "soundcard", "room": str(workspace.directory)}},
        "speakers": [{"device": "card"}],
        "background": {"path": str(SAMPLES / "john" / "1.flac"), "seconds": 3600},
        "algorithms": [{"use": "console", "name": name, "device": name} for name in boards],
    }
    scenario["subjects"]["only"] = {"subject": "john", "take": "1", "label": "start"}
    workspace.write("small.yaml", json.dumps(scenario))
    with fake_sound_card.monitor_loopback(lambda block: block.any() and boards["unplugged"].pty.disconnect_port()):
        process, live_run = run_scenario(workspace)

    summary = read_summary(workspace, live_run)
    assert (process.returncode, summary["unresponsive", "accuracy"], ("unresponsive", "false_triggers") in summary) == (
        3,
        0,
        False,
    )
    trials = {(row["algorithm"], row["trial"]): row for row in workspace.run_query("FROM trials")}
    assert "none of its control words before" in trials["unresponsive", "(background)"]["error"]
    assert {row["status"] for key, row in trials.items() if key[0] == "unplugged"} == {"device-error"}


def test_calibration_noise_has_safe_level_and_is_captured_into_corpus(workspace):
    workspace.write("prompts.txt", "hiss\n")
    noise_received = threading.Event()
    with fake_sound_card.monitor_loopback(lambda block: block.any() and noise_received.set()):
        noise = workspace.start_command("devices", "calibrate", "--channel=1", "--seconds=30")
        try:
            assert noise_received.wait(60)
            options = ["--subject=ann", "--seconds=0.5", "--pause=0", "--channel=0", "--channel=1"]
            process = workspace.run_command("devices", "capture", "prompts.txt", "corpus", *options)
        finally:
            noise.terminate()
            noise.communicate()
    assert process.returncode == 0, process.stderr
    assert "ann/hiss_1.wav,ann,hiss,1,hiss,0," in (workspace.directory / "corpus" / "manifest.csv").read_text()
    recording = soundfile.read(workspace.directory / "corpus" / "ann" / "hiss_1.wav")[0]
    assert (recording.shape, recording[:, 0].any()) == ((24000, 2), False)
    assert 20 * np.log10(recording[:, 1].std()) == pytest.approx(-30, abs=1.5)


def test_documented_measure_command_plays_only_on_selected_output(workspace):
    def run_json_command(*words):
        process = workspace.run_command(*words, "--format=json")
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    card = next(card for card in run_json_command("devices", "cards") if card["name"] == "pulse")
    measure, read = read_examples("acoustics.md", "text")[0].splitlines()
    # The loopback connects each output to the same-numbered input, so only input 0 receives output 0.
    measure = measure.replace("USB", f"'pulse {card['api']}'").replace("--input 1", "--seconds 0.5 --tail 0.1")
    right_channel_activity = []
    with fake_sound_card.monitor_loopback(lambda block: right_channel_activity.append(block[:, 1].any())):
        (measured,) = run_json_command(*shlex.split(measure)[1:])
    assert (any(right_channel_activity), measured["drr_db"] > 30) == (False, True)
    response, rate = soundfile.read(workspace.directory / "office" / "sofa.wav")
    assert (len(response), response.argmax()) == (0.1 * rate, pytest.approx(0.005 * rate, abs=2))
    assert np.abs(np.fft.rfft(response))[50:1000] == pytest.approx(1, abs=0.05)
    assert run_json_command(*shlex.split(read)[1:]) == [measured]
    assert (workspace.directory / "office.png").exists()


def test_suppressor_gain_is_measured_and_hardware_sdr_matches_simulation(workspace):
    board = fake_sound_card.Suppressor(workspace.directory, gain=12)
    stream = {"kind": "mic-node", "port": board.port, "framing": "raw", "start": "go", "stop": "halt"}
    scenario = {
        "task": "separation",
        "subjects": {"corpus": str(SAMPLES), "pattern": "{subject}/{take}.flac"},
        "devices": {"card": {"kind": "soundcard", "room": str(workspace.directory), "calibration": 65}},
        "room": {"size": [4, 3, 2.5], "rt60": 0},
        "nodes": [
            {"name": "board", "at": [2, 1, 1], "device": stream, "processed": 0},
            {"at": [1, 1, 1], "device": "card"},
        ],
        "speakers": [{"at": [2, 2, 1], "seconds": 2, "device": "card", "spl": 68}],
        "noise": {"kind": "white", "snr": 5, "channel": 1},
        "algorithms": ["mixture", {"use": "processed", "node": "board"}],
        "metrics": ["sdr", "gain", "delay", "drift"],
        "sweep": [
            {"name": "simulated", "nodes.*.device": None, "speakers.*.device": None, "algorithms": ["mixture"]},
            {"name": "rig"},
        ],
    }
    workspace.write("small.yaml", json.dumps(scenario))
    with fake_sound_card.monitor_loopback(board):
        process, live_run = run_scenario(workspace)
    board.pty.disconnect_port()
    assert process.returncode == 0, process.stdout + process.stderr

    summary = read_summary(workspace, live_run)
    assert summary["processed", "gain"] == pytest.approx(12, abs=0.5)
    assert summary["processed", "delay"] == pytest.approx(30, abs=3)
    assert summary["processed", "drift"] == pytest.approx(50, abs=5)
    simulated, real = workspace.run_query("SELECT value FROM summary WHERE metric = 'sdr' ORDER BY label DESC")
    assert real["value"] == pytest.approx(simulated["value"], abs=0.7)
    assert {row["path_kind"] for row in workspace.run_query("FROM trials")} == {"simulated", "hardware"}
    assert workspace.get_scores(workspace.run(f"replay={live_run}").run) == workspace.get_scores(live_run)
