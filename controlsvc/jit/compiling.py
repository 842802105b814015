"""A long compilation: how far it has come, and the garbage collector kept out of its way."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from controlsvc import jit

_STEPS = 50  # so few reports fit a socket's buffer, even if nobody reads them
_COLLECT_EVERY = 200_000  # new objects. At Python's 700, a tenth of the time goes on collecting


class Counter(event.Listener):
    def __init__(self, report: Callable[[float], None]) -> None:
        self._report = report
        self._compiled: set[object] = set()
        self.step = -1
        self.helpers = 0  # other processes, each of which is about as far

    def on_start(self, event: Any) -> None:
        done = (1 + self.helpers) * len(self._compiled)
        step = min(_STEPS * done // max(len(jit.declared), 1), _STEPS - 1)
        if step > self.step:
            self.step = step
            self._report(step / _STEPS)

    def on_end(self, event: Any) -> None:
        self._compiled |= {event.data["dispatcher"].py_func} & jit.declared


@contextmanager
def compiling(report: Callable[[float], None]) -> Iterator[Counter]:
    """Report a fraction that rises from 0 to 1 as kernels compile; nothing if all are cached.

    It counts against all the kernels that are imported, so it jumps to 1 if some are not needed.
    """
    counter, thresholds = Counter(report), gc.get_threshold()
    gc.set_threshold(_COLLECT_EVERY)
    try:
        with event.install_listener("numba:compile", counter):
            yield counter
    finally:
        gc.set_threshold(*thresholds)
    if counter.step >= 0:
        report(1.0)
