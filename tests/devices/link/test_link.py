import contextlib
import fcntl
import os
import struct
import tempfile
import termios
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from devices.backends.virtual_wire import BOOT_LOG, Faults, serve_board
from devices.errors import DeviceError, DeviceGone, HandshakeTimeout
from devices.link import ports
from devices.link.connection import Address, open_link
from devices.link.frames import HELLO, MAX_PAYLOAD_BYTES, Decoder, Frame
from devices.link.host import Identity
from devices.link.responder import Responder
from devices.link.transcript import Transcript
from tests.workspace import ROOT

byte = st.integers(0, 255)
frames = st.builds(Frame, byte, byte, byte, st.binary(max_size=MAX_PAYLOAD_BYTES))


@given(st.lists(st.tuples(st.binary(max_size=600), frames), max_size=5), st.integers(1, 300))
def test_decoder_resynchronises_after_arbitrary_bytes(pairs, chunk_bytes):
    wire = b"".join(noise + frame.encode() for noise, frame in pairs)
    decoder = Decoder()
    decoded = [frame for n in range(0, len(wire), chunk_bytes) for frame in decoder.decode(wire[n : n + chunk_bytes])]
    assert decoded == [frame for _, frame in pairs]


@given(frames, st.integers(0, 10**6), st.integers(1, 255), st.booleans())
def test_decoder_rejects_corrupted_frame(frame, position, flip, drop):
    wire = bytearray(frame.encode())
    index = 1 + position % (len(wire) - 2)
    wire[index : index + 1] = b"" if drop else bytes([wire[index] ^ flip])
    decoder = Decoder()
    assert decoder.decode(bytes(wire)) == []
    assert decoder.corrupted_count


def test_documented_frame_matches_encoder():
    assert Frame(0x11, 7, 0, b"B").encode().hex(" ") in (ROOT / "docs" / "protocol.md").read_text()


@contextlib.contextmanager
def serve_logging_board(faults, pty=True, **settings):
    """Yield the address of a board, and the list of the payloads that it has executed."""
    executed = []

    def execute_command(command, payload):
        if command != HELLO:
            executed.append(payload)
        return payload[:4]

    with serve_board(lambda: Responder(Identity("recorder", "1", "a"), execute_command), faults, 921600, pty) as port:
        yield Address(port, **settings), executed


@pytest.mark.parametrize("pty", [True, False], ids=["pty", "socket"])
@pytest.mark.parametrize(
    "faults", [Faults(corrupt=3e-3), Faults(drop=3e-3), Faults(late=3e-4, late_by=0.2)], ids=["corrupt", "drop", "late"]
)
def test_commands_execute_once_and_in_order_under_faults(faults, pty):
    payloads = [n.to_bytes(2) * 20 for n in range(330)]
    with serve_logging_board(faults, pty) as (address, executed), open_link(address, Transcript()) as link:
        assert link.send_requests(2, payloads[:300]) == payloads[299][:4]
        assert [link.send_request(2, payload) for payload in payloads[300:]] == [p[:4] for p in payloads[300:]]
        assert link.error_count > 0
    assert executed == payloads


def test_late_reply_does_not_repeat_command():
    with (
        serve_logging_board(Faults(late=1, late_by=0.1)) as (address, executed),
        open_link(address, Transcript()) as link,
    ):
        assert link.send_request(2, b"once") == b"once"
    assert executed == [b"once"]


def test_boot_log_is_skipped_and_transcribed():
    transcript = Transcript()
    with serve_logging_board(Faults(boot_noise=True)) as (address, _), open_link(address, transcript) as link:
        assert (link.identity.kind, link.error_count) == ("recorder", 0)
    lines = [line.split() for line in transcript.format_text().splitlines()]
    assert "".join(line[2] for line in lines if line[1] == "<").startswith(BOOT_LOG.hex())
    assert [float(line[0]) for line in lines] == sorted(float(line[0]) for line in lines)


@pytest.mark.parametrize("pty", [True, False], ids=["pty", "socket"])
@pytest.mark.parametrize(
    ("faults", "message"),
    [(Faults(reset_after=900), "has reset"), (Faults(unplug_after=900, unplugged_for=0.5), "disconnected")],
)
def test_reset_or_disconnection_raises_and_link_reopens(faults, message, pty):
    with serve_logging_board(faults, pty, reconnect=30) as (address, _):
        with pytest.raises(DeviceError, match=message), open_link(address, Transcript()) as link:
            link.send_requests(2, [b"x" * 100] * 30)
        with open_link(replace(address, identity=link.identity), Transcript()) as link:
            assert link.send_request(2, b"back") == b"back"
        other_board = replace(address, identity=Identity("recorder", "1", "b"))
        with pytest.raises(DeviceGone, match="another board"), open_link(other_board, Transcript()):
            pass


def test_silent_port_times_out_and_is_closed():
    master, slave = os.openpty()
    start_time = time.monotonic()
    with (
        pytest.raises(HandshakeTimeout),
        open_link(Address(os.ttyname(slave), timeout=0.3), Transcript()),
    ):
        pass
    assert time.monotonic() - start_time >= 0.3
    with serial.Serial(os.ttyname(slave), exclusive=True), pytest.raises(DeviceError, match="busy: another program"):
        ports.open_port(os.ttyname(slave), 9600, False)
    os.close(master)
    os.close(slave)


def test_port_lock_covers_symlinks(tmp_path):
    (tmp_path / "alias").symlink_to(tmp_path / "tty")
    with ports.lock_port(str(tmp_path / "tty")), pytest.raises(DeviceError, match="another speechrig"):
        ports.lock_port(str(tmp_path / "alias")).__enter__()


def test_lock_file_is_shared_between_users(tmp_path, monkeypatch):
    before = set(Path("/tmp").glob("speechrig-test-*"))
    mask = os.umask(0o077)
    try:
        with ports.lock_resource("test", str(tmp_path), "it"):
            monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
            with pytest.raises(DeviceError, match="it is busy"), ports.lock_resource("test", str(tmp_path), "it"):
                pass
    finally:
        os.umask(mask)
    (lock,) = set(Path("/tmp").glob("speechrig-test-*")) - before
    if os.geteuid() == 0:
        os.chown(lock, 60001, 60001)
    with ports.lock_resource("test", str(tmp_path), "it"):
        assert lock.stat().st_mode & 0o444 == 0o444
    lock.unlink()


@pytest.mark.parametrize("dtr", [False, True])
def test_open_port_never_raises_rts_alone_which_resets_an_esp32(monkeypatch, dtr):
    states = [termios.TIOCM_DTR | termios.TIOCM_RTS]
    ioctl = fcntl.ioctl

    def fake_ioctl(descriptor, request, *rest):
        """Fake the fake_ioctl lines, which a pty lacks. The system raises both on opening."""
        if request not in (termios.TIOCMBIS, termios.TIOCMBIC):
            return ioctl(descriptor, request, *rest)
        (line,) = struct.unpack("I", rest[0])
        return states.append(states[-1] | line if request == termios.TIOCMBIS else states[-1] & ~line)

    monkeypatch.setattr(fcntl, "ioctl", fake_ioctl)
    with serve_logging_board(Faults()) as (address, _):
        ports.open_port(address.port, 9600, dtr).close()
    assert termios.TIOCM_RTS not in states
    assert states[-1] == (termios.TIOCM_DTR if dtr else 0)


def test_usb_identity_must_match_exactly_one_port():
    available_ports = [
        SimpleNamespace(device=f"/dev/ttyUSB{n}", vid=0x10C4, pid=0xEA60, serial_number="000A", location=f"1-{n}")
        for n in range(2)
    ]
    assert ports.resolve_port("usb:10c4:EA60:000a@1-1", available_ports) == "/dev/ttyUSB1"
    assert ports.resolve_port("usb:10c4:ea60", available_ports[:1]) == "/dev/ttyUSB0"
    with pytest.raises(DeviceError, match="use one of usb:10c4:ea60:000A@1-0, usb:10c4:ea60:000A@1-1"):
        ports.resolve_port("usb:10c4:ea60:000A", available_ports)
    with pytest.raises(DeviceError, match="no port matches"):
        ports.resolve_port("usb:10c4:ea60:0002", available_ports)
