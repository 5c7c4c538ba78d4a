"""The mutation benchmark: every broken build fails its night, and no harmless change does."""

import functools

import pytest

from tests.mutation.suites import Suite

BROKEN_BUILDS = [
    ("24 scenes", "noise in some scenes"),
    ("24 scenes", "one talker lost in some scenes"),
    ("24 scenes", "quiet in some scenes"),
    ("24 scenes", "noise in some scenes", "seed=4"),
    ("24 scenes", "noise in some scenes", "subjects.exclude.take=7"),
    ("24 scenes", "noise in some scenes", "subjects.exclude.subject=john"),
    ("3 scenes", "gain of 0.1"),
    ("3 scenes", "gain of 32768"),
    ("3 scenes", "inverted"),
    ("3 scenes", "one talker inverted"),
    ("3 scenes", "200 ms late"),
    ("3 scenes", "10 ms late"),
    ("3 scenes", "peaks clipped"),
    ("3 scenes", "0.5 dB more residual"),
    ("3 scenes", "second half muted"),
    ("3 scenes", "0.5 dB more residual", "seed=4"),
    ("3 scenes", "3 dB more residual", "added recording"),
    ("1 scene", "no separation"),
    ("1 scene", "0.5 dB more residual"),
    ("1 scene", "gain of 0.1"),
    ("1 scene", "200 ms late"),
    ("3 talkers", "every fifth word wrong"),
    ("3 talkers", "every fifth word wrong", "added recording"),
    ("3 talkers", "clips reversed"),
    ("3 talkers", "accepts everything"),
    ("1 talker", "labels off by one"),
    ("1 talker", "labels off by one", "seed=2"),
    ("1 talker", "two words swapped"),
    ("1 talker", "one answer"),
    ("1 talker", "random answers"),
    ("1 talker", "rejects everything"),
    ("54 people", "inverted"),
    ("54 people", "constant"),
    ("54 people", "everyone a patient"),
    ("54 people", "constant", "subjects.vowels.people=55"),
    ("54 people", "coin flips", "subjects.vowels.people=53"),
    ("18 clips", "answers rotated"),
    ("18 clips", "one answer"),
    ("18 clips", "every other clip wrong"),
]
HARMLESS_CHANGES = [
    ("24 scenes", "dither"),
    ("3 scenes", "float16"),
    ("3 scenes", "talkers swapped"),
    ("3 scenes", "gain of 1 dB"),
    ("3 scenes", "none", "seed=4"),
    ("3 scenes", "none", "added recording"),
    ("1 scene", "dither", "seed=5"),
    ("3 talkers", "dither"),
    ("3 talkers", "none", "added recording"),
    ("1 talker", "float16"),
    ("1 talker", "none", "seed=2"),
    ("54 people", "dither"),
    ("54 people", "none", "seed=2"),
    ("54 people", "float16", "subjects.vowels.people=55"),
    ("18 clips", "float16"),
    ("18 clips", "none", "seed=2"),
]


@pytest.fixture(scope="module")
def get_suite(tmp_path_factory):
    return functools.cache(lambda name: Suite(tmp_path_factory.mktemp("suite"), name))


@pytest.mark.parametrize("case", BROKEN_BUILDS, ids=", ".join)
def test_broken_build_regresses(get_suite, case):
    outcome = get_suite(case[0]).run(*case[1:])
    assert (outcome.status, outcome.exit_code) == ("regressed", 1), outcome.comparison.rows


@pytest.mark.parametrize("case", HARMLESS_CHANGES, ids=", ".join)
def test_harmless_change_passes(get_suite, case):
    outcome = get_suite(case[0]).run(*case[1:])
    assert (outcome.status, outcome.exit_code) == ("passed", 0), outcome.comparison.changed


def test_coin_flip_screening_escapes_at_most_twice_in_twenty(get_suite):
    suite = get_suite("54 people")
    assert 0.75 <= suite.baseline.summary[0]["value"] <= 0.85
    statuses = [suite.run(f"coin flips {number}").status for number in range(20)]
    assert statuses.count("regressed") >= 18, statuses


@pytest.mark.parametrize(
    "case",
    [("24 scenes", "dither", "subjects.exclude.subject=john"), ("54 people", "dither", "subjects.vowels.people=53")],
)
def test_removed_subject_fails_no_night(get_suite, case):
    assert get_suite(case[0]).run(*case[1:]).exit_code == 0
