"""Reading a robot file from disk, and changing one without losing what its author wrote."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import tomli

from controlsvc.config.checking import Problem, check_table, file_error, subkey
from controlsvc.config.groups import check_grouped
from controlsvc.config.schema import FORMAT_VERSION, RobotFile
from controlsvc.errors import RobotFileError, shown
from controlsvc.text import decode_file

MAX_FILE_BYTES = 256 * 1024
MAX_NESTING = 16
_INTEGERS = range(-(2**63), 2**64)  # what MessagePack can carry to the loop and into a record

# One that is never closed runs to its end, so that nothing is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*"{0,5}|"(?:[^"\\\n]|\\.)*"?'''
    r"""|'''(?:[^']|'(?!''))*'{0,5}|'[^'\n]*'?|#[^\n]*""",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[ \t]*[\w-]+[ \t]*){{{MAX_NESTING}}}")

_TOML_ADVICE = (
    (r"[“”‘’]", 'Use plain "quotes".'),
    (r"=\s*-?\d+,\d", "Write decimals with a point."),
    (r"=\s*(True|False|yes|no)\b", "Write true or false, in lower case."),
    (r"[=\[,]\s*-?\.\d|\d\.(?!\d)", "Put a digit on both sides of a decimal point."),
    (r"=\s*[A-Za-z/]", 'Put text in "quotes"; numbers cannot be formulas.'),
    (r"\\", "Write paths with / or in 'single quotes'."),
)


def read_settings(path: Path) -> RobotFile:
    """The checked tables of the robot file at `path`."""
    return parse_settings(str(path), _read_text(path))


def read_toml(path: Path) -> dict[str, Any]:
    """The values in the robot file at `path`, unchecked but for the limits on its size."""
    return _parse_toml(str(path), _plain(_read_text(path)))


def read_values(path: Path) -> dict[str, Any]:
    """The values in the robot file at `path`, if its format is one that can be read."""
    return _parse_values(str(path), _read_text(path))


def parse_settings(source: str, text: str) -> RobotFile:
    """The checked tables in `text`. `source` names the file in errors."""
    return check_table(source, "", _parse_values(source, text), RobotFile)


def _check(source: str, text: str) -> None:
    values = _parse_values(source, text)
    if values.get("groups"):
        check_grouped(source, values)
    else:
        check_table(source, "", values, RobotFile)


def _parse_values(source: str, text: str) -> dict[str, Any]:
    values = _parse_toml(source, _plain(text))
    version = values.get("format")
    if version is None:
        raise file_error(
            source, Problem("format", None, f"Begin the file with: format = {FORMAT_VERSION}")
        )
    if isinstance(version, int) and version > FORMAT_VERSION:
        remedy = (
            f"This file is for a newer controlsvc; this one reads format {FORMAT_VERSION}. "
            "Upgrade controlsvc."
        )
        raise file_error(source, Problem("format", version, remedy))
    return values


def update_robot_file(
    path: str | os.PathLike[str],
    changes: Mapping[tuple[str, ...], Any],
) -> Path:
    """Set keys in a robot file, and return the path of a copy of the file as it was.

    `changes` maps keys such as ("joints", "elbow", "coulomb") to plain Python values; None
    removes a key. Comments, order and line endings are kept. The file is replaced in one step,
    and only if it then holds just what was meant.
    """
    path = Path(path).resolve()  # through a link, change the file and keep the link
    before = _read_text(path)
    _check(str(path), before)
    meant = _leaves(tomli.loads(_plain(before)))
    for key, value in changes.items():
        meant = {k: v for k, v in meant.items() if k[: len(key)] != key} | _leaves(value, key)
    # Beneath a dotted key tomlkit gives a new table the wrong header, so there it goes inline.
    for inline in False, True:
        after = _edited(_plain(before), changes, inline)
        with suppress(tomli.TOMLDecodeError):
            if _leaves(tomli.loads(after)) == meant:
                break
    else:
        lines = (f"{reduce(subkey, key, '')} = {value!r}" for key, value in changes.items())
        raise RobotFileError(
            f"{shown(str(path), 300)} is laid out so that it cannot be edited safely, and is "
            f"unchanged. Set these by hand: {'; '.join(lines)}."
        )
    _check(str(path), after)
    backup = _unused_backup_name(path)
    write_atomically(backup, path.read_bytes(), like=path)
    after = after.replace("\n", "\r\n") if "\r\n" in before else after
    write_atomically(path, after.encode(), like=path)
    return backup


def _edited(text: str, changes: Mapping[tuple[str, ...], Any], inline: bool) -> str:
    import tomlkit  # slow to import, and the daemon never needs it

    document = tomlkit.parse(text.removesuffix("\n") + "\n")
    for (*tables, name), value in changes.items():
        table: MutableMapping[str, Any] = document
        for depth, key in enumerate(tables, start=1):
            if key not in table and (inline or isinstance(table, tomlkit.items.InlineTable)):
                table[key] = tomlkit.inline_table()
            elif key not in table:
                table[key] = tomlkit.table(is_super_table=depth < len(tables))
            table = table[key]
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value
    return tomlkit.dumps(document)


def _leaves(value: Any, key: tuple[str, ...] = ()) -> dict[tuple[Any, ...], Any]:
    """Each number, text and flag within `value`, by the keys that lead to it."""
    found = _walk(value, key)
    return {path: leaf for path, leaf in found if not isinstance(leaf, dict | list | tuple | None)}


def write_atomically(path: Path, content: bytes, *, like: Path) -> None:
    """Replace `path` in one step, so that a crash leaves the old file or the new one.

    The file takes the permissions of the file `like`.
    """
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".controlsvc-") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(like, draft)
            draft.replace(path)
    except OSError as error:
        raise RobotFileError(
            f"Cannot write {shown(str(path), 300)}: {error.strerror}. "
            "Copy the robot's folder to a place where you can write."
        ) from None


def _unused_backup_name(path: Path) -> Path:
    number = 1
    while (backup := path.with_name(f"{path.name}.{number}.bak")).exists():
        number += 1
    return backup


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise RobotFileError(f"Cannot read {shown(str(path), 300)}: {error.strerror}.") from None
    if len(raw) > MAX_FILE_BYTES:
        raise RobotFileError(
            f"{shown(str(path), 300)} is over {MAX_FILE_BYTES // 1024} kB, "
            "which is too large for a robot file. Check the path."
        )
    return decode_file(raw)


def _plain(text: str) -> str:
    """With any line ends, and with the no-break spaces of text pasted from a web page."""
    return re.sub(r"\r\n?", "\n", text).replace("\u00a0", " ")


def _parse_toml(source: str, text: str) -> dict[str, Any]:
    too_deep = RobotFileError(
        f"{shown(source, 300)} nests more than {MAX_NESTING} levels deep. "
        "Check its brackets and its dotted keys."
    )
    # tomli's time and memory grow with the square of a dotted key's length.
    if _LONG_KEY.search(_STRING_OR_COMMENT.sub("_", text)):
        raise too_deep
    try:
        values = tomli.loads(text)
    except RecursionError:
        raise too_deep from None
    except tomli.TOMLDecodeError as error:
        raise RobotFileError(_syntax_message(source, text, str(error))) from None
    except ValueError:  # Python's own limit on decimal digits
        raise _too_long(source, "A whole number") from None
    for path, value in _walk(values):
        if isinstance(value, dict | list) and len(path) >= MAX_NESTING:
            raise too_deep
        if isinstance(value, int) and value not in _INTEGERS:
            key = reduce(subkey, (part for part in path if isinstance(part, str)), "")
            raise _too_long(source, key)
    return values


def _walk(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each value within `value`, outer ones first, with the keys and indices that lead to it."""
    yield path, value
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, (*path, key))


def _too_long(source: str, what: str) -> RobotFileError:
    return RobotFileError(
        f"{what} in {shown(source, 300)} has over 64 bits. Give a smaller number."
    )


def _syntax_message(source: str, text: str, reason: str) -> str:
    message = f"{shown(source, 300)} is not valid TOML: {shown(reason, 200)[1:-1]}."
    place = re.search(r"at line (\d+)", reason)
    if place is None:
        return f"{message} Check that every bracket and quote is closed."
    line = text.split("\n")[int(place[1]) - 1][:200]
    if re.match(r"Cannot (declare|overwrite)", reason):
        advice = "Give each key and each [table] once."
    else:
        advice = next(
            (advice for pattern, advice in _TOML_ADVICE if re.search(pattern, line.split("#")[0])),
            "A line is `key = value`, `[table]` or a `# comment`.",
        )
    return f"{message}\n  {shown(line, 100)}\n    {advice}"
