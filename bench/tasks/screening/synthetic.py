"""A corpus of synthetic vowels, with a known difference between its two groups."""

from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.scenario.seeds import Seeds
from bench.tasks.screening.schema import SyntheticVowels
from bench.tasks.screening.vowels import synthesise

PATIENT, CONTROL = "patient", "control"
MAX_PERTURBATIONS = {"jitter": 0.1, "shimmer": 0.5, "tremor": 0.15, "breathiness": 0.9}


@dataclass(frozen=True)
class VowelSpec:
    """The parameters from which one synthetic recording is generated."""

    settings: SyntheticVowels
    person: int
    take: int

    @property
    def fields(self) -> dict[str, str]:
        """The recording's fields. Age and sex are independent of the label."""
        age = Seeds(self.settings.seed, "age").create_rng(self.person).integers(50, 80)
        return {
            "subject": f"voice{self.settings.seed}-{self.person + 1}",
            "label": PATIENT if self.person % 2 else CONTROL,
            "take": str(self.take + 1),
            "vowel": self.settings.vowels[self.take],
            "age": str(age),
            "sex": "F" if self.person % 4 < 2 else "M",
        }

    def synthesise_samples(self) -> FloatArray:
        """Return the recording [samples] at `settings.rate`."""
        settings, fields = self.settings, self.fields
        seeds = Seeds(settings.seed, fields["subject"])
        voice_rng = seeds.create_rng("voice")
        is_female = fields["sex"] == "F"
        group = settings.patients if fields["label"] == PATIENT else settings.controls
        perturbations = {
            name: min(value * voice_rng.lognormal(0, settings.spread), MAX_PERTURBATIONS[name]) for name, value in group
        }
        f0 = (200 if is_female else 120) * voice_rng.lognormal(0, 0.12)
        tract = (1.12 if is_female else 1) * voice_rng.lognormal(0, 0.04)
        rng = seeds.create_rng("take", self.take)
        voice = synthesise(
            rng, settings.rate, seconds=settings.seconds, f0=f0, **perturbations, vowel=fields["vowel"], tract=tract
        )
        return voice * np.float32(rng.uniform(0.3, 1))


def list_vowel_specs(settings: SyntheticVowels) -> list[VowelSpec]:
    return [
        VowelSpec(settings, person, take) for person in range(settings.people) for take in range(len(settings.vowels))
    ]
