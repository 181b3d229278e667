"""Hashes a module with its transitive imports, to key the kernel cache.

Imports are resolved to files without executing them, so `lazy` imports stay lazy.
"""

import ast
import functools
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import xxhash

_IMPORT_KEYWORD = re.compile(rb"import\b")
_TOP_LEVEL_DEFINITION = re.compile(rb"\n\n(?:def |class |@)")


class _RootPackage(NamedTuple):
    """The outermost regular package of a module. Imports of other packages are not followed."""

    name: str
    directory: Path


@functools.cache
def compute_fingerprint(module_name: str) -> str:
    """Return a hex digest of the imported module `module_name` and its transitive imports."""
    path = Path(str(sys.modules[module_name].__file__))
    root = _find_root_package(module_name, path)
    pending, visited = [(module_name, path)], {module_name: path}
    while pending:
        for name, imported_path in _find_imported_modules(*pending.pop(), root):
            if name not in visited:
                visited[name] = imported_path
                pending.append((name, imported_path))
    digest = xxhash.xxh3_64()
    for name in sorted(visited):
        digest.update(name.encode() + _hash_file(visited[name]))
    return digest.hexdigest()


@functools.cache
def _hash_file(path: Path) -> bytes:
    return xxhash.xxh3_64_digest(path.read_bytes())


def _get_package_name(module_name: str, path: Path) -> str:
    return module_name if path.name == "__init__.py" else module_name.rpartition(".")[0]


def _find_root_package(module_name: str, path: Path) -> _RootPackage:
    name, directory = _get_package_name(module_name, path), path.parent
    while "." in name and (directory.parent / "__init__.py").is_file():
        name, directory = name.rpartition(".")[0], directory.parent
    return _RootPackage(name, directory)


@functools.cache
def _find_source_file(module_name: str, root: _RootPackage) -> Path | None:
    if not f"{module_name}.".startswith(f"{root.name}."):
        return None
    stem = root.directory.joinpath(*module_name.removeprefix(root.name).split("."))
    return next(filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))), None)


@functools.cache
def _find_imported_modules(
    module_name: str, path: Path, root: _RootPackage
) -> list[tuple[str, Path]]:
    """Return the name and source file of each module under `root` that `path` imports."""
    tree = _parse_through_last_import(path.read_bytes())
    names = _resolve_imports(tree, _get_package_name(module_name, path), root)
    return [(name, file) for name in set(names) if (file := _find_source_file(name, root))]


def _resolve_imports(tree: ast.Module, package_name: str, root: _RootPackage) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:  # `import a.b` also gives access to the attributes of `a`.
                parts = alias.name.split(".")
                yield from (".".join(parts[: index + 1]) for index in range(len(parts)))
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package_name)
            for alias in node.names:
                submodule = f"{base}.{alias.name}"
                yield submodule if _find_source_file(submodule, root) else base


def _parse_through_last_import(source: bytes) -> ast.Module:
    """Parse `source` up to the definition after its last import, which keeps start-up fast."""
    offset = max((match.end() for match in _IMPORT_KEYWORD.finditer(source)), default=0)
    definition = _TOP_LEVEL_DEFINITION.search(source, offset)
    try:
        return ast.parse(source[: definition.start()] if definition else source)
    except SyntaxError:  # The match was inside a string literal.
        return ast.parse(source)
