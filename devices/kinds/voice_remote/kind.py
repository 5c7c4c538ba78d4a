"""The registry's entry for `voice-remote`."""

from typing import Any

from devices.kinds.base import DeviceKind
from devices.kinds.voice_remote.trained_words import count_words, count_words_before_flashing, erase_remaining_words
from devices.kinds.voice_remote.virtual_board import boot_remote
from devices.link.connection import Address, open_link
from devices.link.responder import Responder
from devices.link.transcript import Transcript
from devices.voice_remote.messages import KIND


class VoiceRemoteKind(DeviceKind):
    """Implements StatefulKind, for the words that a user has trained."""

    name = KIND

    def boot_virtual_board(self, config: Any) -> Responder:
        return boot_remote()

    def find_user_data(self, address: Address) -> str | None:
        if address.identity:
            with open_link(address, Transcript()) as link:
                word_count = count_words(link)
        else:
            word_count = count_words_before_flashing(address)
        return f"trained words ({word_count})" if word_count else None

    def erase_run_data(self, address: Address) -> None:
        erase_remaining_words(address)
