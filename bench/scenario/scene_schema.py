"""The schema of the physical scene: the room, the microphone nodes, the talkers and the noise."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from bench.scenario.device_schema import InputRouting, OutputRouting
from bench.scenario.errors import InvalidKey
from bench.scenario.fields import Coordinate, Decibels, FilePath, Length, Name, Position, Settings, accept_single_item

MAX_SCENE_SECONDS = 600

Absorption = Annotated[float, Field(ge=0.01, le=1)]


def _get_material_tag(value: Any) -> str:
    if isinstance(value, list):
        return "<bands>"
    return "<name>" if isinstance(value, str) and value[:1].isalpha() else "<flat>"


Material = Annotated[
    Annotated[str, Tag("<name>")]
    | Annotated[Absorption, Tag("<flat>")]
    | Annotated[list[Absorption], Field(min_length=6, max_length=7), Tag("<bands>")],
    Discriminator(_get_material_tag),
    Field(description="A pyroomacoustics material, an absorption, or one absorption per octave from 125 Hz."),
]


class Materials(Settings):
    walls: Material
    floor: Material
    ceiling: Material
    west: Material | None = Field(None, description="The wall at x = 0 of a shoebox, instead of `walls`.")
    east: Material | None = None
    south: Material | None = Field(None, description="The wall at y = 0 of a shoebox, instead of `walls`.")
    north: Material | None = None


def _expand_to_all_surfaces(value: Any) -> Any:
    is_per_surface = isinstance(value, dict | Materials)
    return value if is_per_surface else dict.fromkeys(("walls", "floor", "ceiling"), value)


class Measurement(Settings):
    path: FilePath = Field(description="A WAV file with one channel per microphone, a directory of them, or SOFA.")
    at: Position | None = Field(None, description="The source position of a WAV file.")


MeasurementOrPath = Annotated[
    Measurement,
    BeforeValidator(
        lambda value: {"path": value} if isinstance(value, str) else value, json_schema_input_type=Measurement | str
    ),
]


class Room(Settings):
    size: tuple[Length, Length, Length] | None = Field(None, description="A shoebox's size in metres, from the origin.")
    polygon: list[tuple[Coordinate, Coordinate]] | None = Field(
        None, min_length=3, max_length=24, description="The corners of the floor, in order."
    )
    height: Length | None = Field(None, description="The height of a polygon room, in metres.")
    rt60: float | None = Field(None, ge=0, description="The decay time (T30) in seconds; 0 for no reflections.")
    materials: (
        Annotated[Materials, BeforeValidator(_expand_to_all_surfaces, json_schema_input_type=Materials | Material)]
        | None
    ) = None
    responses: Annotated[list[MeasurementOrPath], Field(min_length=1), accept_single_item(MeasurementOrPath)] | None = (
        Field(None, description="Measured impulse responses, instead of every other key.")
    )

    @model_validator(mode="after")
    def _validate_shape_and_decay(self) -> Self:
        if self.responses:
            for key in ("rt60", "materials", "size", "polygon", "height"):
                if getattr(self, key) is not None:
                    problem = "a measured room has its own shape and decay, which cannot be set or swept"
                    raise InvalidKey((key,), f"{problem} (null removes an inherited key)")
            return self
        if (self.size is None) == (self.polygon is None):
            raise ValueError("give either 'size' or 'polygon'")
        if (self.polygon is None) != (self.height is None):
            raise ValueError("'polygon' and 'height' go together; set both or neither")
        if (self.rt60 is None) == (self.materials is None):
            raise ValueError("give either 'rt60' or 'materials' (null removes an inherited one)")
        for side in ("west", "east", "south", "north"):
            if self.polygon and getattr(self.materials, side, None) is not None:
                raise InvalidKey(("materials", side), "a polygon room has only walls, floor and ceiling")
        return self


_ARRAY_KEYS = {"line": {"mics", "spacing"}, "circle": {"mics", "radius"}, "explicit": {"offsets"}}


class Array(Settings):
    kind: Literal["line", "circle", "explicit"]
    mics: int | None = Field(None, ge=1, le=64)
    spacing: Length | None = Field(None, description="The distance between adjacent microphones of a line, in metres.")
    radius: Length | None = Field(None, description="The radius of a circle, in metres.")
    offsets: list[Position] | None = Field(
        None, min_length=1, max_length=64, description="Each microphone's offset from the node, for kind `explicit`."
    )
    heading: float = Field(0, description="The array's rotation, in degrees anticlockwise from the x axis.")

    @model_validator(mode="after")
    def _validate_kind_keys(self) -> Self:
        for key in ("mics", "spacing", "radius", "offsets"):
            is_required = key in _ARRAY_KEYS[self.kind]
            if (getattr(self, key) is not None) != is_required:
                raise InvalidKey((key,), f"{'required' if is_required else 'not allowed'} for kind '{self.kind}'")
        for key, size, max_size in (("spacing", self.spacing, 1), ("radius", self.radius, 2)):
            if size and size > max_size:
                problem = f"is in metres, so did you mean {size / 100:g}? Above {max_size} m, use 'offsets'"
                raise InvalidKey((key,), problem)
        return self


class Clock(Settings):
    ppm: float = Field(0, ge=-10_000, le=10_000, description="The sample rate error in ppm; positive is fast.")
    offset: float = Field(0, ge=-10, le=10, description="The delay before the node starts recording, in seconds.")


Indices = Annotated[list[Annotated[int, Field(ge=0)]], accept_single_item(int)]
Hertz = Annotated[float, Field(ge=0)]


class Node(InputRouting):
    name: Name | None = None
    at: Position
    array: Array | None = Field(None, description="If omitted, the node is one microphone.")
    receivers: Indices = Field([], description="Its microphones' channels in a measured room's files, from 0.")
    clock: Clock | None = None
    band: tuple[Hertz, Hertz] | None = Field(None, description="The passband's low and high edges, in hertz.")
    clip: float | None = Field(None, gt=0, description="The clipping level, where full scale is 1.")
    dead: Indices = Field([], description="The indices of microphones that output zeros, from 0.")
    lost: bool = Field(False, description="Whether all of the node's microphones output zeros.")

    @model_validator(mode="after")
    def _validate_against_array(self) -> Self:
        mic_count = (self.array.mics or len(self.array.offsets or ())) if self.array else 1
        if self.receivers and len(self.receivers) != mic_count:
            raise InvalidKey(("receivers",), f"{len(self.receivers)} channels for {mic_count} microphones")
        if max(self.dead, default=0) >= mic_count:
            raise InvalidKey(("dead",), f"the node has no microphone {max(self.dead)}, only 0 to {mic_count - 1}")
        if self.band and not self.band[0] < min(self.band[1], 4000):
            raise InvalidKey(("band",), f"expected [low, high] in hertz with low under 4000, got {list(self.band)}")
        return self


class RandomPosition(Settings):
    one_of: list[Position] | None = Field(None, min_length=1)
    within: tuple[Position, Position] | None = Field(None, description="Opposite corners of a box.")
    apart: float = Field(0, ge=0, description="The minimum distance from every other talker, in metres.")

    @model_validator(mode="after")
    def _validate_exclusive_keys(self) -> Self:
        if (self.one_of is None) == (self.within is None):
            raise ValueError("give either 'one_of' or 'within'")
        return self


SpeakerPosition = Annotated[
    Annotated[Position, Tag("<point>")] | Annotated[RandomPosition, Tag("<random>")],
    Discriminator(lambda value: "<random>" if isinstance(value, dict | RandomPosition) else "<point>"),
]


class Speaker(OutputRouting):
    at: SpeakerPosition | None = Field(None, description="If omitted in a measured room, any of its sources.")
    source: Annotated[list[Name], accept_single_item(Name)] = Field(
        [], description="In a measured room, instead of `at`: the names of the sources to draw from."
    )
    level: Decibels = Field(0, description="The level at the source, in dB relative to the other talkers.")
    start: float = Field(0, ge=0, le=MAX_SCENE_SECONDS)
    seconds: float | None = Field(
        None,
        ge=0.5,
        le=MAX_SCENE_SECONDS,
        description="The speech duration, filled by concatenating recordings. If omitted, one recording.",
    )

    @model_validator(mode="after")
    def _validate_level_and_position(self) -> Self:
        if self.level > 40:
            problem = f"expected at most 40 dB against the other talkers, got {self.level:g}"
            raise InvalidKey(("level",), f"{problem}; use 'spl' for a loudspeaker's absolute level")
        if self.source and self.at:
            raise ValueError("give either 'at' or 'source' (null removes an inherited one)")
        return self


class Noise(OutputRouting):
    kind: Literal["white", "pink", "diffuse", "file"]
    snr: Decibels = Field(description="The ratio of all speech to this noise, in dB at the first microphone.")
    path: FilePath | None = None
    at: Position | None = Field(None, description="The position of the noise source in the room.")

    @model_validator(mode="after")
    def _validate_kind_keys(self) -> Self:
        if (self.kind == "file") != (self.path is not None):
            raise InvalidKey(("path",), "'path' and kind 'file' go together; set both or neither")
        if self.kind == "diffuse" and self.at is not None:
            raise InvalidKey(("at",), "diffuse noise has no source position; remove 'at'")
        return self
