"""The keys of a `silent-speech` scenario, and the settings of its algorithms."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from bench.scenario.fields import Name, Settings
from bench.scenario.schema import AudioScenario, FoldsOrCount, Scenario, Subjects, Values
from bench.tasks.silent_speech.phantom.settings import Phantom

AUDIO_KEYS = AudioScenario.model_fields.keys() - Scenario.model_fields.keys()

Pixel = Annotated[int, Field(ge=0, le=100_000)]
Side = Annotated[int, Field(ge=48, le=256, multiple_of=16)]


class TongueSubjects(Subjects):
    phantom: Phantom | None = Field(None, description="Synthetic captures, rendered on demand.")


class Session(Settings):
    crop: tuple[Pixel, Pixel, Pixel, Pixel] | None = Field(None, description="Left, top, right and bottom.")
    mirror: bool | None = None
    flip: bool | None = Field(None, description="Flips the image vertically.")
    offset: float | None = Field(None, ge=-600, le=600, description="Seconds added to the frames' times.")
    frame_rate: float | None = Field(
        None, ge=1, le=2000, description="Frames per second, for captures without timestamps."
    )


class Captures(Session):
    size: tuple[Side, Side] = Field((128, 160), description="The rows and columns that every frame is resized to.")
    sessions: dict[Name, Session] = Field({}, description="Overrides for a subject, a session or 'subject/session'.")


class Labels(Settings):
    source: Literal["files", "label", "transcript", "prompt"] | None = Field(None, alias="from")
    tier: str | None = Field(None, description="The TextGrid tier to read. Default: the phone tier.")
    mlf: str | None = Field(None, description="A master label file, inside the corpus.")
    lexicon: str | None = Field(None, description="A file inside the corpus with a word and its phones on each line.")
    silence: Values = Field(
        ["sil", "sp", "pau", "spn", "beep", "<p:>", "#"], description="Labels that mean silence, and are not scored."
    )


class SilentSpeechScenario(Scenario):
    subjects: TongueSubjects
    captures: Captures = Captures()
    labels: Labels = Labels()
    folds: FoldsOrCount | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_unset_audio_keys(cls, data: Any) -> Any:
        """Drop null or empty audio keys, which a format-1 run or a file that extends an audio scenario has."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value or key not in AUDIO_KEYS}


class GmmHmmSettings(Settings):
    features: int = Field(30, ge=1, le=200)
    normalise: Literal["training", "clip"] = "training"
    states: int | None = Field(None, ge=1, le=30)
    gaussians: int = Field(32, ge=1, le=256)
    penalty: float | None = Field(None, ge=-1000, le=1000)
    bigram: bool = False


class BlockSettings(GmmHmmSettings):
    n: int = Field(10, ge=1, le=256)
