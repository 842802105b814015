"""A hash of a source file and of all that it imports, however indirectly.

numba's own check misses an edit to a function or a constant in another file. Libraries are not
followed: only this project, the file's own package, and source that is not installed.
"""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}


@cache
def fingerprint(module: str, file: Path) -> str:
    """For `module`, whose source is `file`. It is the same wherever the files are."""
    reached, waiting = set(), {file}
    while waiting:
        reached.add(path := waiting.pop())
        waiting |= _imported_files(path, module.partition(".")[0]) - reached
    sources = sorted(hashlib.sha256(_source(path)).digest() for path in reached)
    return hashlib.sha256(b"".join([module.encode(), *sources])).hexdigest()[:16]


@cache
def _source(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _imported_files(file: Path, own_package: str) -> frozenset[Path]:
    def find(dots: int, name: str) -> set[Path]:
        first, *rest = name.split(".")
        if dots:
            roots = [folder / first for folder in file.parents[dots - 1 : dots]]
        else:
            followed = first == own_package or first.startswith("controlsvc")
            roots = [root for root in _roots(first) if followed or not _INSTALLED & {*root.parts}]
        return {found for root in roots for found in _module_files(root.joinpath(*rest))}

    files: set[Path] = set()
    for node in _imports(file):
        for name in (alias.name for alias in node.names):
            if isinstance(node, ast.Import):  # `import a.b` gives `a` too
                for module in accumulate(name.split("."), "{}.{}".format):
                    files |= find(0, module)
            else:
                module = node.module or ""
                files |= find(node.level, f"{module}.{name}") or find(node.level, module)
    return frozenset(files)


@cache
def _imports(file: Path) -> list[ast.Import | ast.ImportFrom]:
    nodes = _statements(ast.parse(_source(file)))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


@cache
def _module_files(place: Path) -> list[Path]:
    return [file for file in (Path(f"{place}.py"), place / "__init__.py") if file.is_file()]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, but past no expression: every start waits for this."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


@cache
def _roots(name: str) -> list[Path]:
    """The folders of a top-level package, or a module's file without its suffix."""
    if name in sys.stdlib_module_names or name == "__main__" or not (spec := find_spec(name)):
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin).with_suffix("")] if spec.origin else []
    return [*map(Path, spec.submodule_search_locations)]
