"""The driver of a voice remote, real, emulated or virtual."""

import time

from devices.errors import DeviceError
from devices.link.host import Link
from devices.voice_remote.arithmetic import NumericArray
from devices.voice_remote.messages import Command, Report


class VoiceRemoteDriver:
    """Controls the board's clock, so that it sleeps only after `advance_clock` and not because a link is slow."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.latency = 0.0
        """Seconds from the end of the last utterance to its report."""
        self.advance_clock(0)

    def _request_report(self, command: Command, payload: bytes = b"") -> Report:
        detail = payload.decode() if command == Command.KEY else payload.hex()
        self.link.transcript.add_note(f"{command.name} {detail}".strip())
        try:
            report = Report.from_bytes(self.link.send_request(command, payload))
        except ValueError as error:
            raise DeviceError(f"the board's reply to {command.name} is malformed: {error}") from None
        if command != Command.BEGIN:
            self.link.transcript.add_note(f"LCD: {' | '.join(report.lcd)}")
        return report

    def get_state(self) -> Report:
        return self._request_report(Command.STATE)

    def press_key(self, key: str) -> Report:
        return self._request_report(Command.KEY, key.encode())

    def receive_infrared(self, code: int) -> Report:
        return self._request_report(Command.INFRARED, code.to_bytes(4, "little"))

    def advance_clock(self, milliseconds: int) -> Report:
        return self._request_report(Command.CLOCK, milliseconds.to_bytes(4, "little"))

    def erase_words(self) -> Report:
        self.press_key("B")  # from sleep, C would only wake it
        return self.press_key("C")

    def send_utterance(self, samples: NumericArray) -> Report:
        """Inject one utterance of 16-bit samples at 8 kHz, and return the board's report on it."""
        audio = samples.astype("<i2").tobytes()
        chunk_bytes = self.link.max_payload_bytes // 2 * 2
        self._request_report(Command.BEGIN)
        chunks = [audio[start : start + chunk_bytes] for start in range(0, len(audio), chunk_bytes)]
        self.link.send_requests(Command.AUDIO, chunks)
        start_time = time.perf_counter()
        report = self._request_report(Command.END)
        self.latency = time.perf_counter() - start_time
        if report.sample_count != len(samples):
            raise DeviceError(f"the board counted {report.sample_count} samples of the {len(samples)} sent")
        return report
