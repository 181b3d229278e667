"""A sample corpus that needs no download: docstrings, parsed from source without importing it."""

import ast
import inspect
import sysconfig
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

_SKIPPED_DIRECTORIES = {"test", "tests", "idle_test", "site-packages", "dist-packages", "encodings"}


def standard_library() -> Path:
    """Return the source directory of the standard library."""
    return Path(sysconfig.get_path("stdlib"))


def get_package_directory(name: str) -> Path:
    """Return the source directory of the package `name`, or raise FileNotFoundError."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise FileNotFoundError(f"The source of the package {name!r} is not installed.")
    return Path(spec.origin).parent


def docstrings(root: Path) -> list[str]:
    """Return the distinct docstrings under the directory `root`, without doctest examples."""
    texts = (text for module in _parse_modules(root) for text in _find_docstrings(module.body))
    return list(dict.fromkeys(filter(None, map(_extract_prose, texts))))


def _parse_modules(root: Path) -> Iterator[ast.Module]:
    for directory, subdirectories, file_names in root.walk():
        subdirectories[:] = sorted(set(subdirectories) - _SKIPPED_DIRECTORIES)
        for name in sorted(name for name in file_names if name.endswith(".py")):
            try:
                with warnings.catch_warnings(action="ignore"):
                    module = ast.parse((directory / name).read_bytes())
            except SyntaxError, ValueError, OSError:
                continue
            yield module


def _find_docstrings(statements: list[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case ast.Expr(ast.Constant(str(text))):
                yield text
            # NumPy attaches docstrings to its C functions with add_newdoc.
            case ast.Expr(ast.Call(ast.Name("add_newdoc"), [_, _, ast.Constant(str(text))])):
                yield text
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from _find_docstrings(statement.body)


def _extract_prose(docstring: str) -> str:
    paragraphs = inspect.cleandoc(docstring).split("\n\n")
    words = " ".join(paragraph for paragraph in paragraphs if ">>>" not in paragraph).split()
    return " ".join(word for word in words if word.isprintable() and word.strip("-="))
