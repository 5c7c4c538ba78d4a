import numpy as np
import pytest

from bench.rig.console_detection import parse_response
from bench.scenario.device_schema import ConsoleConfig
from devices.errors import DeviceError
from devices.kinds.mic_node.driver import assemble_frames

BOARD = ConsoleConfig(
    kind="console", port="p", result=r"(?P<label>\w+)!", reject="unknown", ignore="debug", crash="panic"
)


@pytest.mark.parametrize(
    ("lines", "expected_labels"),
    [
        ([(0.5, "yes!"), (0.7, "yes!"), (0.9, "no!"), (1.6, "no!")], ["yes", "no"]),
        ([(0.2, "unknown!"), (0.3, "debug no! panic"), (0.5, "yes!")], ["yes"]),
        ([(-0.1, "yes!"), (0.1, "yes!")], []),
        ([(-0.1, "wake!"), (0.5, "yes!")], ["yes"]),
        ([(2.6, "yes!")], []),
    ],
)
def test_duplicate_rejected_and_late_results_are_not_detections(lines, expected_labels):
    response = parse_response(BOARD, lines, seconds=1)
    assert ([detection.label for detection in response.detections], response.crashed) == (expected_labels, False)


def test_decreasing_sample_counter_raises_reset_error():
    frames = [count.to_bytes(4, "little") + np.int16([1, 2]).tobytes() for count in (0, 2, 0)]
    audio, lost = assemble_frames(frames[:2], channels=2)
    assert (audio.tolist(), lost) == ([[1, 0, 1], [2, 0, 2]], 1)
    with pytest.raises(DeviceError, match="reset"):
        assemble_frames(frames, channels=2)
