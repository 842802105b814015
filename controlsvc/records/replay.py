"""Runs the controller again on a record's inputs, and compares what comes out."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from controlsvc.errors import InvalidInput, Refused, shown
from controlsvc.link.tick import TICK
from controlsvc.protocol.commands import LoopCommand
from controlsvc.records import layout
from controlsvc.records.episode_notes import Start
from controlsvc.records.reader import RecordReader, decode_requests, open_record
from controlsvc.runtime.controller import Controller

_NOT_THE_CONTROLLERS = ("lateness", "compute_time")


class Difference(msgspec.Struct, frozen=True):
    tick: int
    fields: tuple[str, ...]


class Comparison(msgspec.Struct, kw_only=True):
    """How a replay compares with its record, bit for bit."""

    recorded_by: str  # the release
    identical: bool = False  # nothing differs, and no gap or damage hid anything
    ticks: int = 0  # that were replayed
    first_difference: Difference | None = None  # in any output
    torque_difference: float = 0.0  # the largest [N m or N], and where it is
    torque_tick: int | None = None
    torque_joint: str | None = None
    # Why the replay ended after `ticks`. A kill leaves a record that is cut, but sound.
    ending: Literal["end", "cut", "gap", "damage"] = "end"


def replay(
    path: str | os.PathLike[str], progress: Callable[[int], object] = lambda _: None
) -> Comparison:
    """Replay from the first tick to the end or the first gap. `progress` is told the ticks done."""
    with open_record(path) as reader:
        if any(each.name == Start.NAME for each in reader.metadata):
            raise InvalidInput(
                f"{reader.name} is an episode, which begins in mid-run. The controller's state "
                "there comes of all the ticks before, so it cannot be replayed. Plot it, or "
                "record the whole run as well, with `run --record`.",
                code="not_from_start",
            )
        comparison = Comparison(recorded_by=reader.version)
        rerun = None
        for ticks, requests, _ in reader.blocks():
            if not len(ticks):
                continue
            expected = comparison.ticks + 1 + np.arange(len(ticks))
            unbroken = int(np.cumprod(ticks["tick"] == expected).sum())
            if rerun is None and not unbroken:
                raise InvalidInput(
                    f"{reader.name} begins at tick {ticks['tick'][0]}, as a black box does. The "
                    "controller's state there comes of all the ticks before, so it cannot be "
                    "replayed. Plot it, or record a whole run with `run --record`.",
                    code="not_from_start",
                )
            rerun = rerun or _Rerun(reader)
            if unbroken:
                rerun.compare(ticks[:unbroken], requests, comparison)
                progress(comparison.ticks)
            if unbroken < len(ticks):
                comparison.ending = "gap"
                break
        else:
            if not reader.complete:
                comparison.ending = "damage" if reader.damaged else "cut"
    whole = comparison.ticks > 0 and comparison.ending in ("end", "cut")
    comparison.identical = whole and comparison.first_difference is None
    return comparison


class _Rerun:
    def __init__(self, reader: RecordReader) -> None:
        setup = reader.setup()
        joints = (*setup.robot.joints, *setup.robot.wheels)
        self._reader, self._joint_names = reader, [j.name for j in joints]
        self._controller = Controller(setup.robot, setup.drives)
        self._columns = _shared_columns(setup, reader.dtype)
        # By tick: a block can end between a request and its tick.
        self._waiting: dict[int, list[tuple[int, LoopCommand]]] = {}

    def compare(self, ticks: NDArray[Any], requests: bytes, result: Comparison) -> None:
        for number, tick, command in decode_requests(requests):
            self._waiting.setdefault(tick, []).append((number, self._decode(command)))
        recorded = np.zeros(len(ticks), TICK)
        for column in self._columns:
            stored = ticks[column.name].reshape(len(ticks), -1)
            column.values(recorded)[:] = stored[:, : column.length or 1]
        replayed = self._run(recorded)
        result.ticks += len(ticks)

        unequal = _bytes_of(recorded) != _bytes_of(replayed)
        differing = {
            column.name: rows.argmax()
            for column in self._columns
            if column.name not in _NOT_THE_CONTROLLERS
            and (rows := unequal[:, column.span].any(axis=1)).any()
        }
        if differing and result.first_difference is None:
            first = min(differing.values())
            fields = tuple(name for name, row in differing.items() if row == first)
            result.first_difference = Difference(int(ticks["tick"][first]), fields)
        errors = np.abs(recorded["command"]["torque"] - replayed["command"]["torque"])
        errors[np.isnan(errors)] = np.inf
        row, joint = np.unravel_index(errors.argmax(), errors.shape)
        if errors[row, joint] > result.torque_difference:
            result.torque_difference = float(errors[row, joint])
            result.torque_tick = int(ticks["tick"][row])
            result.torque_joint = self._joint_names[joint]

    def _run(self, recorded: NDArray[Any]) -> NDArray[Any]:
        """What the loop does with each tick's inputs, in the loop's order."""
        controller, replayed = self._controller, np.zeros_like(recorded)
        sample, record = _bytes_of(controller.record["sample"])[0], _bytes_of(controller.record)[0]
        inputs = recorded[["tick", "time", "missed_ticks"]].tolist()
        samples = _bytes_of(recorded["sample"].copy())
        for (tick, time, missed), given, out in zip(
            inputs, samples, _bytes_of(replayed), strict=True
        ):
            sample[:] = given
            if controller.rolling is not None:
                controller.rolling.recall()
            try:
                for number, command in self._waiting.pop(tick, ()):
                    with suppress(Refused):
                        controller.submit(number, command)
                controller.tick(time, missed)
            except Exception:
                controller.fail()
            out[:] = record
        return replayed

    def _decode(self, command: dict[str, Any]) -> LoopCommand:
        try:
            decoded: LoopCommand = msgspec.convert(command, LoopCommand)
        except msgspec.ValidationError as error:
            raise InvalidInput(
                f"{self._reader.name} holds a command that this release cannot read "
                f"({shown(str(error))}). Use controlsvc {shown(self._reader.version)}.",
                code="bad_record",
            ) from None
        return decoded


def _shared_columns(setup: layout.Setup, stored: np.dtype[Any]) -> list[layout.Column]:
    """What both this release and the record have. Fields, and entries of one, are only added."""
    return [
        column._replace(length=min(column.length or 1, math.prod(stored[column.name].shape)))
        for column in layout.columns(setup)
        if column.name in (stored.names or ()) and stored[column.name].itemsize
    ]


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A view of a contiguous array, with a row of bytes for each of its rows."""
    return array.view(np.uint8).reshape(len(array), -1)
