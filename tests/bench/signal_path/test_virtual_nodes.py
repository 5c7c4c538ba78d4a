import numpy as np
import pytest

from bench.interfaces.hardware_session import HardwareSession
from bench.interfaces.task import WorkerContext
from bench.scenario.seeds import Seeds
from lab.errors import UserError

VIRTUAL = "nodes.*.device={kind: mic-node, port: virtual, baud: 3000000%s}"
FOUR_NODES = ", ".join(
    f"{{at: [{x}, 0.3, 1], array: {{kind: line, mics: 6, spacing: 0.03}}}}" for x in (0.5, 1.5, 2.5, 3.5)
)


def capture_mixture(workspace, *options):
    point = workspace.check(*options).points[0]
    hardware = HardwareSession({})
    with hardware.exit_stack:
        case = point.task.prepare_case(
            point.scenario, point.trials[0], WorkerContext(Seeds(1, "a"), workspace.directory, hardware)
        )
    return case.received.mixture, hardware


@pytest.mark.parametrize("device_options", [", faults: {paced: true, boot_noise: true}", ", framing: raw"])
def test_four_streams_at_once_lose_no_sample(workspace, device_options):
    scene = f"nodes=[{FOUR_NODES}]", "nodes.1.clock={ppm: 80, offset: 0.01}", "speakers.*.seconds=1"
    streamed, hardware = capture_mixture(workspace, *scene, VIRTUAL % device_options)
    assert np.abs(streamed - capture_mixture(workspace, *scene)[0]).max() <= 2**-16
    assert (hardware.conditions["lost_samples"], hardware.list_warnings()) == (0, [])


def test_lost_samples_are_counted_and_replaced_with_silence(workspace):
    streamed, hardware = capture_mixture(workspace, VIRTUAL % ", faults: {corrupt: 0.0002, drop: 0.0002}")
    mismatched = np.abs(streamed - capture_mixture(workspace)[0]) > 2**-16
    assert not streamed[mismatched].any()
    assert hardware.conditions["lost_samples"] == pytest.approx(mismatched.sum() / 4, rel=0.05)
    assert "samples were lost" in hardware.list_warnings()[0]


def test_streamed_run_matches_simulation_and_replays_exactly(workspace):
    live = workspace.run(
        "repeats=1", "sweep=[{name: direct}, {name: wired, " + (VIRTUAL % "").replace("=", ": ") + "}]"
    )
    direct, streamed = (row["value"] for row in live.summary if (row["algorithm"], row["metric"]) == ("dcgmm", "sdr"))
    assert streamed == pytest.approx(direct, abs=0.5)

    changed_options = "repeats=1", VIRTUAL % ", faults: {drop: 0.1}", f"replay={live.run}"
    with pytest.raises(UserError, match="differs in: nodes"):
        workspace.run(*changed_options)
    replay = workspace.run("repeats=1", VIRTUAL % "", f"replay={live.run}", jobs=1)
    stored = [row["value"] for row in workspace.get_scores(live.run) if "device" in row["point"]]
    assert [row["value"] for row in workspace.get_scores(replay.run)] == stored
    assert {row["path_kind"] for row in replay.tables["trials"]} == {"replayed"}
    with pytest.raises(UserError, match="no capture of the trial 'scene-002'"):
        workspace.run(VIRTUAL % "", f"replay={live.run}")
