"""The scenario keys of the phantom."""

import zlib
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from bench.scenario.fields import Settings

Side = Annotated[int, Field(ge=16, le=2048)]

MAX_HOURS = 50
MAX_CLIPS = 50_000


class Phantom(Settings):
    """Synthetic tongue ultrasound with matching audio. Give either 'sentences' or 'syllables'."""

    sentences: int | None = Field(
        None, ge=1, le=10_000, description="The number of distinct sentences for each subject."
    )
    syllables: int | None = Field(None, ge=1, le=200, description="The number of distinct syllables, one in each clip.")
    takes: int = Field(3, ge=1, le=100, description="Clips of each syllable for each subject.")
    subjects: int = Field(1, ge=1, le=20, description="The number of talkers. Each has a different anatomy.")
    sessions: int = Field(1, ge=1, le=100, description="Sessions for each subject. Each has a different probe pose.")
    seconds: float = Field(6.2, ge=1, le=600, description="The mean length of a sentence, with its silences.")
    size: tuple[Side, Side] = Field((128, 160), description="Rows and columns of a frame.")
    frame_rate: float = Field(90, ge=10, le=250, description="Mean frames per second. The rate has jitter.")
    repeats: bool = Field(
        False,
        description="Imitate a screen recording: 60 frames a second, whatever 'frame_rate' says, about half repeats.",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Another seed gives other talkers and other words.")

    @model_validator(mode="after")
    def _validate_kind_and_size(self) -> Self:
        if (self.sentences is None) == (self.syllables is None):
            raise ValueError("give either 'sentences' or 'syllables'")
        clip_count = self.subjects * (self.sentences or (self.syllables or 0) * self.takes)
        if clip_count > MAX_CLIPS:
            raise ValueError(f"the corpus would have {clip_count:,} clips, and the limit is {MAX_CLIPS:,}")
        if self.sentences and (hours := clip_count * self.seconds / 3600) > MAX_HOURS:
            raise ValueError(
                f"the corpus would last {hours:,.0f} hours, and the limit is {MAX_HOURS}; "
                "'seconds' is the length of each sentence"
            )
        return self

    def create_rng(self, *keys: object) -> np.random.Generator:
        """Return a generator that depends on only the seed and `keys`, so that call order cannot change a result."""
        return np.random.default_rng([self.seed, *(zlib.crc32(str(key).encode()) for key in keys)])
