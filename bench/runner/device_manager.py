"""The hardware that a plan uses, brought up before any work starts and locked until it ends.

What differs between kinds of board is behind `devices.kinds.base.DeviceKind`.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bench.interfaces.task import PlaybackEstimator, Trial
from bench.rig import channel_routing
from bench.rig.room_devices import find_listening_boards, get_live_card, lock_rooms
from bench.rig.validation import validate_shared_rooms
from bench.runner.jobs import JobHardware
from bench.runner.point import Point
from bench.scenario.device_schema import BoardConfig, split_command
from bench.scenario.errors import ScenarioError
from devices.backends.virtual_wire import Faults
from devices.errors import DeviceError
from devices.kinds.base import StatefulKind
from devices.kinds.registry import load_kind
from devices.link.connection import Address
from lab.errors import UserError, format_suggestion

if TYPE_CHECKING:
    from bench.runner.plan import Plan
    from lab.notebook.layout import NotebookLayout

PLAYBACK_TIMEOUT_FACTOR = 20  # times the playback time, to allow for pauses, resets and repeats


@dataclass
class AttachedDevices:
    addresses: dict[tuple[int, str], Address] = field(default_factory=dict)
    """By the index of the point and the name of the device."""
    captures: dict[int, dict[str, Path]] = field(default_factory=dict)
    """By the index of a point that replays, and the name of the trial."""

    @property
    def port_count(self) -> int:
        return len({address.port for address in self.addresses.values()})

    def get_address(self, point_index: int, device_name: str | None) -> Address | None:
        return self.addresses[point_index, device_name] if device_name else None

    def get_job_hardware(self, point_index: int, point: Point, trial: Trial) -> JobHardware | None:
        """Return the real room or the replayed capture of `trial`, or None if its signal path has neither."""
        if point_index in self.captures:
            return JobHardware({}, capture=self.captures[point_index][trial.name])
        if not (scenario := point.audio_scenario) or not (card := get_live_card(scenario)):
            return None
        boards = {name: self.addresses[point_index, name] for name in find_listening_boards(scenario)}
        return JobHardware(boards, card.room, PLAYBACK_TIMEOUT_FACTOR * estimate_playback_seconds(point, trial))


def estimate_playback_seconds(point: Point, trial: Trial) -> float:
    """Return how long `trial` takes to play in a real room."""
    if isinstance(point.task, PlaybackEstimator):
        return point.task.estimate_playback_seconds(point.scenario, trial)
    return trial.seconds


def _find_used_boards(point: Point) -> dict[str, BoardConfig]:
    """Return, by name, the boards that the point's algorithms drive or that listen in its room."""
    scenario = point.audio_scenario
    devices = scenario.devices if scenario else {}
    boards = {name: device for name, device in devices.items() if isinstance(device, BoardConfig)}
    driven_boards = {}
    for algorithm in point.algorithms:
        if not (name := algorithm.device):
            continue
        if name not in boards:
            problem = f"{algorithm.name} drives '{name}', which is not a board in 'devices'"
            raise ScenarioError(("algorithms",), f"{problem}; {format_suggestion(name, boards)}")
        driven_boards[name] = boards[name]
    return driven_boards | (find_listening_boards(scenario) if scenario else {})


def check_ports(points: Sequence[Point]) -> None:
    """Raise ScenarioError if the boards or the real rooms of `points` conflict."""
    first_board_by_port: dict[str, BoardConfig] = {}
    for point in points:
        listening_boards = find_listening_boards(point.audio_scenario) if point.audio_scenario else {}
        listening_ports = [board.port for board in listening_boards.values()]
        for name, board in _find_used_boards(point).items():
            if listening_ports.count(board.port) > 1:
                raise ScenarioError(("devices", name), f"another device that listens is on {board.port} too")
            other = first_board_by_port.setdefault(board.port, board) if board.is_real else board
            if bool(other.flash) != bool(board.flash) or (other.kind != board.kind and not board.flash):
                problem = f"{board.port} has other firmware elsewhere in this run, so give each a 'flash' command"
                raise ScenarioError(("devices", name), problem)
    scenarios = filter(None, (point.audio_scenario for point in points))
    validate_shared_rooms([scenario for scenario in scenarios if scenario.name == points[-1].scenario.name])


@contextmanager
def attach_devices(plan: "Plan", layout: "NotebookLayout") -> Iterator[AttachedDevices]:
    """Bring up the plan's boards and lock its rooms. Raises DeviceError.

    A real port is one board under any name; each name or configuration of a virtual or emulated one is another.
    A real board is flashed with its first firmware here, and with any other when a trial needs it.
    Raises UserError for a real board that holds a user's data, unless it has `erase: true`.
    """
    from bench.runner.replay import find_captures

    attached = AttachedDevices()
    for index, point in enumerate(plan.points):
        scenario = point.audio_scenario
        if scenario and scenario.replay and channel_routing.has_audio_devices(scenario):
            attached.captures[index] = find_captures(point, layout)
    uses = [(index, *item) for index, point in enumerate(plan.points) for item in _find_used_boards(point).items()]
    protected = {
        (board.port, board.kind): (name, board)
        for _, name, board in uses
        if board.is_real and not getattr(board, "erase", False)
    }
    for name, board in protected.values():
        if board.flash:
            _require_no_user_data(name, board, _build_address(board))
    with ExitStack() as stack:
        lock_rooms([point.audio_scenario for point in plan.points if point.audio_scenario], stack)
        addresses: dict[Address | tuple[str, str], Address] = {}
        for index, name, board in uses:
            address = _build_address(board)
            key = address if board.is_real else (name, board.model_dump_json())
            is_port_up = board.is_real and any(other.port == board.port for other in addresses.values())
            if key not in addresses and not is_port_up:
                address = _bring_up_board(name, board, stack, is_protected=(board.port, board.kind) in protected)
            attached.addresses[index, name] = addresses.setdefault(key, address)
        yield attached


def _build_address(board: BoardConfig) -> Address:
    return Address(
        port=board.port,
        baud=board.baud,
        dtr=board.dtr,
        timeout=board.timeout,
        reconnect=board.reconnect,
        image=board.image,
        flash_command=split_command(board.flash.command) if board.flash else (),
        flash_directory=board.flash.folder if board.flash else None,
    )


def _bring_up_board(name: str, board: BoardConfig, stack: ExitStack, *, is_protected: bool) -> Address:
    kind = load_kind(board.kind)
    faults = Faults(**board.faults.model_dump()) if board.faults else None
    try:
        address = stack.enter_context(kind.bring_up(board, _build_address(board), faults))
        if is_protected:
            _require_no_user_data(name, board, address)
    except DeviceError as error:
        raise DeviceError(f"device '{name}': {error}") from None
    if board.is_real and isinstance(kind, StatefulKind):
        stack.callback(kind.erase_run_data, address)
    return address


def _require_no_user_data(name: str, board: BoardConfig, address: Address) -> None:
    kind = load_kind(board.kind)
    if isinstance(kind, StatefulKind) and (description := kind.find_user_data(address)):
        problem = f"device '{name}' holds {description}, and a run would erase them"
        raise UserError(f"{problem}; to allow that, give --set devices.{name}.erase=true")
