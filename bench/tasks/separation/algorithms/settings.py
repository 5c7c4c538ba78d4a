"""The settings of the built-in algorithms."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from bench.scenario.fields import Settings
from bench.tasks.separation.io_types import Mixture

StftSize = Annotated[int, Field(ge=64, le=16384, multiple_of=4)]
Iterations = Annotated[int, Field(ge=0, le=1000)]


class SpectralSettings(Settings):
    frame_seconds: ClassVar[float] = 0.064
    stft: StftSize | None = None

    def get_stft_size(self, mixture: Mixture) -> int:
        """Return `stft` if set, else `frame_seconds` in samples, halved while the scene is under eight frames."""
        size = self.frame_seconds * mixture.rate
        while 8 * size > mixture.audio.shape[1] and size > 128:
            size /= 2
        return self.stft or 4 * round(size / 4)


class CgmmSettings(SpectralSettings):
    iterations: Iterations = 3
    loading: float = Field(1e-3, ge=1e-5, le=10)


class DcgmmSettings(CgmmSettings):
    variance: Literal["shared", "per-node"] = "shared"


class SelfClusteringSettings(DcgmmSettings):
    association: Literal["3-step", "exhaustive"] = "3-step"
    doa_error: float | None = Field(None, ge=0, le=180)
    """If None, DOAs are estimated from the audio. Otherwise they are the true ones plus this RMS error in degrees."""


class BlindSettings(SpectralSettings):
    frame_seconds = 0.256
    iterations: int | None = Field(None, ge=1, le=1000)
    synchronise: bool = True

    def get_stft_size(self, mixture: Mixture) -> int:
        """Return `stft` if set, else a frame length in samples that is shorter for short clips.

        A frame should span the room's impulse response, yet the estimates need enough frames.
        """
        samples = mixture.audio.shape[1]
        size = min(self.frame_seconds * mixture.rate, 0.11 * (samples * mixture.rate) ** 0.5, samples / 4)
        return self.stft or max(64, 4 * round(size / 4))


class BaselineSettings(SpectralSettings):
    frame_seconds = 0.256
    iterations: Iterations = 50
    channels: list[Annotated[int, Field(ge=0)]] | None = Field(None, min_length=1)
    """Microphone indices, counted from 0 across all nodes."""


class AuxivaSettings(BaselineSettings):
    model: Literal["laplace", "gauss"] = "gauss"


class IlrmaSettings(BaselineSettings):
    components: int = Field(2, ge=1, le=128)


class FastmnmfSettings(BaselineSettings):
    frame_seconds = 0.128
    components: int = Field(8, ge=1, le=128)
