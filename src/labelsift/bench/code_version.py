"""A digest of the code that a cell runs, so that a cell runs again when its code changes."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from labelsift.methods import METHODS

SOURCE = Path(__file__).parents[2]
RUNNER = "labelsift.bench.runner"
REGISTRY = "labelsift.methods.registry"  # left out, so that a new method outdates no other's cells


@cache
def code_digest(method: str, source: Path = SOURCE) -> str:
    """Digest the runner, the method and all that they import, without comments and docstrings."""
    code, pending = {REGISTRY: ""}, [RUNNER, METHODS[method].__module__]
    while pending:
        if (name := pending.pop()) not in code and (file := _file_of(name, source)):
            code[name], imported = _parsed(file.read_bytes())
            pending.extend(imported)
    return hashlib.sha256(repr(sorted(code.items())).encode()).hexdigest()[:16]


@cache
def _parsed(content: bytes) -> tuple[str, list[str]]:
    """Return a module's code, and what it imports. The methods share most of their modules."""
    tree = ast.parse(content)
    return _without_docstrings(tree), list(_imported(tree))


def _file_of(module: str, source: Path) -> Path | None:
    place = source.joinpath(*module.split("."))
    return next(filter(Path.is_file, [place.with_suffix(".py"), place / "__init__.py"]), None)


def _imported(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and f"{node.module}.".startswith("labelsift."):
            if node.module != "labelsift":  # the top package only hands out the public names
                yield str(node.module)
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _without_docstrings(tree: ast.Module) -> str:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.unparse(tree)
