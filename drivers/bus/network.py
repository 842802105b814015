"""Devices on an IP network. Addresses are numeric, as looking up a name has no deadline."""

import socket
import time
from typing import TypeAlias

Address: TypeAlias = tuple[str, int]

_LONGEST_PAGE = 256 * 1024
_PAGE_WITHIN = 2.0  # [s]


class DatagramPort:
    """UDP to and from one address. `read` gives one datagram, and never waits."""

    def __init__(self, address: Address) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        try:
            self._socket.connect(address)
        except OSError:
            self._socket.close()
            raise

    def read(self) -> bytes:
        try:
            return self._socket.recv(2048)
        except (BlockingIOError, ConnectionRefusedError):  # the latter: it may be starting up
            return b""

    def write(self, data: bytes) -> bool:
        try:
            return self._socket.send(data) == len(data)
        except (BlockingIOError, ConnectionRefusedError):
            return False

    def close(self) -> None:
        self._socket.close()


def get_page(address: Address, path: str) -> bytes:
    """The body of a web page, or OSError. `http.client` has no deadline for a whole reply."""
    deadline, reply = time.monotonic() + _PAGE_WITHIN, b""
    with socket.create_connection(address, _PAGE_WITHIN) as connection:
        connection.sendall(f"GET {path} HTTP/1.0\r\nHost: {address[0]}\r\n\r\n".encode())
        while chunk := connection.recv(16384):
            reply += chunk
            if len(reply) > _LONGEST_PAGE or (left := deadline - time.monotonic()) <= 0:
                raise OSError(f"its page {path} does not end")
            connection.settimeout(left)
    head, _, body = reply.partition(b"\r\n\r\n")
    if head.split()[1:2] != [b"200"]:
        raise OSError(f"it has no page {path}")
    return body
