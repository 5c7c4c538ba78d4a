"""The keys of a `commands` scenario, and the settings of its algorithms."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from bench.scenario.fields import FilePath, Name, Settings
from bench.scenario.schema import AudioScenario, Values


class Enrolment(Settings):
    takes: int = Field(2, ge=1, le=20, description="Each word's lowest-numbered takes. All others are tests.")
    labels: Values | None = Field(None, description="The words to enrol; the others must be rejected.")
    clean: bool = Field(True, description="If false, enrolment passes through the signal path as the tests do.")


class Background(Settings):
    path: FilePath = Field(description="Audio that contains no command, played to the consoles.")
    seconds: float | None = Field(
        None, ge=1, le=86400, description="Playback duration; the file is looped to fill it. Default: one pass."
    )


class CommandsScenario(AudioScenario):
    enrol: Enrolment = Enrolment()
    background: Background | None = None


class LpcSettings(Settings):
    codewords: Literal[1, 2, 4, 8, 16, 32, 64] = 8


class DtwSettings(Settings):
    threshold: float = Field(1, gt=0)


# YAML infers the types of an algorithm's settings, so a device or word named 1 arrives as an int.
Word = Annotated[Name, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]


class ConsoleSettings(Settings):
    device: Word


class BoardSettings(Settings):
    device: Word
    model: Literal["lpc-vq-fixed"] | None = None


def _parse_hex_code(value: Any) -> Any:
    return int(value, 16) if isinstance(value, str) and value.lower().startswith("0x") else value


def _parse_sent_code(value: Any) -> Any:
    code = _parse_hex_code(value)
    if code != "nothing" and not isinstance(code, int):
        raise ValueError("should be an infrared code (an integer, such as 0x20DF) or 'nothing'")
    return code


class Expected(Settings):
    lcd: Word | None = None
    sent: Annotated[int | str, BeforeValidator(_parse_sent_code)] | None = None
    asleep: bool | None = None
    words: int | None = None


class Step(Settings):
    press: Literal["A", "B", "C"] | None = None
    infrared: Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_parse_hex_code)] | None = None
    wait: float | None = Field(None, ge=0, le=1e6)
    say: Word | None = None
    take: int = Field(1, ge=1)
    gain: float = Field(0, ge=-200, le=200)
    seconds: float | None = Field(None, gt=0, le=60)
    expect: Expected | None = None

    @model_validator(mode="after")
    def _validate_single_action(self) -> Self:
        if sum(action is not None for action in (self.press, self.infrared, self.wait, self.say)) != 1:
            raise ValueError("a step requires exactly one of 'press', 'say', 'infrared' and 'wait'")
        return self


class ScriptSettings(Settings):
    device: Word
    steps: list[Step] = Field(min_length=1)
