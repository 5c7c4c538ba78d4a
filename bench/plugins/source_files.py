"""A user's Python file, and the modules beside it that it imports."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path


def list_source_files(path: Path) -> list[Path]:
    """Return `path`, and the modules and packages in its directory that it imports, directly or through those."""
    files: set[Path] = set()
    pending = [path]
    while pending:
        file = pending.pop()
        if file in files:
            continue
        files.add(file)
        for name in _list_imported_names(file.read_bytes()):
            pending += path.parent.glob(f"{name}.py")
            pending += (path.parent / name).rglob("*.py")
    return sorted(files)


def compute_code_digest(path: Path) -> str:
    """Return the digest of `list_source_files(path)`. Raises OSError."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in list_source_files(path))).hexdigest()


def declares_field(path: Path, name: str) -> bool:
    """Return whether a class in the user's files annotates a field called `name`. Nothing is imported."""
    nodes = (node for file in list_source_files(path) for node in _walk_source(file.read_bytes()))
    statements = (statement for node in nodes if isinstance(node, ast.ClassDef) for statement in node.body)
    return any(isinstance(item, ast.AnnAssign) and ast.unparse(item.target) == name for item in statements)


def describe_name_clash(path: Path, error: BaseException) -> str:
    """Return a sentence for `error` if an installed module hides one that the user's code imports from beside it."""
    if not isinstance(error, ImportError | AttributeError):
        return ""
    for file in list_source_files(path):
        name = file.relative_to(path.parent).parts[0].removesuffix(".py")
        spec = getattr(sys.modules.get(name), "__spec__", None) if f"'{name}" in str(error) else None
        if (
            spec
            and spec.origin
            and not Path(spec.origin).is_relative_to(path.parent / name)
            and Path(spec.origin) != file
        ):
            return f". The name '{name}' belongs to an installed module, which hides {file}; rename yours"
    return ""


@lru_cache(maxsize=1024)
def _list_imported_names(source: bytes) -> frozenset[str]:
    """Return the top-level names that `source` imports anywhere, or passes to `import_module` as a literal."""
    modules: list[str] = []
    for node in _walk_source(source):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.append(node.module)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            modules += [str(argument.value) for argument in node.args if isinstance(argument, ast.Constant)]
    return frozenset(name for module in modules if (name := module.partition(".")[0]).isidentifier())


def _walk_source(source: bytes) -> Iterator[ast.AST]:
    """Yield the nodes of `source`, or none if it does not parse. Importing it then reports the line."""
    try:
        return ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        return iter(())
