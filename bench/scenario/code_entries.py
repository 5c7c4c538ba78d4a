"""The schema of the entries that name code: a built-in name, an entry point, or `file.py:name`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag
from pydantic.json_schema import SkipJsonSchema

from bench.scenario.fields import Name, Settings, accept_single_item, resolve_path
from bench.scenario.yaml_tree import convert_to_plain_data

BUILD_KEYS = ("depends_on", "build")
Use = Annotated[str, Field(min_length=1, max_length=4096)]


@dataclass(frozen=True)
class FileReference:
    path: Path
    name: str

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"


def parse_file_reference(use: str) -> FileReference | None:
    """Return the parts of `file.py:name`, or None for any other `use`."""
    file, _, name = use.rpartition(":")
    return FileReference(Path(file), name) if file.endswith(".py") else None


class CodeEntry(Settings):
    use: Use = Field(description="An entry point, or 'file.py:name'.")
    depends_on: Annotated[list[str], accept_single_item(str)] = Field(
        [], description="Files or directories that it reads."
    )
    build: str | None = Field(None, min_length=1, description="A command to run first, without a shell.")
    defined_in: SkipJsonSchema[str | None] = None
    """The directory of the file that holds `depends_on` or `build`, in which both are resolved."""


class AlgorithmEntry(Settings):
    """Any other key is `depends_on`, `build` or a setting of the algorithm."""

    model_config = ConfigDict(extra="allow")

    use: Use = Field(description="A built-in algorithm, 'recommended', an entry point, or 'file.py:function'.")
    name: Name | None = Field(None, description="What the results call it.")
    defined_in: SkipJsonSchema[str | None] = None


def _resolve_paths(value: Any) -> Any:
    """Return an entry, a mapping or a bare `use`, with its paths resolved from the file that holds it."""
    if isinstance(value, str):
        reference = parse_file_reference(value)
        return f"{resolve_path(str(reference.path), relative_to=value)}:{reference.name}" if reference else value
    if not isinstance(value, dict):
        return value
    entry = {
        key: _resolve_paths(item) if key == "use" and isinstance(item, str) else item for key, item in value.items()
    }
    for item in (entry[key] for key in BUILD_KEYS if entry.get(key)):
        text = item[0] if isinstance(item, list) else item
        entry.setdefault("defined_in", str(resolve_path(".", relative_to=text)))
    return entry


def _parse_algorithm_entry(value: Any) -> Any:
    entry = _resolve_paths({"use": value} if isinstance(value, str) else value)
    if not isinstance(entry, dict):
        return entry
    return {
        key: item if key in AlgorithmEntry.model_fields else convert_to_plain_data(item) for key, item in entry.items()
    }


def _get_entry_form(value: Any) -> str:
    return "<name>" if isinstance(value, str) else "<mapping>"


AlgorithmOrName = Annotated[
    AlgorithmEntry, BeforeValidator(_parse_algorithm_entry, json_schema_input_type=AlgorithmEntry | str)
]
CodeOrName = Annotated[
    Annotated[Use, Tag("<name>")] | Annotated[CodeEntry, Tag("<mapping>")],
    Discriminator(_get_entry_form),
    BeforeValidator(_resolve_paths),
]


def to_code_entry(entry: str | CodeEntry) -> CodeEntry:
    return CodeEntry(use=entry) if isinstance(entry, str) else entry
