"""The algorithms that drive a voice remote over its link: `device` trains and tests it, and `script` runs steps."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from bench.interfaces.algorithm import LinkedInput
from bench.tasks.commands.algorithms import lpc_vq
from bench.tasks.commands.io_types import Decisions, ScriptResult, Session
from bench.tasks.commands.schema import BoardSettings, Expected, ScriptSettings, Step
from devices.errors import DeviceError
from devices.kinds.voice_remote.driver import VoiceRemoteDriver
from devices.link.host import Link
from devices.voice_remote.fixed_point import FIXED_POINT
from devices.voice_remote.messages import NO_WORD, Mode, Report, Verdict
from devices.voice_remote.recogniser import CODEBOOK_SIZE, Match
from lab.errors import UserError, format_suggestion


@contextmanager
def _open_remote(link: Link) -> Iterator[VoiceRemoteDriver]:
    """Yield the remote, and erase the trial's words afterwards so that the next run does not treat them as a user's."""
    remote = VoiceRemoteDriver(link)
    try:
        yield remote
    except DeviceError:  # another request would only time out; the runner tries again when the run ends
        raise
    except Exception:
        _erase_words(remote)
        raise
    _erase_words(remote)


def _erase_words(remote: VoiceRemoteDriver) -> None:
    with suppress(DeviceError):  # the trial's result is complete
        remote.erase_words()


def run_device(linked: LinkedInput[Session], settings: BoardSettings) -> Decisions:
    """Train the remote with the enrolment takes, and return its decision for each test."""
    with _open_remote(linked.link) as remote:
        return _train_and_test(linked.task_input, settings, remote)


def run_script(linked: LinkedInput[Session], settings: ScriptSettings) -> ScriptResult:
    """Execute `settings.steps` on the remote, and return the outcome of each `expect`."""
    with _open_remote(linked.link) as remote:
        return _run_steps(linked.task_input, settings, remote)


def _train_and_test(session: Session, settings: BoardSettings, remote: VoiceRemoteDriver) -> Decisions:
    remote.erase_words()
    remote.press_key("A")
    for code, (word, takes) in enumerate(session.enrolment.items(), 1):
        for take in takes:
            if (report := remote.send_utterance(lpc_vq.convert_to_pcm(take, session.rate))).verdict != Verdict.ACCEPTED:
                raise UserError(f"the board rejected an enrolment take of '{word}': {', '.join(report.lcd)}")
        remote.receive_infrared(code)
    remote.press_key("B")

    matches = []
    latencies_ms = []
    for clip in session.tests:
        report = remote.send_utterance(lpc_vq.convert_to_pcm(clip, session.rate))
        if report.nearest != NO_WORD and report.nearest >= len(session.enrolment):
            raise UserError(
                f"the board returned word index {report.nearest}, expected less than {len(session.enrolment)}"
            )
        word_index = None if report.nearest == NO_WORD else report.nearest
        matches.append(
            Match(report.verdict, word_index=word_index, distance=report.distance, threshold=report.threshold)
        )
        latencies_ms.append(1000 * remote.latency)
    measured = {"latency": latencies_ms, "link_errors": [float(remote.link.error_count)]}
    if settings.model:
        expected = lpc_vq.match_tests(session, FIXED_POINT, CODEBOOK_SIZE)
        measured["model_agreement"] = [
            float(model_match == board_match) for model_match, board_match in zip(expected, matches, strict=True)
        ]
    return replace(lpc_vq.build_decisions(session, matches, FIXED_POINT.unit_distance), measured=measured)


def _run_steps(session: Session, settings: ScriptSettings, remote: VoiceRemoteDriver) -> ScriptResult:
    before = remote.erase_words()
    failures = []
    for number, step in enumerate(settings.steps, 1):
        after = _execute_step(step, remote, session)
        if step.expect:
            failure = _describe_mismatch(step.expect, before, after)
            failures.append(failure and f"step {number}: {failure}")
        before = after
    return ScriptResult(failures)


def _execute_step(step: Step, remote: VoiceRemoteDriver, session: Session) -> Report:
    if step.press:
        return remote.press_key(step.press)
    if step.infrared is not None:
        return remote.receive_infrared(step.infrared)
    if step.say is None:
        return remote.advance_clock(round(1000 * (step.wait or 0)))
    if step.say not in session.enrolment:
        raise UserError(f"say: '{step.say}' is not an enrolled word; {format_suggestion(step.say, session.enrolment)}")
    clip = session.enrolment[step.say][step.take - 1] * 10 ** (step.gain / 20)
    if step.seconds:  # crop around the peak sample
        half_width = round(step.seconds * session.rate / 2)
        peak_index = int(abs(clip).argmax())
        clip = clip[max(0, peak_index - half_width) : peak_index + half_width]
    return remote.send_utterance(lpc_vq.convert_to_pcm(clip, session.rate))


def _describe_mismatch(expected: Expected, before: Report, after: Report) -> str | None:
    """Return a description of the first mismatch between `expected` and the remote's state after a step, or None."""
    if expected.lcd is not None and expected.lcd.lower() not in " ".join(after.lcd).lower():
        return f"the LCD should show '{expected.lcd}', and shows '{' / '.join(after.lcd)}'"
    actual = {
        "sent": after.code if after.send_count != before.send_count else "nothing",
        "asleep": after.mode == Mode.ASLEEP,
        "words": after.word_count,
    }
    for name, value in actual.items():
        if getattr(expected, name) not in (None, value):
            return f"'{name}' should be {getattr(expected, name)}, and is {value}"
    return None
