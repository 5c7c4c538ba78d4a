"""One suite for the virtual board and for the firmware."""

import shutil

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from devices.backends import emulator
from devices.kinds.registry import load_kind
from devices.kinds.voice_remote.conformance import CHECKS, BoardModelPair, run_checks, synthesise_word
from devices.link.connection import Address, open_link
from devices.link.transcript import Transcript
from devices.voice_remote.messages import KIND, Mode, Verdict
from tests.strategies import draw_coloured_noise
from tests.workspace import needs_qemu


@pytest.fixture(scope="module", params=["virtual", pytest.param("qemu", marks=needs_qemu)])
def link(request):
    with (
        load_kind(KIND).bring_up(None, Address(request.param, timeout=30)) as address,
        open_link(address, Transcript()) as link,
    ):
        yield link


@pytest.mark.parametrize("check", CHECKS.values())
def test_board_passes_conformance_check(link, check):
    pair = BoardModelPair(link)
    check(pair)
    assert pair.board.get_state() == pair.model.report


def test_board_matches_model_and_invariants_for_any_action_sequence(link):
    class RemoteStateMachine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.pair = BoardModelPair(link)
            self.report = self.pair.board.get_state()
            self.codes = []
            self.idle_ms = 0

        def apply_step(self, action, argument):
            before = self.report
            self.report = getattr(self.pair, action)(argument)
            sent = (
                action == "send_utterance" and before.mode == Mode.LISTENING and self.report.verdict == Verdict.ACCEPTED
            )
            assert self.report.send_count == before.send_count + sent
            if sent:
                assert self.report.code == self.codes[self.report.nearest]
            if action != "press_key" and before.mode == Mode.ASLEEP:
                assert self.report.mode == Mode.ASLEEP
            return before

        @rule(key=st.sampled_from("AABBC"))
        def press_key(self, key):
            if self.apply_step("press_key", key).mode != Mode.ASLEEP and key == "C":
                self.codes = []
            self.idle_ms = 0

        @rule(
            seed=st.integers(0, 3),
            samples=st.sampled_from([0, 255, 700, 1000, 1000]),
            peak=st.sampled_from([60, 900, 9000, 200_000]),
        )
        def send_utterance(self, seed, samples, peak):
            signal = np.clip(peak * draw_coloured_noise(np.random.default_rng(seed), 1000)[:samples], -32768, 32767)
            self.apply_step("send_utterance", signal.astype(np.int16))
            if self.report.verdict == Verdict.ACCEPTED:
                self.idle_ms = 0

        @rule(code=st.integers(0, 2**32 - 1))
        def receive_infrared(self, code):
            if self.apply_step("receive_infrared", code).mode == Mode.LEARNING:
                self.codes.append(code)
                self.idle_ms = 0

        @rule(seed=st.integers(0, 3), code=st.integers(0, 2**32 - 1))
        def train_word(self, seed, code):
            self.press_key("A")
            for peak in (9000, 900):
                self.send_utterance(seed, 1000, peak)
            self.receive_infrared(code)

        @rule(milliseconds=st.sampled_from([1, 29_999, 30_000, 60_000]))
        def advance_clock(self, milliseconds):
            self.apply_step("advance_clock", milliseconds)
            self.idle_ms += milliseconds

        @invariant()
        def check_sleep_timer_and_word_count(self):
            assert (self.report.mode == Mode.ASLEEP) == (self.idle_ms >= 60_000)
            assert self.report.word_count == len(self.codes)

    run_state_machine_as_test(RemoteStateMachine, settings=settings(max_examples=12, stateful_step_count=20))


@needs_qemu
def test_checks_detect_firmware_with_one_changed_constant(tmp_path, monkeypatch):
    source = shutil.copytree(emulator.SOURCE, tmp_path / "source")
    text = (source / "recogniser.c").read_text()
    (source / "recogniser.c").write_text(text.replace("EMPHASIS = 31130", "EMPHASIS = 31131"))
    monkeypatch.setattr(emulator, "SOURCE", source)
    image = emulator.build_firmware(tmp_path)
    with (
        load_kind(KIND).bring_up(None, Address("qemu", timeout=30, image=image)) as address,
        open_link(address, Transcript()) as link,
    ):
        _, problem = next(run_checks(link))
    assert "distance is" in problem


def test_synthesised_words_differ_by_word_and_by_take():
    assert not np.array_equal(synthesise_word(0, 0), synthesise_word(0, 1))
    assert np.corrcoef(synthesise_word(0, 0), synthesise_word(0, 1))[0, 1] > 0.9
    assert abs(np.corrcoef(synthesise_word(0, 0), synthesise_word(1, 0))[0, 1]) < 0.3
