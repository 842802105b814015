"""A pseudo-terminal, in place of a serial port."""

import os
import tty
from contextlib import ExitStack


def open_terminal(held: ExitStack) -> tuple[int, str]:
    """The emulator's descriptor, which never blocks, and the device that a host opens."""
    # The far end stays open here too, so that hosts may come and go.
    descriptor, far_end = os.openpty()
    held.callback(os.close, descriptor)
    held.callback(os.close, far_end)
    tty.setraw(far_end)
    os.set_blocking(descriptor, False)
    return descriptor, os.ttyname(far_end)
