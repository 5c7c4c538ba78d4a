"""Changes to a scenario's tree: `extends`, and the dotted keys of `--set` and `sweep`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.scenario import yaml_tree
from bench.scenario.fields import resolve_path
from bench.scenario.yaml_tree import Map, Origin, Seq, Text, get_entries, make_map, make_seq
from lab.errors import UserError, format_suggestion

MAX_BASE_FILES = 50
MAX_LABEL_CHARACTERS = 200


@dataclass(frozen=True)
class Override:
    """A `value` to assign at the dotted `key`, and where that assignment was written."""

    key: str
    value: Any
    origin: Origin

    def apply_to_tree(self, tree: Map) -> Map:
        """Return a copy of `tree` with the value set. List items are selected by index, by name, or all by `*`."""
        parts = self.key.split(".")
        if len(parts) > yaml_tree.MAX_DEPTH or not all(parts):
            raise UserError(f"{self.origin.label}: '{self.key}' is not a dotted key")
        if parts[0] == "sweep" and len(parts) > 1 and not isinstance(tree.get("sweep"), Seq):
            parts = ["sweep", ".".join(parts[1:])]
        changed: Map = self._set_value(tree, parts, "")
        return changed

    def expand_indices(self, tree: Map) -> list["Override"]:
        """Return equivalent overrides that select list items by index, so that keys can be compared."""
        paths: list[tuple[list[str], Any]] = [([], tree)]
        for part in self.key.split("."):
            child_paths = []
            for keys, node in paths:
                if isinstance(node, Seq) and (indices := _find_matching_indices(node, part)):
                    child_paths += [([*keys, str(index)], node[index]) for index in indices]
                else:
                    child_paths.append(([*keys, part], node.get(part) if isinstance(node, Map) else None))
            paths = child_paths
        return [Override(".".join(keys), self.value, self.origin) for keys, _ in paths]

    def sets_key(self, key: str) -> bool:
        """Return whether this override sets `key`, directly or inside its value."""
        return self.get_value(key) is not ...

    def get_value(self, key: str) -> Any:
        """Return the value that this override assigns to `key`, or `...` if it assigns none."""
        if not f"{key}.".startswith(f"{self.key}."):
            return ...
        value = self.value
        for part in key.split(".")[self.key.count(".") + 1 :]:
            if isinstance(value, Seq) and (indices := _find_matching_indices(value, part)):
                value = value[indices[0]]
            elif isinstance(value, Map) and part in value:
                value = value[part]
            else:
                return ...
        return value

    def _set_value(self, tree: Any, parts: list[str], parent: str) -> Any:
        if not parts:
            return self.value
        part, *rest = parts
        if isinstance(tree, Seq):
            items = list(zip(tree, tree.origins, strict=True))
            indices = _find_matching_indices(tree, part)
            if not indices:
                choices = [_get_item_name(item) or str(index) for index, item in enumerate(tree)]
                raise UserError(f"{self.origin.label}: {parent} has no '{part}'; {format_suggestion(part, choices)}")
            for index in indices:
                item, origin = items[index]
                if rest and parent == "algorithms" and isinstance(item, Text):
                    item = make_map({"use": (item, origin)})
                items[index] = self._set_value(item, rest, part), origin if rest else self.origin
            return make_seq(items)
        if tree is None and parent == "algorithms":
            raise UserError(f"{self.origin.label}: list the algorithms in the scenario to change one of them")
        if tree is not None and not isinstance(tree, Map):
            raise UserError(f"{self.origin.label}: {parent} is '{tree}', which has no '{part}' inside")
        entries = get_entries(tree) if tree else {}
        old_value, origin = entries.get(part, (None, self.origin))
        entries[part] = self._set_value(old_value, rest, part), origin if rest else self.origin
        return make_map(entries)


def _get_item_name(item: Any) -> str | None:
    name = (item.get("name") or item.get("use")) if isinstance(item, Map) else item
    return name.rpartition(":")[2] if isinstance(name, str) else None


def _find_matching_indices(items: Seq, part: str) -> list[int]:
    return [index for index, item in enumerate(items) if part in ("*", str(index), _get_item_name(item))]


def parse_set_option(option: str, scenario: Path) -> Override:
    """Parse a `--set` option, `key=value`. Paths resolve against the working directory, then `scenario`'s."""
    key, separator, value = option.partition("=")
    label = option if len(option) <= MAX_LABEL_CHARACTERS else f"{option[:MAX_LABEL_CHARACTERS]}..."
    origin = Origin(f"--set {label}", (Path.cwd(), scenario.absolute().parent))
    if not separator:
        raise UserError(f"{origin.label}: expected key=value, such as room.rt60=0.5")
    return Override(key.strip(), yaml_tree.parse_yaml(value, origin), origin)


def read_with_bases(path: Path) -> tuple[Map, list[Path]]:
    """Return the file's tree merged over the files that it extends, and the paths of those files."""
    bases: list[Path] = []

    def read_recursively(path: Path, children: tuple[Path, ...]) -> Map:
        entries = get_entries(yaml_tree.read_file(path))
        base_names, origin = entries.pop("extends", (None, None))
        if children:
            entries.pop("name", None)
        tree = make_map({})
        if not isinstance(base_names, Seq):
            base_names = [base_names] if base_names else []
        for name in base_names:
            label = origin.label if origin else path
            base = resolve_path(name)
            if not isinstance(base, Path) or not base.is_file():
                raise UserError(f"{label}: extends: there is no file {base}")
            if base in (path.resolve(), *children):
                raise UserError(f"{label}: extends: {base.name} leads back to this file; remove the cycle")
            bases.append(base)
            if len(bases) > MAX_BASE_FILES:
                raise UserError(f"{label}: extends: more than {MAX_BASE_FILES} files")
            tree = _merge_trees(tree, read_recursively(base, (path.resolve(), *children)))
        return _merge_trees(tree, make_map(entries))

    return read_recursively(path, ()), bases


def _merge_trees(base: Map, override: Map) -> Map:
    """Return `override` merged over `base`. Mappings merge by key; lists, scalars and `sweep` are replaced."""
    entries = get_entries(base)
    for key, (value, origin) in get_entries(override).items():
        is_mergeable = isinstance(value, Map) and isinstance(base.get(key), Map) and key != "sweep"
        entries[key] = _merge_trees(base[key], value) if is_mergeable else value, origin
    return make_map(entries)
