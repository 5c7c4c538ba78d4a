"""Errors in a scenario, each with the path of the key that caused it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from bench.scenario.yaml_tree import Keys
from lab.errors import UserError, format_suggestion

Model = TypeVar("Model", bound=BaseModel)


class ScenarioError(UserError):
    """An invalid value at `keys`. The loader adds the file and line."""

    def __init__(self, keys: Keys, problem: str) -> None:
        super().__init__(f"{'.'.join(map(str, keys))}: {problem}" if keys else problem)
        self.keys = keys
        self.problem = problem


@contextmanager
def error_context(*keys: str | int) -> Iterator[None]:
    """Convert any `UserError` raised in the block to a `ScenarioError` whose key path starts with `keys`."""
    try:
        yield
    except ScenarioError as error:
        raise ScenarioError((*keys, *error.keys), error.problem) from None
    except UserError as error:
        raise ScenarioError(keys, str(error)) from None


def reject_unknown_keys(model: type[BaseModel], data: dict[str, Any]) -> None:
    """Raise `ScenarioError`, with a suggestion, for the first key of `data` that `model` does not declare."""
    valid_keys = {field.alias or name for name, field in model.model_fields.items()}
    for key in data:
        if key not in valid_keys and model.model_config.get("extra") != "allow":
            hint = (
                "if this is after a decimal comma, write a point"
                if key.isdigit()
                else format_suggestion(key, valid_keys)
            )
            if "." in key and key.split(".")[0] in valid_keys:
                hint = "dots join keys only in 'sweep' and --set; here, nest them"
            if not valid_keys:
                hint = "it takes no settings (your own function declares them with a bench.Settings model)"
            raise ScenarioError((key,), f"unknown key; {hint}")


def validate_model(model: type[Model], data: dict[str, Any]) -> Model:
    """Return `data` validated as `model`.

    Raises `ScenarioError` for the first error only, since later errors often follow from it.
    """
    reject_unknown_keys(model, data)
    try:
        return model.model_validate(data)
    except ValidationError as validation_error:
        error = validation_error.errors()[0]
    # Angle brackets mark the branches of a union, which are not keys in the file.
    keys = tuple(key for key in error["loc"] if not str(key).startswith("<"))
    context = error.get("ctx", {})
    received = error["input"]
    if isinstance(cause := context.get("error"), InvalidKey):
        raise ScenarioError((*keys, *cause.keys), cause.problem)
    if error["type"] == "missing":
        is_list_item = keys and isinstance(keys[-1], int)
        raise ScenarioError(keys[:-1], "too few numbers" if is_list_item else f"'{keys[-1]}' is required")
    if error["type"] in ("model_type", "dict_type"):
        problem = "should be a mapping of keys and values"
    elif error["type"] == "tuple_type":
        problem = "should be a list"
    else:
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
        problem = problem.replace("Tuple should", "should").replace("List should", "should")
        problem = problem.replace(" after validation", "").partition(", unable to parse")[0]
    if received is None and error["type"] == "string_type":
        problem = "is empty; if it is the word null, put it in quotes"
    if isinstance(received, str | int | float) and error["type"] != "value_error":
        problem += f", not '{received}'"
    raise ScenarioError(keys, problem)


class InvalidKey(ValueError):
    """Raised by a Pydantic validator for an error at `keys`, relative to the value being validated."""

    def __init__(self, keys: Keys, problem: str) -> None:
        super().__init__(problem)
        self.keys = keys
        self.problem = problem
