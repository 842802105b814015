"""An emulated force sensor, and what reaches it in real time: a pseudo-terminal, or loopback."""

import os
import socket
import socketserver
import threading
from collections import deque
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler

from ..sensor.family import SensorFamily
from ..sensor.simulated import SimulatedSensor
from .terminal import open_terminal

LOOPBACK = "127.0.0.1"
_MOST_WAITING = 256  # messages, as a socket's buffer holds
_EARLY = 1e-4  # [s]: the rig's timers do not keep to a sensor's period


class SensorBox:
    """`gauge` feels the plant, and `emulator` speaks for it. In lockstep it is a host's port."""

    def __init__(self, family: SensorFamily, gauge: SimulatedSensor) -> None:
        self.gauge, self.emulator = gauge, family.emulated()
        self.on_network = family.sensor.reached_by == "address"
        self._waiting: deque[bytes] = deque()
        self._due = 0.0

    def tick(self, now: float) -> None:
        reading = self.gauge.measure(now)
        if reading is not None and now >= self._due - _EARLY:
            self._due = max(self._due + self.emulator.period, now)
            self._send(self.emulator.measure(now, reading))

    def read(self) -> bytes:
        """A datagram, or all bytes."""
        count = min(len(self._waiting), 1 if self.on_network else _MOST_WAITING)
        return b"".join(self._waiting.popleft() for _ in range(count))

    def write(self, data: bytes) -> bool:
        if not self.gauge.silent:
            self._send(self.emulator.hear(data))
        return True

    def close(self) -> None:
        self._waiting.clear()

    def _send(self, message: bytes) -> None:
        if message and len(self._waiting) < _MOST_WAITING:
            self._waiting.append(message)


class SensorTerminal:
    def __init__(self, box: SensorBox, held: ExitStack) -> None:
        self._box = box
        self.descriptor, self.device = open_terminal(held)

    def listen(self, now: float) -> None:
        with suppress(BlockingIOError):
            self._box.write(os.read(self.descriptor, 4096))

    def answer(self, now: float) -> None:
        if stream := self._box.read():
            with suppress(BlockingIOError):  # nobody reads
                os.write(self.descriptor, stream)


class SensorSockets:
    """Datagrams to whoever asked last, and web pages, on two free ports of loopback."""

    def __init__(self, box: SensorBox, held: ExitStack) -> None:
        class Pages(BaseHTTPRequestHandler):
            timeout = 1.0

            def do_GET(self) -> None:
                page = None if box.gauge.silent else box.emulator.page(self.path)
                self.send_response(404 if page is None else 200)
                self.send_header("Content-Length", str(len(page or b"")))
                self.end_headers()
                self.wfile.write(page or b"")

            def log_message(self, *_: object) -> None:
                pass

        self._box, self._host = box, None
        self._socket = held.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        self._socket.bind((LOOPBACK, 0))
        self._socket.setblocking(False)
        web = held.enter_context(socketserver.TCPServer((LOOPBACK, 0), Pages))
        threading.Thread(target=web.serve_forever, args=(0.1,), daemon=True).start()
        held.callback(web.shutdown)
        self.descriptor = self._socket.fileno()
        self.device = f"{LOOPBACK}:{self._socket.getsockname()[1]}:{web.server_address[1]}"

    def listen(self, now: float) -> None:
        with suppress(OSError):
            data, self._host = self._socket.recvfrom(2048)
            self._box.write(data)

    def answer(self, now: float) -> None:
        while (datagram := self._box.read()) and self._host is not None:
            with suppress(OSError):
                self._socket.sendto(datagram, self._host)
