"""The base model and the field types of the scenario schema."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from bench.scenario.errors import InvalidKey, ScenarioError, reject_unknown_keys
from bench.scenario.yaml_tree import Text


class Settings(BaseModel):
    """A frozen model that suggests the nearest valid key for an unknown one. A null value selects the default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        try:
            reject_unknown_keys(cls, data)
        except ScenarioError as error:
            raise InvalidKey(error.keys, error.problem) from None
        return {key: value for key, value in data.items() if value is not None}


def resolve_path(path: Any, relative_to: Any = None) -> Any:
    """Resolve a scenario's `path` against the search directories of its origin, or of `relative_to`'s if given.

    The first existing candidate is returned, or else the first candidate. A value with no origin is returned unchanged.
    """
    text = path if relative_to is None else relative_to
    if not isinstance(text, Text):
        return path
    expanded = os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111 - Path's raises for an unknown user
    candidates = [directory / expanded for directory in text.origin.search_directories]
    return next(filter(os.path.exists, candidates), candidates[0]).resolve()


def accept_single_item(item_type: Any) -> BeforeValidator:
    """Return a validator that wraps a single value of `item_type` in a list."""
    return BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value],
        json_schema_input_type=list[item_type] | item_type,
    )


FilePath = Annotated[Path, BeforeValidator(resolve_path)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Coordinate = Annotated[float, Field(ge=-1000, le=1000)]
Length = Annotated[float, Field(gt=0, le=1000)]
Position = tuple[Coordinate, Coordinate, Coordinate]
Decibels = Annotated[float, Field(ge=-100, le=200)]
