"""The messages by which systemd knows that the daemon is ready, and still alive."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    """Tell systemd, if it started this process, as in "READY=1"."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            target = "\0" + address[1:] if address.startswith("@") else address
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, target)
