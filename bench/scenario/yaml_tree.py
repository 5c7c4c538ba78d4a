"""YAML as a tree that records the origin (file and line) of each entry.

Scalars stay text until the schema gives them a type, so `no` remains a word and `007` keeps its zeros.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from lab.errors import UserError

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 30
CONFUSABLE_PUNCTUATION = dict(zip("：，、【】｛｝“”‘’−–", ":,,[]{}\"\"''--", strict=True))  # noqa: RUF001

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Origin:
    label: str
    """`file:line`, or the option that set the value."""
    search_directories: tuple[Path, ...]
    """The directories against which a relative path is resolved, in order."""


class Text(str):
    origin: Origin
    quoted: bool


class Map(dict[str, Any]):
    origins: dict[str, Origin]


class Seq(list[Any]):
    origins: list[Origin]


def make_map(entries: dict[str, tuple[Any, Origin]]) -> Map:
    result = Map({key: value for key, (value, _) in entries.items()})
    result.origins = {key: origin for key, (_, origin) in entries.items()}
    return result


def make_seq(entries: list[tuple[Any, Origin]]) -> Seq:
    result = Seq(value for value, _ in entries)
    result.origins = [origin for _, origin in entries]
    return result


def get_entries(tree: Map) -> dict[str, tuple[Any, Origin]]:
    """Return the value and the origin of each key of `tree`; the inverse of `make_map`."""
    return {key: (value, tree.origins[key]) for key, value in tree.items()}


def read_file(path: Path) -> Map:
    """Parse the scenario file at `path`. Raises `UserError` if it is unreadable, too large or not a mapping."""
    try:
        with path.open("rb") as file:
            source = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    if len(source) > MAX_FILE_BYTES:
        raise UserError(f"{path}: a scenario file may hold at most {MAX_FILE_BYTES:,} bytes")
    tree = parse_yaml(source, Origin(str(path), (path.absolute().parent,)), line_numbers=True)
    if not isinstance(tree, Map):
        raise UserError(f"{path}:1: a scenario is a mapping of keys, such as 'task: separation'")
    return tree


def parse_yaml(source: bytes | str, origin: Origin, line_numbers: bool = False) -> Any:
    """Return a tree of Map, Seq, Text and None. With `line_numbers`, each origin's label ends with its line."""
    value_count = 0

    def get_origin(mark: Any) -> Origin:
        return Origin(f"{origin.label}:{mark.line + 1}", origin.search_directories) if line_numbers and mark else origin

    def convert_node(node: Node, depth: int) -> Any:
        nonlocal value_count
        value_count += 1
        node_origin = get_origin(node.start_mark)
        if value_count > MAX_VALUES or depth > MAX_DEPTH:
            raise UserError(f"{node_origin.label}: over {MAX_VALUES:,} values, or nested over {MAX_DEPTH} deep")
        if isinstance(node, ScalarNode):
            if node.tag == "tag:yaml.org,2002:null":
                return None
            text = Text(node.value)
            text.origin = node_origin
            text.quoted = bool(node.style)
            return text
        if not isinstance(node, MappingNode):
            return make_seq([(convert_node(item, depth + 1), get_origin(item.start_mark)) for item in node.value])
        entries: dict[str, tuple[Any, Origin]] = {}
        for key, value in node.value:
            key_origin = get_origin(key.start_mark)
            if not isinstance(key, ScalarNode):
                raise UserError(f"{key_origin.label}: expected a key; put quotes around text that starts with '{{'")
            if key.value in entries:
                raise UserError(f"{key_origin.label}: '{key.value}' is given twice")
            entries[key.value] = convert_node(value, depth + 1), key_origin
        merged, _ = entries.pop("<<", (Seq(), node_origin))
        for base in merged if isinstance(merged, Seq) else [merged]:
            if not isinstance(base, Map):
                raise UserError(f"{node_origin.label}: '<<' merges mappings only")
            entries = get_entries(base) | entries
        return make_map(entries)

    reader = YAML(typ="safe", pure=True)
    reader.max_depth = MAX_DEPTH + 1
    try:
        root = reader.compose(source)
    except MaxDepthExceededError as error:
        raise UserError(f"{get_origin(error.problem_mark).label}: nested over {MAX_DEPTH} deep") from None
    except MarkedYAMLError as error:
        # An unclosed bracket or quote is detected on a later line, so report the line where it opened.
        is_unclosed = error.context_mark and re.search("flow (seq|map)|quoted|simple key", error.context or "")
        mark = error.context_mark if is_unclosed else error.problem_mark
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "'<scalar>'" in problem:
            problem += "; text that starts with '{', such as a pattern, needs quotes"
        snippet = mark.get_snippet(max_length=1000) if mark else None
        raise UserError(
            f"{get_origin(mark).label}: not valid YAML: {problem}{format_punctuation_hint(snippet or '')}"
        ) from None
    except YAMLError as error:
        raise UserError(f"{origin.label}: not UTF-8 text: {str(error).splitlines()[0]}") from None
    return None if root is None else convert_node(root, 0)


def format_punctuation_hint(text: str) -> str:
    """Return a suffix for an error message if `text` has full-width or typographic punctuation, or else "".

    Chinese input methods and word processors insert such characters.
    """
    confusable = next((character for character in text if character in CONFUSABLE_PUNCTUATION), None)
    return f"; in place of {confusable} type a plain {CONFUSABLE_PUNCTUATION[confusable]}" if confusable else ""


def find_origin(tree: Any, keys: Keys, origin: Origin) -> Origin:
    """Return the origin of the deepest entry on the path `keys`, skipping keys that `tree` lacks."""
    for key in keys:
        child_origins = tree.origins if isinstance(tree, Map | Seq) else {}
        origins: dict[Any, Origin] = (
            dict(enumerate(child_origins)) if isinstance(child_origins, list) else child_origins
        )
        if key in origins:
            tree, origin = tree[key], origins[key]
    return origin


def convert_to_plain_data(tree: Any) -> Any:
    """Return `tree` as plain data, for values that have no schema. Unquoted numbers and booleans are converted."""
    if isinstance(tree, dict):
        return {key: convert_to_plain_data(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [convert_to_plain_data(value) for value in tree]
    if not isinstance(tree, Text) or tree.quoted:
        return tree
    if tree.lower() in ("true", "false"):
        return tree.lower() == "true"
    if re.fullmatch(r"[-+]?(0|[1-9]\d{0,30})", tree):
        return int(tree)
    if re.fullmatch(r"[-+]?((0|[1-9]\d{0,30})(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?", tree):
        return float(tree)
    return tree
