"""The schema of `devices`: the keys of every board and of the built-in kinds. An installed kind has its own model."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    SerializeAsAny,
    Tag,
    WithJsonSchema,
    model_validator,
)
from typing_extensions import TypeAliasType

from bench.scenario.errors import InvalidKey
from bench.scenario.fields import FilePath, Name, Settings, accept_single_item, resolve_path
from devices.errors import DeviceError
from devices.kinds.registry import BUILT_IN_KINDS, list_kinds, load_kind
from lab.errors import format_suggestion

BUILT_IN_KIND_NAMES = (*BUILT_IN_KINDS, "soundcard")

Probability = Annotated[float, Field(ge=0, le=1)]
Channel = Annotated[int, Field(ge=0, le=127, description="Indexed from 0.")]
Spl = Annotated[float, Field(ge=0, le=120)]


class FaultsConfig(Settings):
    corrupt: Probability = Field(0, description="The probability for each byte, in both directions.")
    drop: Probability = 0
    late: Probability = 0
    late_by: float = Field(0.3, ge=0, le=60)
    boot_noise: bool = False
    paced: bool = Field(False, description="Bytes take as long as they would at the baud rate.")
    reset_after: int | None = Field(None, ge=1, description="Bytes received.")
    unplug_after: int | None = Field(None, ge=1, description="Bytes received.")
    unplugged_for: float | None = Field(None, ge=0, le=3600, description="Seconds. Default: permanently.")


def split_command(command: str, windows: bool = os.name == "nt") -> tuple[str, ...]:
    """Split `command` into arguments by shell quoting. On Windows a backslash escapes nothing."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.escape = "" if windows else "\\"
    return tuple(lexer)


class FlashConfig(Settings):
    command: str = Field(min_length=1, description="Run without a shell. {port} and {image} are filled in.")
    folder: FilePath = Path()


def _expand_flash_command(value: Any) -> Any:
    """Expand a plain command, so that it runs in the directory of the scenario file that defines it."""
    return {"command": value, "folder": resolve_path(".", relative_to=value)} if isinstance(value, str) else value


class _InheritableSettings(Settings):
    # For editors no key is required, since a file may inherit it.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.update(required=[]))


class BoardConfig(_InheritableSettings):
    """The keys of any device on a serial port. A kind with more keys declares a subclass."""

    kind: str
    port: str = Field(description="A path, a pyserial URL, usb:VID:PID[:SERIAL][@LOCATION], 'virtual' or 'qemu'.")
    baud: int = Field(921600, ge=1200, le=100_000_000)
    dtr: bool = Field(False, description="Raise DTR, which some USB boards need and which resets others.")
    timeout: float = Field(5, gt=0, le=600, description="Seconds that the board may take to answer.")
    reconnect: float = Field(15, ge=0, le=600, description="Seconds to wait for a disconnected board.")
    image: FilePath | None = Field(None, description="Firmware, for QEMU or for 'flash'.")
    flash: (
        Annotated[FlashConfig, BeforeValidator(_expand_flash_command, json_schema_input_type=FlashConfig | str)] | None
    ) = None
    faults: FaultsConfig | None = Field(None, description="Faults to inject into a virtual board.")

    @property
    def is_real(self) -> bool:
        return self.port not in ("virtual", "qemu")

    @model_validator(mode="after")
    def _validate_port_keys(self) -> Self:
        if self.faults and self.port != "virtual":
            raise InvalidKey(("faults",), f"fault injection requires 'port: virtual', got 'port: {self.port}'")
        try:
            if self.flash and not any(split_command(self.flash.command)):
                raise ValueError("the command is blank")
        except ValueError as error:
            raise InvalidKey(("flash",), str(error).lower()) from None
        if self.flash and "{image}" in self.flash.command and not self.image:
            raise InvalidKey(("flash",), "the command uses {image}, but no 'image' is given")
        if self.image and not self.flash and self.is_real:
            raise InvalidKey(("image",), "a real board needs a 'flash' command to write the 'image' to it")
        if self.image and not self.flash and not self.image.is_file():
            raise InvalidKey(("image",), f"there is no file {self.image}")
        return self


class VoiceRemoteConfig(BoardConfig):
    kind: Literal["voice-remote"]
    erase: bool = Field(False, description="Allow a run to erase the trained words that a real board holds.")


class MicNodeConfig(BoardConfig):
    kind: Literal["mic-node"]
    framing: Literal["link", "raw"] = Field("link", description="'raw' is unframed 16-bit PCM, with no counters.")
    channels: int | None = Field(None, ge=1, le=64, description="Default: as many as its node uses.")
    rate: int | None = Field(None, ge=8000, le=96000, description="Default: the scenario's, or 16000.")
    start: str = Field("", description="Sent to start a raw stream.")
    stop: str = Field("", description="Sent to stop a raw stream.")

    @model_validator(mode="after")
    def _validate_stream_keys(self) -> Self:
        if self.port == "qemu" or (self.port == "virtual" and (self.flash or self.image)):
            raise InvalidKey(("port",), "a mic-node requires a real port, or 'virtual' without 'flash' and 'image'")
        if self.faults and any((self.faults.late, self.faults.reset_after, self.faults.unplug_after)):
            raise InvalidKey(("faults",), "a mic-node supports only 'corrupt', 'drop', 'paced' and 'boot_noise'")
        return self


def _validate_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_validate_pattern)]
Patterns = Annotated[list[Pattern], accept_single_item(str)]
Words = Annotated[list[Name], accept_single_item(str)]


class ClassScores(_InheritableSettings):
    begin: Pattern = Field(description="The line that opens a block.")
    line: Pattern = Field(description="One class, with the groups 'label' and 'score'.")
    threshold: float = Field(description="The minimum score at which a block's best class is a result.")


class ConsoleMetric(Settings):
    better: Literal["higher", "lower", "unchanged", "neither"] | None = Field(
        None, description="'neither' never regresses. Default: by the group's name."
    )
    smallest_change: float | None = Field(None, ge=0, description="Default: 10 % of the reference's value.")


class ConsoleConfig(BoardConfig):
    kind: Literal["console"]
    baud: int = Field(115200, ge=1200, le=100_000_000)
    send: str = Field("", description="Sent to start the board, and again after a reset.")
    ready: Pattern | None = Field(None, description="Awaited after a flash or a reset.")
    result: Patterns = Field([], description="The group 'label' is the word. Other named groups are metrics.")
    scores: ClassScores | None = None
    metrics: dict[Name, ConsoleMetric] = Field({}, description="How verdicts treat the other named groups.")
    ignore: Patterns = Field([], description="Matching lines are skipped before other patterns.")
    crash: Patterns = Field([])
    reset: str | None = Field(None, description="Sent after a crash. Default: RTS and DTR are pulsed.")
    labels: dict[str, Name] = Field({}, description="Maps printed labels, such as ids, to the corpus's labels.")
    reject: Words = Field([], description="Labels that mean no command, such as 'unknown'.")
    words: Words | None = Field(None, description="The board's vocabulary. Default: those of 'labels', or all.")
    wake: FilePath | None = Field(None, description="A recording of its wake word, played before each test.")
    wake_gap: float = Field(0.5, ge=0, le=60, description="Seconds from the wake word to the test.")
    listen: float = Field(1.5, gt=0, le=60, description="Seconds after a test in which a result counts.")
    refractory: float = Field(1, ge=0, le=60, description="Seconds after a result in which others count as duplicates.")

    @property
    def metric_names(self) -> list[str]:
        """The named groups of the patterns, other than 'label'."""
        patterns = [*self.result, *((self.scores.begin, self.scores.line) if self.scores else ())]
        names = (name for pattern in patterns for name in re.compile(pattern).groupindex)
        return list(dict.fromkeys(name for name in names if name != "label"))

    @model_validator(mode="after")
    def _validate_result_keys(self) -> Self:
        if not self.is_real:
            raise InvalidKey(("port",), f"a console has its own microphone, so it needs a real port, got '{self.port}'")
        if not (self.result or self.scores):
            raise ValueError("give 'result' or 'scores', to describe how the board prints its detections")
        if not all("label" in re.compile(pattern).groupindex for pattern in self.result):
            raise InvalidKey(("result",), "needs a group for the word, such as (?P<label>\\w+)")
        if self.scores and not {"label", "score"} <= set(re.compile(self.scores.line).groupindex):
            raise InvalidKey(("scores", "line"), "needs the groups (?P<label>...) and (?P<score>...)")
        if unknown := [name for name in self.metrics if name not in self.metric_names]:
            raise InvalidKey(("metrics", unknown[0]), "no pattern has a group of this name")
        return self


class SoundCardConfig(_InheritableSettings):
    kind: Literal["soundcard"]
    port: str | None = Field(None, description="A part of its name, or its number. Default: the default card.")
    rate: int = Field(48000, ge=8000, le=192000)
    calibration: Annotated[list[Spl], accept_single_item(float)] = Field(
        [], description="The dB SPL that 'devices calibrate' produces at the boards: for all outputs, or for each."
    )
    most_spl: Spl = Field(85, description="The maximum dB SPL. A higher level is rejected.")
    loopback: Channel | None = Field(
        None, description="An input that receives the talker's channel, to measure the latency."
    )
    buffer: float = Field(0.2, ge=0.01, le=2, description="Seconds. A longer buffer has fewer dropouts.")
    room: Name = Field("default", description="Only one run on this computer plays in a room at a time.")


def _get_union_tag(value: Any) -> str:
    if isinstance(value, str):
        return "<name>"
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    return "<installed>" if isinstance(kind, str) and kind not in BUILT_IN_KIND_NAMES else f"<{kind}>"


def _validate_installed_kind(value: Any) -> Any:
    """Return the entry as the `config_model` of the entry point that its `kind` names."""
    if not isinstance(value, dict):
        return value
    name = str(value["kind"])
    if name not in (installed := list_kinds()):
        suggestion = format_suggestion(name, {*BUILT_IN_KIND_NAMES, *installed})
        raise InvalidKey(("kind",), f"needs a 'kind' that is built in or installed, got '{name}'; {suggestion}")
    try:
        model = getattr(load_kind(name), "config_model", None)
    except DeviceError as error:
        raise InvalidKey(("kind",), str(error)) from None
    if not (isinstance(model, type) and issubclass(model, BoardConfig)):
        raise InvalidKey(("kind",), f"config_model of '{name}' must be a subclass of bench.BoardConfig, got {model!r}")
    return model.model_validate(value)


InstalledConfig = Annotated[
    SerializeAsAny[BoardConfig],
    BeforeValidator(_validate_installed_kind),
    WithJsonSchema(
        {
            "description": "A kind that an installed package adds.",
            "type": "object",
            "properties": {"kind": {"type": "string", "not": {"enum": list(BUILT_IN_KIND_NAMES)}}},
            "required": ["kind"],
        }
    ),
]


def _build_discriminator(problem: str) -> Discriminator:
    return Discriminator(_get_union_tag, custom_error_type="kind", custom_error_message=problem)


def _allow_any_kind(schema: dict[str, Any]) -> None:
    """Replace oneOf with anyOf, since a device that inherits its kind may match several."""
    if "oneOf" in schema:
        schema.update(anyOf=schema.pop("oneOf"), required=["kind"])


Device = TypeAliasType(
    "Device",
    Annotated[
        Annotated[VoiceRemoteConfig, Tag("<voice-remote>")]
        | Annotated[ConsoleConfig, Tag("<console>")]
        | Annotated[MicNodeConfig, Tag("<mic-node>")]
        | Annotated[SoundCardConfig, Tag("<soundcard>")]
        | Annotated[InstalledConfig, Tag("<installed>")],
        _build_discriminator(f"needs a 'kind': {', '.join(BUILT_IN_KIND_NAMES)}, or an installed one"),
        Field(json_schema_extra=_allow_any_kind),
    ],
)


class InputRouting(Settings):
    """The keys that connect a node to a device."""

    device: (
        Annotated[
            Annotated[Name, Tag("<name>")]
            | Annotated[MicNodeConfig, Tag("<mic-node>")]
            | Annotated[SoundCardConfig, Tag("<soundcard>")],
            _build_discriminator("should be a device's name, or have the 'kind' mic-node or soundcard"),
        ]
        | None
    ) = Field(None, description="The recording device: a name in 'devices', or an inline definition.")
    channels: Annotated[list[Channel], accept_single_item(int)] | None = Field(
        None, description="The device's raw channel for each microphone. Default: the first ones."
    )
    processed: Channel | None = Field(
        None, description="The channel on which the device delivers its processed output."
    )


class OutputRouting(Settings):
    """The keys that connect a talker or a noise to a device."""

    device: Name | None = Field(None, description="The sound card that plays it.")
    channel: Channel = 0
    spl: Spl | None = Field(None, description="Its level at the boards, on a calibrated card.")
