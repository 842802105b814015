"""Writes a record: a whole run, or the black box of a fault."""

import time
from collections import deque
from importlib.metadata import version
from typing import IO, TYPE_CHECKING

import msgspec
import numpy as np
from mcap.writer import Writer

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.link.description import describe
from controlsvc.link.tick import TICK
from controlsvc.protocol.commands import LoopCommand
from controlsvc.records import layout
from controlsvc.records.episode_notes import Note
from controlsvc.records.ros_channels import RosChannels

if TYPE_CHECKING:
    from typing_extensions import Self

FLUSH_PERIOD_S = 0.5  # of ticks that a kill can cost, on top of those not yet handed over


class RecordWriter:
    """Writes MCAP to a new binary `file`, which `close` closes. OSError passes through.

    It waits for the disk, so it belongs neither in the loop nor in the gateway's main thread.

    Args:
        now_ns: the present time on the ticks' clock; by default they are on the monotonic one.
    """

    def __init__(
        self,
        file: IO[bytes],
        robot: Robot,
        drives: DriverInfo,
        *notes: Note,
        now_ns: int | None = None,
    ) -> None:
        self.time = 0.0  # of the last tick that was written
        self._file = file
        self._mcap = mcap = Writer(file)
        # Messages carry the wall clock, to line up with other logs. A later jump of it is ignored.
        self._epoch_ns = time.time_ns() - (time.monotonic_ns() if now_ns is None else now_ns)
        self._waiting: deque[tuple[int, LoopCommand]] = deque()
        self._next_tick: int | None = None
        self._next_flush = 0.0

        setup = layout.Setup(robot, drives)
        columns = layout.columns(setup)
        self._positions = layout.byte_positions(columns)
        release = version("controlsvc")
        mcap.start(layout.PROFILE, f"controlsvc {release}")
        mcap.add_metadata(
            layout.METADATA, {"format": str(layout.FORMAT_VERSION), "version": release}
        )
        for note in notes:
            self.write_note(note)
        description = msgspec.json.encode(describe(robot, drives))
        mcap.add_attachment(0, 0, layout.DESCRIPTION, "application/json", description)
        # Not JSON, which has no word for the infinite range of a continuous joint.
        mcap.add_attachment(
            0, 0, layout.SETUP, "application/msgpack", msgspec.msgpack.encode(setup)
        )
        self._ticks = self._add_channel(layout.TICKS, "Tick", layout.tick_schema(columns))
        self._requests = self._add_channel(layout.REQUESTS, "Request", layout.REQUEST_SCHEMA)
        self._gaps = self._add_channel(layout.GAPS, "Gap", layout.GAP_SCHEMA)
        self._ros = RosChannels(mcap, robot)
        self.flush()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write_note(self, note: Note) -> None:
        self._mcap.add_metadata(note.NAME, note.stored())

    def write_request(self, number: int, command: LoopCommand) -> None:
        """Call in order, at any time before the tick whose `last_request` reaches `number`."""
        self._waiting.append((number, command))

    def write_ticks(self, records: bytes) -> None:
        """Add whole TICK records. A jump in their `tick` is marked as a gap."""
        ticks = np.frombuffer(records, TICK)
        bodies = ticks.view(np.uint8).reshape(-1, TICK.itemsize).take(self._positions, axis=1)
        heads = ticks[["tick", "time", "last_request"]].tolist()
        for row, ((tick, now, last_request), body) in enumerate(zip(heads, bodies, strict=True)):
            stamp = self._epoch_ns + round(now * 1e9)
            if self._next_tick is not None and tick > self._next_tick:
                gap = layout.GAP.pack(layout.CDR_HEADER, self._next_tick, tick - self._next_tick)
                self._mcap.add_message(self._gaps, stamp, gap, stamp)
            self._next_tick, self.time = tick + 1, now
            while self._waiting and self._waiting[0][0] <= last_request:
                number, command = self._waiting.popleft()
                text = msgspec.json.encode(command) + b"\0"
                head = layout.REQUEST_HEAD.pack(layout.CDR_HEADER, number, tick, len(text))
                self._mcap.add_message(self._requests, stamp, head + text, stamp)
            self._mcap.add_message(self._ticks, stamp, layout.CDR_HEADER + body.tobytes(), stamp)
            if self._ros.is_due(now):
                self._ros.write(stamp, ticks[row])
            if now >= self._next_flush:
                self._next_flush = now + FLUSH_PERIOD_S
                self.flush()

    def flush(self) -> None:
        """Hand all ticks so far to the operating system, where a kill cannot lose them."""
        self._mcap.flush()  # type: ignore[no-untyped-call]

    def finish(self) -> None:
        """Write the index, in place of `close`: the file stays open."""
        self._mcap.finish()  # type: ignore[no-untyped-call]
        self._file.flush()

    def close(self) -> None:
        """Write the index, and close the file even if that fails."""
        if not self._file.closed:
            with self._file:
                self.finish()

    def _add_channel(self, topic: str, name: str, definition: str) -> int:
        schema = self._mcap.register_schema(
            f"controlsvc_msgs/msg/{name}", "ros2msg", definition.encode()
        )
        channel: int = self._mcap.register_channel(
            topic, "cdr", schema, {"offered_qos_profiles": ""}
        )
        return channel
