"""Readings to fit, from a file: a record, or a CSV from any controller."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from mcap.writer import MCAP0_MAGIC

from controlsvc.commissioning.csv_log import read_csv
from controlsvc.commissioning.excitation import Leg
from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array
from controlsvc.records.reader import RecordReader
from controlsvc.text import choices, decode_file

MAX_CSV_BYTES = 256 << 20
MAX_TICKS = 4_000_000


@dataclass(frozen=True)
class Log:
    name: str  # of the file, as it is shown in messages
    readings: Leg  # in order of time, which starts at zero; all finite but for link_q
    notes: list[str]  # on what was left out


def read_log(path: Path, joints: Sequence[str]) -> Log:
    """The readings of `joints`. Raises InvalidInput."""
    name = shown(str(path), 200)
    try:
        with open(path, "rb") as file:
            is_record = file.peek().startswith(MCAP0_MAGIC)
            table, notes = (_from_record if is_record else _from_csv)(file, name, joints)
    except OSError as error:
        raise InvalidInput(f"Cannot read {name}: {error.strerror}.", code="bad_log") from None
    whole = np.isfinite(table[:, : 1 + 2 * len(joints)]).all(axis=1)
    if whole.sum() < 2:
        lack = "in which the drives are on" if is_record else "with a number in every column"
        raise InvalidInput(f"{name} has fewer than two readings {lack}.", code="bad_log")
    if not (is_record or whole.all()):
        notes.append(
            f"Rows that lack a number were left out: {(~whole).sum():,} of {len(table):,}."
        )
    time, q, torque, link_q = np.split(table[whole], 1 + len(joints) * np.arange(3), axis=1)
    return Log(
        name, Leg(time[:, 0] - time[0, 0], q, torque, link_q if link_q.size else None), notes
    )


def _from_csv(file: IO[bytes], name: str, joints: Sequence[str]) -> tuple[Array, list[str]]:
    data = file.read(MAX_CSV_BYTES + 1)
    if len(data) > MAX_CSV_BYTES:
        raise InvalidInput(
            f"{name} is over {MAX_CSV_BYTES >> 20} MiB. Keep a few minutes in which the arm "
            "moves, and only the columns of time, position and torque.",
            code="bad_log",
        )
    return read_csv(decode_file(data), name, joints), []


def _from_record(file: IO[bytes], name: str, joints: Sequence[str]) -> tuple[Array, list[str]]:
    """Rows of time, positions and torques; NaN where a drive was off, or gave no new reading."""
    try:
        reader = RecordReader(file, name)
    except InvalidInput as error:
        advice = "Of another program's MCAP, export a CSV."
        raise InvalidInput(f"{error.message} {advice}", code=error.code) from None
    recorded = reader.description.joint_names
    for joint in joints:
        if joint not in recorded:
            raise InvalidInput(
                f"{name} is a record of {shown(reader.description.name)}, which has no joint "
                f"{shown(joint)}. {choices(joint, recorded)}",
                code="bad_log",
            )
    own, parts, count = [recorded.index(joint) for joint in joints], [], 0
    for block in reader.blocks():
        ticks = block.ticks
        if (count := count + len(ticks)) > MAX_TICKS:
            raise InvalidInput(
                f"{name} has over {MAX_TICKS:,} ticks. Record a few minutes of motion.",
                code="bad_log",
            )
        q, torque, powered, unanswered = (
            ticks[f"sample_{field}"][:, own] for field in ("q", "torque", "powered", "unanswered")
        )
        fresh = powered.all(axis=1) & ~unanswered.any(axis=1)
        parts.append(np.column_stack([np.where(fresh, ticks["time"], np.nan), q, torque]))
    cut = "The record was cut short or is damaged. This is the fit of what came before."
    return np.concatenate(parts), [] if reader.complete else [cut]
