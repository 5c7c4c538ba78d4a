"""The `speechrig devices` group, and its subcommands for serial ports."""

import contextlib
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.capture import capture_corpus
from bench.cli.cards import calibrate_card, list_cards
from bench.cli.measure import measure_room
from bench.cli.options import FormatOption
from lab.errors import UserError

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="List, probe and serve boards; calibrate, measure and record."
)
app.command(name="cards")(list_cards)
app.command(name="calibrate")(calibrate_card)
app.command(name="measure")(measure_room)
app.command(name="capture")(capture_corpus)

BaudOption = Annotated[int, typer.Option(min=1200)]


@app.command(name="list")
def list_ports(output_format: FormatOption = "table") -> None:
    """List the serial ports, each with the USB identity that a scenario can name it by."""
    from serial.tools.list_ports import comports

    from bench.cli.output import print_rows
    from devices.link.ports import format_usb_identity

    rows = [
        [port.device, format_usb_identity(port) if port.vid else None, port.description] for port in sorted(comports())
    ]
    print_rows(["port", "usb", "description"], rows, output_format)


@app.command(name="probe")
def probe_board(
    port: Annotated[str, typer.Argument(help="A path, a pyserial URL, a USB identity, 'virtual' or 'qemu'.")],
    baud: BaudOption = 921600,
    dtr: Annotated[bool, typer.Option("--dtr", help="Raise DTR.")] = False,
    image: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Firmware for 'qemu'.")] = None,
    erase: Annotated[bool, typer.Option("--erase", help="Continue even if the board holds trained words.")] = False,
) -> None:
    """Run the voice remote's conformance checks on a board. Exits with 1 if one fails."""
    from bench.cli.output import replace_control_characters
    from devices.kinds.registry import load_kind
    from devices.kinds.voice_remote.conformance import run_checks
    from devices.kinds.voice_remote.trained_words import count_words
    from devices.link.connection import Address, open_link
    from devices.link.transcript import Transcript
    from devices.voice_remote.messages import KIND

    failed = False
    bring_up = load_kind(KIND).bring_up(None, Address(port, baud, dtr, image=image))
    with bring_up as address, open_link(address, Transcript()) as link:
        typer.echo(
            replace_control_characters(
                f"{link.identity.kind} {link.identity.serial}, firmware {link.identity.firmware}"
            )
        )
        if (word_count := count_words(link)) and not erase:
            raise UserError(
                f"the checks would erase the words that the board holds ({word_count}); give --erase to continue"
            )
        for label, problem in run_checks(link):
            typer.echo(f"FAILED  {label}: {problem}" if problem else f"passed  {label}")
            failed |= bool(problem)
        typer.echo(f"Link errors: {link.error_count}")
    raise typer.Exit(int(failed))


@app.command(name="serve")
def serve_virtual_remote(
    baud: BaudOption = 921600,
    paced: Annotated[bool, typer.Option("--paced", help="Limit the throughput to the baud rate.")] = False,
) -> None:
    """Serve a virtual voice remote, and print its port, until Ctrl-C."""
    from devices.backends import virtual_wire
    from devices.kinds.voice_remote import virtual_board

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        virtual_wire.serve_board(virtual_board.boot_remote, virtual_wire.Faults(paced=paced), baud) as port,
        contextlib.suppress(KeyboardInterrupt),
    ):
        typer.echo(port)
        while not threading.Event().wait(1):
            pass
