import hashlib
import json
import sys

import pytest

from bench.scenario.device_schema import split_command
from devices.backends import flashing
from devices.backends.virtual_wire import Faults, serve_board
from devices.errors import DeviceError
from devices.kinds.voice_remote import virtual_board
from devices.link.connection import Address
from lab.errors import UserError
from tests.workspace import ROOT


def test_image_sweep_flashes_each_image_once_and_stores_its_hash(workspace):
    workspace.write("flash.py", "import sys; open('flashed', 'a').write(open(sys.argv[1]).read())")
    for name in ("old", "new"):
        workspace.write(f"{name}.bin", name)
    with serve_board(virtual_board.boot_remote, Faults(), 921600) as port:
        scenario = {
            "extends": str(ROOT / "scenarios" / "hardware" / "remote-appliance.yaml"),
            "subjects": {"only": {"subject": ["cori", "john"], "label": "start"}},
            "devices": {"remote": {"port": port, "flash": f"{sys.executable} flash.py {{image}}"}},
            "algorithms": [{"use": "script", "device": "remote", "steps": [{"press": "A", "expect": {"words": 0}}]}],
            "sweep": {"devices.remote.image": ["old.bin", "new.bin"]},
        }
        workspace.write("small.yaml", json.dumps(scenario))
        outcome = workspace.run()
    assert (outcome.status, (workspace.directory / "flashed").read_text()) == ("passed", "oldnew")
    hashes = [f"python-1 sha256:{hashlib.sha256(image).hexdigest()}" for image in (b"old", b"old", b"new", b"new")]
    assert [row["firmware"] for row in outcome.tables["trials"]] == hashes


def test_split_command_preserves_windows_backslashes():
    command = r'C:\tools\flash.exe "C:\My builds\#1.bin" #2'
    assert split_command(command, windows=True) == (r"C:\tools\flash.exe", r"C:\My builds\#1.bin", "#2")
    assert split_command(r"flash my\ build.bin", windows=False) == ("flash", "my build.bin")


@pytest.mark.parametrize(("command", "expected"), [("flash 'a.bin", "no closing quotation"), ("''", "is blank")])
def test_malformed_flash_command_is_rejected(workspace, command, expected):
    device = {"kind": "voice-remote", "port": "virtual", "flash": command}
    with pytest.raises(UserError, match=expected):
        workspace.check(f"devices={json.dumps({'remote': device})}")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ((sys.executable, "echo.py", "--auth=me:hunter2", "-phunter3", "hunter4"), "exited with 1: refused"),
        ((sys.executable, "sleep.py", "hunter2"), "did not finish"),
        (("PASSWORD=hunter2", "upload"), "could not be started"),
    ],
)
def test_flash_error_quotes_no_argument(workspace, monkeypatch, command, expected):
    workspace.write("echo.py", "import sys; sys.exit(f'refused {sys.argv} with hunter2 and hunter3')")
    workspace.write("sleep.py", "import time; time.sleep(60)")
    monkeypatch.setattr(flashing, "FLASH_TIMEOUT_S", 0.2 if "sleep.py" in command else 60)
    with pytest.raises(DeviceError, match=expected) as failure:
        flashing.flash_board(Address("port", flash_command=command, flash_directory=workspace.directory))
    assert "hunter" not in str(failure.value)
