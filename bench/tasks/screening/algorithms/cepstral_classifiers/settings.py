"""The names and settings of the paper's methods. Imports no numerical library."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bench.scenario.fields import Settings

FEATURES = ("mfcc", "hmfcc", "mfcwc", "hmfcwc")
CLASSIFIERS = ("svm", "dnn", "dfcnn", "wdfcnn")

EndpointMethod = Literal["dynamic", "literal", "classic", "none"]
FilterCount = Annotated[int, Field(ge=1, le=256)]
UnitCount = Annotated[int, Field(ge=1, le=1024)]


class FeatureSettings(Settings):
    """Settings of the feature extraction, from a recording to segments of cepstra."""

    endpoints: EndpointMethod = "dynamic"
    segment: float = Field(2, ge=0.1, le=30, description="The segment duration in seconds.")
    cepstra: int = Field(12, ge=1, le=63, description="The number of cepstral coefficients, starting at c1.")
    bands: int = Field(24, ge=2, le=64, description="The number of filters in the filter bank.")

    @model_validator(mode="after")
    def _validate_band_count(self) -> Self:
        if self.cepstra >= self.bands:
            raise ValueError(f"{self.cepstra} cepstra need at least {self.cepstra + 1} bands, got {self.bands}")
        return self


class SvmSettings(FeatureSettings):
    cost: float = Field(1, ge=1e-3, le=1e4, description="The penalty C, for all of one person's segments.")
    gamma: float = Field(1, ge=1e-3, le=1e3, description="The Gaussian kernel's gamma times the feature count.")


class NetworkSettings(FeatureSettings):
    epochs: int = Field(20, ge=1, le=1000)
    batch: int = Field(16, ge=4, le=512, multiple_of=2, description="Segments per batch, half from each class.")
    learning_rate: float = Field(1e-3, ge=1e-6, le=0.1)


class DnnSettings(NetworkSettings):
    units: tuple[UnitCount, ...] = Field((128, 64, 32), min_length=1, max_length=8)


class DfcnnSettings(NetworkSettings):
    filters: tuple[FilterCount, ...] = Field(
        (8, 16, 32), min_length=1, max_length=6, description="The number of filters in each convolutional block."
    )


class WdfcnnSettings(NetworkSettings):
    filters: tuple[FilterCount, ...] = Field(
        (8, 16, 32, 32), min_length=1, max_length=6, description="The number of filters in each convolutional block."
    )
    dropout: float = Field(0.1, ge=0, le=0.9)
    weighting: UnitCount = Field(32, description="The width of the weighting layer.")
    constraint: float = Field(
        0.02, ge=0, le=10, description="The loss weight of the weighting layer's within-class variance."
    )
    alpha: float = Field(0.25, ge=0.01, le=0.99, description="The focal loss's weight on the controls.")
    gamma: float = Field(2, ge=0, le=5, description="The focal loss's exponent.")


SETTINGS: dict[str, type[FeatureSettings]] = {
    "svm": SvmSettings,
    "dnn": DnnSettings,
    "dfcnn": DfcnnSettings,
    "wdfcnn": WdfcnnSettings,
}
