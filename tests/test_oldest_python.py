"""What Python 3.10 and numpy 1.26 refuse only on reaching it, which neither ruff nor mypy sees."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def is_too_new(node):
    if isinstance(node, ast.FormattedValue) and node.format_spec:
        return bool(re.match(r"f'(.?[<>=^])?[-+ ]?z", ast.unparse(node.format_spec)))
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return False
    name, keywords = node.func.attr, {keyword.arg for keyword in node.keywords}
    if name in ("to_bytes", "from_bytes"):
        return len(node.args) < 2 and "byteorder" not in keywords
    return (name in ("pinv", "matrix_rank") and "rtol" in keywords) or name == "bitwise_count"


def too_new(source):
    return sorted(node.lineno for node in ast.walk(ast.parse(source)) if is_too_new(node))


@pytest.mark.parametrize("folder", ["controlsvc", "drivers", "examples"])
def test_the_source_has_none_of_it(folder):
    assert too_new('f"{x:z.2f}"\nint.from_bytes(x)\nx.to_bytes(2, "big")\nf"{z:.2f}"') == [1, 2]
    found = {path: too_new(path.read_bytes()) for path in (ROOT / folder).rglob("*.py")}
    assert found
    assert {path: lines for path, lines in found.items() if lines} == {}
