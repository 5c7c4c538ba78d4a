import json
import sys

import pytest

from bench.interfaces.algorithm import LinkedInput
from bench.runner import device_manager
from bench.tasks.commands.algorithms import board
from bench.tasks.commands.io_types import Session
from bench.tasks.commands.schema import ScriptSettings
from devices.backends.virtual_wire import Faults, serve_board
from devices.kinds.voice_remote import virtual_board
from devices.kinds.voice_remote.conformance import synthesise_word
from devices.kinds.voice_remote.driver import VoiceRemoteDriver
from devices.kinds.voice_remote.trained_words import count_words
from devices.link.connection import Address, open_link
from devices.link.transcript import Transcript
from lab import UserError
from lab.notebook.layout import NotebookLayout
from tests.workspace import ROOT

TRAINING_STEPS = [{"press": "A"}, {"say": "start"}, {"say": "start"}, {"infrared": 1, "expect": {"words": 1}}]


@pytest.fixture
def port(workspace):
    """A served board, which a run cannot tell from a real one."""
    with serve_board(virtual_board.boot_remote, Faults(), 921600) as served_port:
        scenario = {
            "extends": str(ROOT / "scenarios" / "hardware" / "remote-appliance.yaml"),
            "subjects": {"only": {"subject": "cori", "label": "start"}},
            "devices": {"remote": {"port": served_port}},
            "algorithms": [{"use": "script", "device": "remote", "steps": TRAINING_STEPS}],
        }
        workspace.write("small.yaml", json.dumps(scenario))
        yield served_port


def train_word(port):
    with open_link(Address(port), Transcript()) as link:
        board = VoiceRemoteDriver(link)
        board.press_key("A")
        for take in range(2):
            board.send_utterance(synthesise_word(0, take))
        assert board.receive_infrared(1).word_count == 1


def get_word_count(port):
    with open_link(Address(port), Transcript()) as link:
        return count_words(link)


def test_run_erases_a_users_words_only_with_erase_and_leaves_none_of_its_own(workspace, port):
    train_word(port)
    with pytest.raises(UserError, match=r"holds trained words \(1\).*devices\.remote\.erase=true"):
        workspace.run()
    assert (get_word_count(port), workspace.count_journalled_results()) == (1, 0)
    assert workspace.run("devices.remote.erase=true").status == "passed"
    assert workspace.run().status == "passed"


def test_board_with_words_is_not_flashed(workspace, port):
    train_word(port)
    workspace.write("flash.py", "open('flashed', 'w')")
    with pytest.raises(UserError, match="holds trained words"):
        workspace.run(f"devices.remote.flash={sys.executable} flash.py")
    assert not (workspace.directory / "flashed").exists()


def test_failed_trial_erases_its_words(port):
    session = Session({"start": [synthesise_word(0, 0) / 2**15]}, [], 8000, None)
    settings = ScriptSettings(device="remote", steps=[*TRAINING_STEPS, {"say": "unknown"}])
    with open_link(Address(port), Transcript()) as link, pytest.raises(UserError, match="not an enrolled word"):
        board.run_script(LinkedInput(session, link), settings)
    assert get_word_count(port) == 0


def test_interrupted_run_erases_the_words_of_its_killed_trial(workspace, port):
    with (
        pytest.raises(KeyboardInterrupt),
        device_manager.attach_devices(workspace.check(), NotebookLayout(workspace.notebook)),
    ):
        train_word(port)
        raise KeyboardInterrupt
    assert get_word_count(port) == 0
