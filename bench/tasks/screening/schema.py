"""The keys of a `screening` scenario."""

from typing import Annotated, Literal

from pydantic import Field

from bench.scenario.fields import Name, Settings, accept_single_item
from bench.scenario.schema import AudioScenario, Folds, FoldsOrCount, Subjects, Values

Vowel = Literal["a", "i", "o", "u"]


class VoiceParameters(Settings):
    """The median voice parameters of one group. All four are fractions."""

    jitter: float = Field(0.004, ge=0, le=0.05)
    shimmer: float = Field(0.03, ge=0, le=0.3)
    tremor: float = Field(0.005, ge=0, le=0.1)
    breathiness: float = Field(0.01, ge=0, le=0.5)


class SyntheticVowels(Settings):
    people: int = Field(40, ge=4, le=2000, description="The number of people. Half of them are patients.")
    vowels: Annotated[tuple[Vowel, ...], accept_single_item(Vowel)] = Field(("a",), min_length=1, max_length=12)
    seconds: float = Field(3, ge=0.5, le=30)
    rate: int = Field(16000, ge=8000, le=48000)
    controls: VoiceParameters = VoiceParameters()
    patients: VoiceParameters = VoiceParameters(jitter=0.007, shimmer=0.045, tremor=0.012, breathiness=0.02)
    spread: float = Field(
        0.4, ge=0, le=1, description="The standard deviation, between people, of each parameter's logarithm."
    )
    seed: int = Field(0, ge=0)


class VoiceSubjects(Subjects):
    vowels: SyntheticVowels | None = Field(None, description="Synthetic vowels, generated on demand.")


class AuditSettings(Settings):
    fields: Values = Field(
        [], description="Fields or table columns that should not predict the label, such as the site."
    )
    shuffles: int = Field(
        0, ge=0, le=10_000, description="The number of label permutations among people, for a permutation test."
    )
    segment_split: bool = Field(
        False, description="Also split by segment, as the paper does, which leaks speaker identity."
    )
    segment_seconds: float = Field(0.5, ge=0.25, le=10, description="The segment duration for 'segment_split'.")


class ScreeningScenario(AudioScenario):
    subjects: VoiceSubjects
    test_subjects: VoiceSubjects | None = Field(None, description="A second corpus to test on, instead of folds.")
    strangers: bool = Field(False, description="The two corpora share no person, even where they share a name.")
    positive: Name | None = Field(None, description="The patients' label.")
    folds: FoldsOrCount = Folds()
    audit: AuditSettings = AuditSettings()


class CovariateSettings(Settings):
    fact: Name
