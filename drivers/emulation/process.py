"""The emulators in a child process, which ends when its parent does, however that ends."""

import mmap
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO, Any, Literal, TypeAlias

import msgspec

from controlsvc.children import module_command
from controlsvc.config.schema import Robot
from controlsvc.errors import ControlError, DriverError

from ..plant import Flaws
from .server import Server

_START_WITHIN = 300.0  # [s]: a first start compiles the plant
_PRIORITY = 40  # real-time, where allowed, and below a loop's

_Arm: TypeAlias = tuple[Robot, Literal["sim", "mujoco"], Flaws, str | None]
_Answer: TypeAlias = dict[str, str] | tuple[str, str]  # the devices, or an error's text and code


class EmulatorProcess:
    def __init__(
        self, robot: Robot, engine: Literal["sim", "mujoco"], flaws: Flaws, scene: str | None = None
    ) -> None:
        shared = os.memfd_create("controlsvc-emulator")
        os.ftruncate(shared, 8)
        self._served_until = memoryview(mmap.mmap(shared, 8)).cast("d")
        # In its own session, so that a Ctrl-C leaves the drives there while the arm is lowered.
        self._child = subprocess.Popen(
            module_command(__name__, str(shared)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[shared],
            start_new_session=True,
        )
        os.close(shared)
        try:
            self.devices = self._start((robot, engine, flaws, scene))
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def served_until(self) -> float:
        """On the monotonic clock: the requests sent before this have been answered."""
        return self._served_until[0]

    def close(self) -> None:
        self._child.kill()
        with suppress(OSError, ValueError):
            self._child.communicate()

    def _start(self, arm: _Arm) -> dict[str, str]:
        source, sink = self._child.stdout, self._child.stdin
        assert source is not None
        assert sink is not None
        with suppress(OSError, EOFError):
            _send(sink, arm)
            if select.select([source], [], [], _START_WITHIN)[0]:
                answer: _Answer = _receive(source, _Answer)
                if isinstance(answer, dict):
                    return answer
                raise DriverError(answer[0], code=answer[1])
        raise DriverError("The emulators did not start. Run `controlsvc emulate` to see why.")


def _send(pipe: IO[bytes], value: _Arm | _Answer) -> None:
    body = msgspec.msgpack.encode(value, enc_hook=lambda array: array.tolist())
    pipe.write(len(body).to_bytes(4, "big") + body)
    pipe.flush()


def _receive(pipe: IO[bytes], kind: Any) -> Any:
    if not (size := int.from_bytes(pipe.read(4), "big")):
        raise EOFError
    return msgspec.msgpack.decode(pipe.read(size), type=kind)


def _main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # a service manager signals every process at once
    # Anything that a library prints must not reach the parent as an answer.
    parent = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    served_until = memoryview(mmap.mmap(int(sys.argv[1]), 8)).cast("d")
    with suppress(EOFError, BrokenPipeError):
        robot, engine, flaws, scene = _receive(sys.stdin.buffer, _Arm)
        try:
            server = Server(robot, engine, flaws, {}, scene)
        except ControlError as error:
            _send(parent, (error.message, error.code))
            return
        _send(parent, server.devices)
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(_PRIORITY))

        def parent_lives() -> bool:
            served_until[0] = server.served_until
            return not select.select([sys.stdin], [], [], 0)[0]

        server.serve(parent_lives)


if __name__ == "__main__":
    _main()
