"""Counting and erasing the words that a voice remote holds, outside a trial."""

from contextlib import suppress
from dataclasses import replace

from devices.errors import DeviceError
from devices.kinds.voice_remote.driver import VoiceRemoteDriver
from devices.link.connection import Address, open_link
from devices.link.host import Link
from devices.link.ports import lock_port
from devices.link.transcript import Transcript
from devices.voice_remote.messages import KIND, Command, Report

PRE_FLASH_TIMEOUT_S = 2


def count_words(link: Link) -> int:
    """Return the number of trained words. Unlike the driver, this leaves the board's clock running."""
    try:
        return Report.from_bytes(link.send_request(Command.STATE)).word_count
    except ValueError as error:
        raise DeviceError(f"the board's reply to STATE is malformed: {error}") from None


def count_words_before_flashing(address: Address) -> int:
    """Return 0 for a board that does not answer as a voice remote, since it may have no firmware yet."""
    address = replace(address, reconnect=0, timeout=min(address.timeout, PRE_FLASH_TIMEOUT_S))
    with suppress(DeviceError), lock_port(address.port), open_link(address, Transcript()) as link:
        if link.identity.kind == KIND:
            return count_words(link)
    return 0


def erase_remaining_words(address: Address) -> None:
    """Erase the words of an interrupted trial, if the board that `address.identity` names still answers."""
    assert address.identity
    # The firmware version may have changed during a sweep over images.
    with suppress(DeviceError), open_link(replace(address, identity=None, reconnect=0), Transcript()) as link:
        is_same_board = (link.identity.kind, link.identity.serial) == (KIND, address.identity.serial)
        if is_same_board and count_words(link):
            VoiceRemoteDriver(link).erase_words()
