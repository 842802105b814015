"""Reads the manual, for the tests that hold it to the code."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def page(name, heading=None):
    """A page under docs/, or only its section with that `## heading`."""
    text = (DOCS / name).read_text(encoding="utf-8")
    return text if heading is None else text.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def programs(name, heading=None):
    return re.findall(r"```python\n(.*?)```", page(name, heading), re.DOTALL)
