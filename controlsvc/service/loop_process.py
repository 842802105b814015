"""The gateway's hold on the loop process."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, cast

import msgspec

from controlsvc.children import module_command
from controlsvc.errors import ControlError
from controlsvc.link import channel
from controlsvc.link.requests import Packer
from controlsvc.link.tick import TICK
from controlsvc.protocol.commands import LoopCommand
from controlsvc.runtime.realtime import drop_priority

START_TIMEOUT_S = 900.0  # a first start compiles, on what may be a small computer
_decode_notice = msgspec.msgpack.Decoder(channel.Notice).decode


class LoopProcess:
    """Spawned at once, so that its imports overlap with the gateway's own start."""

    def __init__(self) -> None:
        self._requests, far_requests = channel.packet_pair()
        self._records, far_records = channel.packet_pair()
        with far_requests, far_records:
            descriptors = (far_requests.fileno(), far_records.fileno())
            self._process = subprocess.Popen(
                module_command("controlsvc.runtime.loop", *map(str, descriptors)),
                stdin=subprocess.PIPE,
                stdout=sys.__stderr__,
                pass_fds=descriptors,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C and Ctrl-Z
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        self.pid = self._process.pid
        self.descriptor = self._records.fileno()
        self.ended = False  # it has closed its records' socket
        self._running = False
        self._packer: Packer  # once there is a robot
        self._requests.setblocking(False)
        self._records.setblocking(False)
        self._has_notice, self._has_record = select.poll(), select.poll()
        self._has_notice.register(self._requests, select.POLLIN)
        self._has_record.register(self._records, select.POLLIN)

    def start(
        self, setup: channel.Setup, report: Callable[[channel.Progress], None]
    ) -> channel.Ready:
        """Wait until the driver is open. Raises what the loop raised."""
        self._packer = Packer(setup.robot)
        with suppress(BrokenPipeError), cast(IO[bytes], self._process.stdin) as pipe:
            pipe.write(msgspec.msgpack.encode(setup))
        deadline = time.monotonic() + START_TIMEOUT_S
        while self._has_notice.poll(1000 * max(deadline - time.monotonic(), 0)):
            match self.notice():
                case channel.Progress() as progress:
                    report(progress)
                case channel.Ready() as ready:
                    self._running = True
                    return ready
                case channel.StartFailed() as failure:
                    raise failure.error()
                case channel.Signalled():
                    raise KeyboardInterrupt
                case _:
                    break
        raise ControlError(
            "The loop process did not start. Anything that it printed is above.", code="loop_died"
        )

    def transmit(self, number: int, command: LoopCommand) -> bool:
        """Send a request that `Packer.check` has passed. False if the link cannot take it now."""
        try:
            self._requests.send(self._packer.pack(number, command).data)
        except OSError:
            return False
        return True

    def record(self) -> bytes | None:
        """The used bytes of the next TICK record, if one waits."""
        if not self._has_record.poll(0):
            return None
        record = self._records.recv(TICK.itemsize)
        self.ended = not record
        return record or None

    def notice(self) -> channel.Notice | None:
        """The next notice, if one waits."""
        with suppress(ConnectionError):
            if self._has_notice.poll(0) and (
                packet := self._requests.recv(channel.MAX_PACKET_BYTES)
            ):
                return _decode_notice(packet)
        return None

    def kill(self) -> None:
        """End it now, with any process that its driver started. Drives meet their timeout."""
        if self._process.returncode is None:
            drop_priority(self.pid)
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.ended = True

    def close(self) -> None:
        """Let go. A loop that still runs is left to hold, lower the arm and exit by itself."""
        self._requests.close()
        self._records.close()
        if self._running and not self.ended:
            return
        if self._running:  # it may still be closing its driver
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5.0)
        self.kill()
        self._process.wait()
        cast(IO[bytes], self._process.stdin).close()
