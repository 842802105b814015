"""A long compilation, shared among the cores.

Helper processes take kernels from a queue and leave them in the cache. Nothing rests on them:
what they fail to leave there is compiled when it is first called, as it would be anyway.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from controlsvc import jit
from controlsvc.children import module_command
from controlsvc.jit.compiling import compiling

Call = tuple[Any, ...]
"""A kernel, and then arguments of the types to compile it for."""

_MOST_HELPERS = 3  # `plan` alone is a third of the work
_MEMORY_FOR_EACH = 2**30  # [bytes] that the machine must have; a helper takes about half
_HELPERS_DEADLINE_S = 300.0
_PR_SET_PDEATHSIG = 1


@contextmanager
def sharing(calls: Mapping[int, Call], helper: str) -> Iterator[int]:
    """Have `calls` in the cache once the block ends. Gives how many helpers work meanwhile.

    They run the module `helper`, which knows the calls by their numbers, all below 256.
    """
    with ExitStack() as stack:
        missing = bytes(number for number, call in calls.items() if _is_missing(call))
        queue, end = os.pipe()
        stack.callback(os.close, queue)
        os.write(end, missing)
        os.close(end)
        helpers = [*_start_helpers(helper, queue, len(missing) - 1, stack)]
        yield len(helpers)
        _compile_from(queue, calls)
        deadline = time.monotonic() + _HELPERS_DEADLINE_S
        for each in helpers:
            with suppress(subprocess.TimeoutExpired):
                each.wait(deadline - time.monotonic())


def compile_for_parent(calls: Sequence[Call]) -> None:
    """A helper's whole work."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
    if os.getppid() == int(sys.argv[1]):  # or it died before that
        with compiling(lambda done: None):
            _compile_from(sys.stdin.fileno(), calls)
    os._exit(0)  # freeing all that numba has made would keep the parent waiting


def _start_helpers(
    module: str, queue: int, most: int, stack: ExitStack
) -> Iterator[subprocess.Popen[bytes]]:
    command, quiet = module_command(module, str(os.getpid())), subprocess.DEVNULL
    room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _MEMORY_FOR_EACH
    for _ in range(min(most, room, len(os.sched_getaffinity(0)) - 1, _MOST_HELPERS)):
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
    return tuple(map(call[0].typeof_pyval, call[1:]))
