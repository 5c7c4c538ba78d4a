"""A kind of device that is installed from outside the package: the example of docs/your-device.md."""

import re
import sys
import tomllib

import pytest

import bench
from devices.backends.virtual_wire import Faults, serve_board
from devices.kinds import registry
from devices.kinds.base import DeviceKind
from devices.link.connection import Address
from devices.link.transcript import Transcript
from lab import UserError
from tests.workspace import ROOT


def read_examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "your-device.md").read_text(), re.DOTALL)


@pytest.fixture
def scenario(workspace, monkeypatch):
    kind_source, algorithm_source = read_examples("python")
    ((group, entries),) = tomllib.loads(read_examples("toml")[0])["project"]["entry-points"].items()
    entries |= {"broken": "absent_module:Kind", "misnamed": entries["attenuator"]}
    lines = [f"[{group}]", *(f"{name} = {reference}" for name, reference in entries.items())]
    workspace.write("site/attenuator/__init__.py", kind_source)
    workspace.write("site/attenuator-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: attenuator\nVersion: 1\n")
    workspace.write("site/attenuator-1.dist-info/entry_points.txt", "\n".join(lines))
    workspace.write("on_board.py", algorithm_source)
    monkeypatch.setenv("PYTHONPATH", f"{workspace.directory / 'site'}:{ROOT}")
    monkeypatch.syspath_prepend(workspace.directory / "site")
    yield workspace.write("example.yaml", read_examples("yaml")[0].replace("demo/", f"{ROOT}/scenarios/demo/"))
    sys.modules.pop("attenuator", None)
    registry.load_kind.cache_clear()


@pytest.mark.parametrize("is_virtual", [True, False], ids=["virtual", "real-port"])
def test_installed_kind_runs_a_scenario(workspace, scenario, is_virtual):
    with serve_board(lambda: registry.load_kind("attenuator").boot_virtual_board(None), Faults(), 921600) as port:
        options = [] if is_virtual else [f"--set=devices.mine.port={port}"]
        process = workspace.run_command("run", "example.yaml", "--set=metrics=[sdr]", *options)
    assert process.returncode == 0, process.stdout + process.stderr
    sdr = {row["algorithm"]: row["value"] for row in workspace.run_query("FROM summary WHERE metric = 'sdr'")}
    assert sdr["attenuate"] == pytest.approx(sdr["mixture"], abs=0.1)
    assert workspace.run_query("SELECT DISTINCT device, firmware FROM trials WHERE algorithm = 'attenuate'") == [
        {"device": "attenuator virtual", "firmware": "python-1"}
    ]
    assert workspace.run_query("FROM artefacts WHERE kind = 'transcript'")


def test_installed_kind_dumps_its_own_keys(scenario):
    device = bench.check(scenario).points[0].scenario.model_dump(mode="json")["devices"]["mine"]
    assert (device["kind"], device["shift"], device["baud"]) == ("attenuator", 2, 921600)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("shift: 2", "shift: 99", r"example.yaml:4: devices.mine.shift: .*15"),
        ("shift: 2", "shfit: 2", r"example.yaml:4: devices.mine.shfit: .*shift"),
        (
            "port: virtual",
            "port: COM3, faults: {drop: 0.1}",
            r"example.yaml:4: devices.mine.faults: .*got 'port: COM3'",
        ),
        ("kind: attenuator", "kind: atenuator", r"example.yaml:4: devices.mine.kind: .*'attenuator'"),
        ("kind: attenuator", "kind: broken", r"example.yaml:4: devices.mine.kind: .*absent_module"),
        ("kind: attenuator", "kind: misnamed", r"example.yaml:4: devices.mine.kind: .*name = 'misnamed'"),
        ("device: mine", "device: mien", r"example.yaml:5: algorithms: attenuate drives 'mien'"),
    ],
)
def test_invalid_device_is_reported_with_file_and_line(scenario, old, new, expected):
    scenario.write_text(scenario.read_text().replace(old, new))
    with pytest.raises(UserError, match=expected):
        bench.check(scenario)


def test_kind_without_link_is_driven_through_its_port():
    class UpperCaseKind(DeviceKind):
        name = "upper-case"

        def uses_link(self, config):
            return False

        def boot_virtual_board(self, config):
            return self

        def receive_bytes(self, data):
            return data.upper()

    kind = UpperCaseKind()
    with kind.bring_up(None, Address("virtual")) as address, kind.open_driver(None, address, Transcript()) as port:
        port.timeout = 30
        port.write(b"abc")
        assert port.read(3) == b"ABC"


@pytest.mark.parametrize("name", registry.BUILT_IN_KINDS)
def test_built_in_kind_loads(name):
    assert registry.load_kind(name).name == name
