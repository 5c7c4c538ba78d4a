"""The JSON Schema of scenario files, for editors."""

from collections.abc import Mapping
from typing import Any

from bench.scenario.schema import AudioScenario, Scenario


def build_json_schema(tasks: Mapping[str, type[Scenario]]) -> dict[str, Any]:
    """Return a JSON Schema with the keys of all `tasks`. No key is required, since a file may inherit it."""
    properties: dict[str, Any] = {}
    definitions: dict[str, Any] = {}
    # A task may narrow the shared keys, so the shared definitions come last.
    models: list[type[Scenario]] = [*tasks.values(), AudioScenario]
    for model in models:
        schema = model.model_json_schema()
        properties |= schema["properties"]
        definitions |= schema["$defs"]
    for name in [name for name in definitions if name.endswith("Subjects") and name != "Subjects"]:
        definitions["Subjects"]["properties"] |= definitions.pop(name)["properties"]
    for name in ("Noise", "Materials", "Device"):  # mappings merge with those that they extend
        definitions[name].pop("required")
    properties["task"] = {"anyOf": [{"enum": list(tasks)}, *properties["task"]["oneOf"]]}
    properties["extends"] = {
        "description": "Base files whose keys this file inherits.",
        "type": ["string", "array"],
        "items": {"type": "string"},
    }
    properties["sweep"] = {
        "description": "Dotted keys with lists of values, for a grid; or a list of points, which may have a name.",
        "type": ["object", "array", "null"],
        "additionalProperties": {"type": "array", "minItems": 1},
        "items": {"type": "object"},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A speechrig scenario",
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "$defs": definitions,
    }
