"""Reads the columns `time`, `JOINT.q` and `JOINT.torque` of a CSV, however it was saved."""

import csv
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice

import numpy as np

from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array
from controlsvc.text import bare

MAX_LINES_ABOVE_HEADER = 100

_DELIMITERS = ",;\t| "
_ROWS_THAT_SET_THE_MARK = 1000
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")  # a StringIO takes 4 bytes a character
_UNIT = re.compile(r"(.*?)[(\[]([^(\[]*)[)\]]")
_SI_UNITS = {
    "time": ("s", "sec", "seconds"),
    "q": ("rad", "m"),
    "link_q": ("rad", "m"),
    "torque": ("nm", "n"),
}
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
# Thousands are taken only beside a decimal mark: alone, 1.234 could be either.
_GROUPED = {
    ".": re.compile(r"[-+]?\d{1,3}([,' \u00a0\u202f’]\d{3})+\.\d*"),
    ",": re.compile(r"[-+]?\d{1,3}([.' \u00a0\u202f’]\d{3})+,\d*"),
}


def read_csv(text: str, name: str, joints: Sequence[str]) -> Array:
    """(rows, 1 + 2 n): time, positions and torques; NaN in an empty cell. Raises InvalidInput.

    If any joint has a column `JOINT.link_q`, n more columns follow.
    """
    wanted = ["time", *(f"{joint}.{part}" for part in ("q", "torque") for joint in joints)]
    lines = (found[0] for found in _LINE.finditer(text))
    header_line, delimiter, header = _find_header(lines, name, wanted)
    of_links = [f"{joint}.link_q" for joint in joints]
    labels = {_label(cell)[0] for cell in header}
    given = [column.casefold() in labels for column in of_links]
    columns = _columns(header, name, [*wanted, *compress(of_links, given)])
    rows = _rows(lines, name, delimiter, header, header_line)
    first = list(islice(rows, _ROWS_THAT_SET_THE_MARK))
    cells = [row[column] for _, row in first for column in columns]
    marks = [cell[max(cell.rfind(","), cell.rfind("."), 0) :][:1] for cell in cells]
    mark = "," if marks.count(",") > marks.count(".") else "."

    values, latest = array("d"), -math.inf
    for line, row in chain(first, rows):
        for column in columns:
            try:
                values.append(_number(row[column], mark))
            except ValueError:
                raise _error(
                    f"{name}, line {line}: {shown(row[column])} under {shown(header[column])} is "
                    f"not a number like {shown(f'-1{mark}5')}. Write plain numbers, all with the "
                    "same decimal mark, and delete rows of text below the header."
                ) from None
        time = values[-len(columns)]
        if time < latest:
            raise _error(
                f"{name}, line {line}: time goes back from {latest!r} to {time!r}. Sort the rows "
                "by time; or, if two logs were joined, add to the second one's times."
            )
        latest = time if math.isfinite(time) else latest
    table = np.frombuffer(values).reshape(-1, len(columns))
    for title, numbers in zip(wanted, table.T, strict=False):
        if len(table) and not np.isfinite(numbers).any():
            raise _error(f"{name} has no number under {shown(title)}. Log that too.")
    if not any(given):
        return table
    link_q = np.full((len(table), len(joints)), np.nan)
    link_q[:, given] = table[:, len(wanted) :]
    return np.hstack([table[:, : len(wanted)], link_q])


def _find_header(lines: Iterator[str], name: str, wanted: list[str]) -> tuple[int, str, list[str]]:
    """Its line's number, its delimiter and its cells."""
    ends = re.compile(r"\.(q|torque)$")
    for number, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER + 1), start=1):
        line = line.lstrip("#\ufeff")[: csv.field_size_limit()]
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            labels = [_label(cell)[0] for cell in cells]
            # A title may well speak of time, or of a column; but only with spaces between.
            needed = 2 if delimiter != " " else len(wanted)
            if sum(label == "time" or bool(ends.search(label)) for label in labels) >= needed:
                return number, delimiter, cells
    raise _error(
        f"{name} is no record, and has no header like {shown(','.join(_example(wanted)), 120)} in "
        f"its first {MAX_LINES_ABOVE_HEADER} lines. Name the columns so; save a workbook as CSV."
    )


def _example(wanted: list[str]) -> list[str]:
    return [wanted[0], wanted[1], wanted[1 + len(wanted) // 2], "…"]


def _label(cell: str) -> tuple[str, str]:
    """A header's cell as a name, and the unit in brackets after it, if any."""
    cell = cell.strip().casefold()
    found = _UNIT.fullmatch(cell) if len(cell) < 300 else None
    return (found[1].strip(), found[2]) if found else (cell, "")


def _columns(header: list[str], name: str, wanted: list[str]) -> list[int]:
    labels = [_label(cell) for cell in header]
    found = {
        column: [i for i, cell in enumerate(header) if cell.strip() == column]
        or [i for i, (label, _) in enumerate(labels) if label == column.casefold()]
        for column in wanted
    }
    if missing := [bare(column) for column, places in found.items() if not places]:
        raise _error(
            f"{name} has no column {', '.join(missing)}. It needs time, and JOINT.q and "
            f"JOINT.torque for each joint of the URDF. Its header is {shown(header, 300)}."
        )
    for column, (first, *others) in found.items():
        if others:
            raise _error(f"{name} has the column {shown(column)} twice. Delete one.")
        unit, known = labels[first][1], _SI_UNITS[column.rpartition(".")[2]]
        if unit and re.sub(r"[\s·⋅*.-]", "", unit) not in known:
            raise _error(
                f"{name} has the column {shown(header[first])}. Convert it to SI: s; rad and "
                "N m at the joint; or m and N."
            )
    return [places[0] for places in found.values()]


def _rows(
    lines: Iterator[str], name: str, delimiter: str, header: list[str], header_line: int
) -> Iterator[tuple[int, list[str]]]:
    """Those with something in them, with their lines' numbers; each as long as the header."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            line = header_line + reader.line_num
            if not "".join(row).strip() or row == header or row[0].startswith("# "):
                continue
            if "".join(row[len(header) :]).strip():
                raise _error(
                    f"{name}, line {line} has {len(row)} cells, and the header {len(header)}. "
                    "With decimal commas, save it with semicolons between the cells."
                )
            yield line, row + [""] * (len(header) - len(row))
    except csv.Error as error:
        line = header_line + reader.line_num
        raise _error(f"{name}, near line {line}: {error}. Check its quotation marks.") from None


def _number(cell: str, mark: str) -> float:
    try:
        return float(cell if mark == "." else cell.replace(".", "?").replace(",", "."))
    except ValueError:
        cell = cell.strip().replace("\u2212", "-")
    if cell.casefold() in _MISSING:
        return math.nan
    if grouped := _GROUPED[mark].fullmatch(cell):
        cell = cell.replace(grouped[1][0], "")
    return float(cell if mark == "." else cell.replace(".", "?").replace(",", "."))


def _error(message: str) -> InvalidInput:
    return InvalidInput(message, code="bad_log")
