"""A daemon as a child process, for the demo, benchmarks and tests."""

import select
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, cast

import msgspec

from controlsvc.children import module_command
from controlsvc.errors import ControlError
from controlsvc.link import channel
from controlsvc.service.loop_process import START_TIMEOUT_S

END_TIMEOUT_S = 90.0  # enough to park


class Listening(msgspec.Struct, frozen=True, tag=True):
    """What `controlsvc run --json` prints once it serves."""

    endpoint: str
    state_endpoint: str
    pid: int
    loop_pid: int
    realtime_missing: tuple[str, ...]


@dataclass(frozen=True)
class Launched:
    endpoint: str
    state_endpoint: str
    loop_pid: int
    process: subprocess.Popen[bytes]  # the gateway's


@contextmanager
def launch(
    *arguments: str,
    progress: Callable[[str, float | None], None] = lambda *_: None,
    log: IO[Any] | None = None,
    env: dict[str, str] | None = None,
) -> Iterator[Launched]:
    """Run `controlsvc run ARGUMENTS` until the block, or this process, ends.

    It listens on a free port unless the arguments give an endpoint. Its log goes to `log`;
    without one, only its errors are shown. Raises the ControlError that stops it from starting.
    """
    command = module_command("controlsvc", "run", "--supervised")
    command += ["--endpoint", "tcp://127.0.0.1:0", *([] if log else ["--quiet"]), *arguments]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
    process = subprocess.Popen(command, bufsize=0, start_new_session=True, env=env, **pipes)
    with cast(IO[bytes], process.stdout) as events:
        try:
            listening = _await_start(events, progress)
            yield Launched(
                listening.endpoint, listening.state_endpoint, listening.loop_pid, process
            )
        finally:
            cast(IO[bytes], process.stdin).close()  # which the daemon takes as SIGTERM
            try:
                process.wait(END_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _await_start(events: IO[bytes], progress: Callable[[str, float | None], None]) -> Listening:
    while select.select([events], [], [], START_TIMEOUT_S)[0] and (line := events.readline()):
        match msgspec.json.decode(line, type=Listening | channel.Progress | channel.StartFailed):
            case Listening() as listening:
                return listening
            case channel.Progress(activity, fraction):
                progress(activity, fraction)
            case channel.StartFailed() as failure:
                raise failure.error()
    raise ControlError("The daemon did not start. What it printed is in its log.", code="no_start")
