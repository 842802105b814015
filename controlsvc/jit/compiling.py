"""A long compilation, shared among the cores, and how far it has come.

Helper processes take kernels from a queue and leave them in the cache. Nothing rests on them:
what they fail to leave there is compiled when it is first called, as it would be anyway.
"""

import ctypes
import gc
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba.core import event

from controlsvc import jit
from controlsvc.children import module_command

Call = tuple[Any, ...]
"""A kernel, and then arguments of the types to compile it for."""

_STEPS = 50  # so few reports fit a socket's buffer, even if nobody reads them
_COLLECT_EVERY = 200_000  # new objects. At Python's 700, a tenth of the time goes on collecting
_MOST_HELPERS = 3  # each takes 400 MB, and `plan` alone is a third of the work
_HELPERS_DEADLINE_S = 300.0
_PR_SET_PDEATHSIG = 1


class _Counter(event.Listener):
    def __init__(self, report: Callable[[float], None]) -> None:
        self._report = report
        self._compiled: set[object] = set()
        self.step, self.processes = -1, 1

    def on_start(self, event: Any) -> None:
        done = self.processes * len(self._compiled)  # the helpers are about as far
        step = min(_STEPS * done // max(len(jit.declared), 1), _STEPS - 1)
        if step > self.step:
            self.step = step
            self._report(step / _STEPS)

    def on_end(self, event: Any) -> None:
        self._compiled |= {event.data["dispatcher"].py_func} & jit.declared


@contextmanager
def compiling(
    report: Callable[[float], None], calls: Mapping[int, Call], helper: str
) -> Iterator[None]:
    """Compile what the block calls, and `calls`. The module `helper` knows those by their numbers.

    It reports a fraction that rises from 0 to 1; nothing if all is cached. That counts against all
    the kernels that are imported, so it jumps to 1 if some are not needed.
    """
    counter = _Counter(report)
    with ExitStack() as stack:
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_COLLECT_EVERY)
        stack.enter_context(event.install_listener("numba:compile", counter))
        missing = bytes(number for number, call in calls.items() if _is_missing(call))
        queue, end = os.pipe()
        stack.callback(os.close, queue)
        os.write(end, missing)
        os.close(end)
        helpers = [*_start_helpers(helper, queue, len(missing) - 1, stack)]
        counter.processes += len(helpers)
        yield
        _compile_from(queue, calls)
        deadline = time.monotonic() + _HELPERS_DEADLINE_S
        for each in helpers:
            with suppress(subprocess.TimeoutExpired):
                each.wait(deadline - time.monotonic())
    if counter.step >= 0:
        report(1.0)


def compile_for_parent(calls: Sequence[Call]) -> None:
    """A helper's whole work."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
    if os.getppid() == int(sys.argv[1]):  # or it died before that
        gc.set_threshold(_COLLECT_EVERY)
        _compile_from(sys.stdin.fileno(), calls)
    os._exit(0)  # freeing all that numba has made would keep the parent waiting


def _start_helpers(
    module: str, queue: int, most: int, stack: ExitStack
) -> Iterator[subprocess.Popen[bytes]]:
    command, quiet = module_command(module, str(os.getpid())), subprocess.DEVNULL
    for _ in range(min(most, len(os.sched_getaffinity(0)) - 1, _MOST_HELPERS)):
        with suppress(OSError):
            helper = subprocess.Popen(command, stdin=queue, stdout=quiet, stderr=quiet)
            stack.enter_context(helper)
            stack.callback(helper.kill)
            yield helper


def _compile_from(queue: int, calls: Mapping[int, Call] | Sequence[Call]) -> None:
    while number := os.read(queue, 1):
        call = calls[number[0]]
        call[0].compile(_signature(call))


def _is_missing(call: Call) -> bool:
    """From a cache that could hold it."""
    return isinstance(call[0], jit.Kernel) and call[0].is_missing(_signature(call))


def _signature(call: Call) -> tuple[Any, ...]:
    return tuple(map(jit.type_of, call[1:]))
