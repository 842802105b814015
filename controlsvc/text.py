"""Text as people give it: files from any editor, and names with a slip in them."""

import difflib
import re
from collections.abc import Iterable

from controlsvc.errors import shown

_MOST_CHOICES = 24
# For a file with no byte-order mark. The last takes any bytes, so nothing is left to a guess.
_ENCODINGS = "utf-8", "windows-1252", "latin-1"


def decode_file(data: bytes) -> str:
    """Go by the bytes: editors change the encoding and leave any declaration of it as it was."""
    from bs4.dammit import UnicodeDammit  # here, as a client needs only `choices`

    return (data and UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup) or ""


def choices(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known` to `word`, or else all of them."""
    known = list(known)
    by_lower_case = {name.lower(): name for name in known}
    typed = str(word)[:100].lower()
    nearest = difflib.get_close_matches(typed, by_lower_case, n=1) or [
        name for name in by_lower_case if typed in name.split("_")
    ]
    if nearest:
        return f"Did you mean {bare(by_lower_case[nearest[0]])}?"
    listed = ", ".join(map(bare, known[:_MOST_CHOICES]))
    return f"Choose from {listed}{', …' if len(known) > _MOST_CHOICES else '.'}"


def bare(name: str) -> str:
    """A name for a message, in quotes only if it needs them."""
    return name if re.fullmatch(r"[\w-]{1,60}", name, re.ASCII) else shown(name, 60)


def fixed(value: float, digits: int) -> str:
    """A number with `digits` after the point, and never a minus before a zero."""
    return f"{round(float(value), digits) + 0.0:.{digits}f}"
