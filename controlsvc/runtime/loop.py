"""The loop process. The gateway starts it as `python -m controlsvc.runtime.loop FD FD`.

It has one Python thread, and no ZeroMQ, log or disk. It never waits for the gateway, and it
outlives both the gateway and any signal that it can catch, so that it can put the arm down.
"""

import math
import select
import signal
import socket
import sys
import time
import traceback
from collections import deque
from contextlib import ExitStack, suppress

import msgspec

from controlsvc.driver import Driver, make_driver
from controlsvc.errors import ControlError, Refused
from controlsvc.jit import cache_root
from controlsvc.link import channel
from controlsvc.link.tick import used_bytes
from controlsvc.protocol.commands import LeaseEnded, Shutdown
from controlsvc.runtime.controller import Controller
from controlsvc.runtime.realtime import Metronome, enter_realtime
from controlsvc.runtime.warm_up import warming_up

ORPHAN_HOLD_S = 5.0  # before the arm is lowered, once the gateway is gone
_REQUEST_SHARE = 0.3  # of a period; requests that remain then wait for the next tick
_MAX_NOTICE_CHARACTERS = 4000
_MAX_DRIVER_EXCEPTIONS, _DRIVER_EXCEPTIONS_WITHIN_S = 4, 1.0
_COMPILING = "Compiling the controller (slow the first time only)"
_COMPILING_UNCACHED = (
    "Compiling the controller (slow at every start, until CONTROLSVC_CACHE_DIR names a folder "
    "that this user may write to)"
)


class Loop:
    """Runs a controller against an open driver."""

    def __init__(
        self,
        controller: Controller,
        driver: Driver,
        rate_hz: float,
        requests: socket.socket,
        records: socket.socket,
    ) -> None:
        self._controller, self._driver, self._rate_hz = controller, driver, rate_hz
        self._requests = requests
        self._readable = select.poll()
        self._readable.register(requests, select.POLLIN)
        self._request, self._tick = controller.requests.row.data, controller.assembly.core.record
        self._turns = range(channel.requests_per_tick(rate_hz))
        record = self._tick.bytes[: used_bytes(controller.assembly.robot)]
        self._sender = channel.RecordSender(records, record, int(channel.BACKLOG_S * rate_hz))
        self._gateway_frozen = False
        self._driver_exception: Exception | None = None
        self._next_report = 0.0
        self._driver_raised_at = deque([-math.inf] * _MAX_DRIVER_EXCEPTIONS, _MAX_DRIVER_EXCEPTIONS)

    def run(self) -> None:
        """Tick until the controller has finished a shutdown."""
        controller, driver, clock = self._controller, self._driver, time.monotonic
        tick, metronome = self._tick, Metronome(self._rate_hz)
        try:
            while not tick.finished:
                now = metronome.wait()
                try:
                    driver.read(now, controller.sample)
                except Exception as exception:
                    self._driver_raised(now, exception)
                raised = self._control(now, metronome)
                try:
                    driver.write(now, controller.command)
                except Exception as exception:
                    self._driver_raised(now, exception)
                tick.lateness, tick.compute_time = metronome.lateness, clock() - now
                self._gateway_frozen = not self._sender.send()
                if raised is not None and now >= self._next_report:
                    self._next_report = now + 10.0  # it may come again at every tick
                    _notify(self._requests, channel.Raised(_trace(raised)))
        finally:
            self._sender.flush(timeout=0.5)

    def _control(self, now: float, metronome: Metronome) -> Exception | None:
        """Run a tick; or latch a fault, and return the exception that is its cause."""
        raised, self._driver_exception = self._driver_exception, None
        if raised is not None:
            self._controller.fail()
            return raised
        try:
            self._take_requests(metronome.period * _REQUEST_SHARE)
            self._controller.tick(now, metronome.missed)
        except Exception as exception:
            self._controller.fail()
            return exception
        return None

    def _driver_raised(self, now: float, exception: Exception) -> None:
        """A rare bug in a driver must not drop the arm. A lasting one ends the loop, since the
        drives' timeout is safer than torques from old readings."""
        if now - self._driver_raised_at[0] < _DRIVER_EXCEPTIONS_WITHIN_S:
            raise exception
        self._driver_raised_at.append(now)
        self._driver_exception = exception

    def _take_requests(self, allowance: float) -> None:
        if self._gateway_frozen:
            # No lease can lapse and no `stop` can arrive, so nobody is in control.
            self._controller.submit(self._tick.last_request, LeaseEnded())
            self._gateway_frozen = False
        deadline = time.monotonic() + allowance
        for _ in self._turns:
            if not self._readable.poll(0):
                return
            try:
                size = self._requests.recv_into(self._request)
            except ConnectionError:
                size = 0
            if not size:
                self._readable.unregister(self._requests)
                self._controller.submit(self._tick.last_request, Shutdown(hold_s=ORPHAN_HOLD_S))
                return
            self._take_request()
            if time.monotonic() > deadline:
                return

    def _take_request(self) -> None:
        try:
            self._controller.requests.take()
        except Refused as refusal:
            number, message = self._tick.last_request, refusal.message[:_MAX_NOTICE_CHARACTERS]
            _notify(self._requests, channel.Refusal(number, refusal.code, message))
        except Exception:
            message = "The command raised an exception in the controller. See the daemon's log."
            _notify(
                self._requests, channel.Refusal(self._tick.last_request, "internal_error", message)
            )
            raise


def _trace(exception: Exception) -> str:
    """A traceback without its source lines, which would have to be read from the disk."""
    lines = [
        f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(exception.__traceback__)
    ]
    return "\n".join([repr(exception), *lines])[:_MAX_NOTICE_CHARACTERS]


def _notify(requests: socket.socket, notice: channel.Notice) -> None:
    # Never full while the gateway lives: it has only a few requests under way at a time.
    with suppress(OSError):
        requests.send(msgspec.msgpack.encode(notice), socket.MSG_DONTWAIT)


def _report(requests: socket.socket, activity: str, done: float | None = None) -> None:
    """Of the start. That ends if the gateway has, so that no drive is opened for nobody."""
    hung_up = select.poll()
    hung_up.register(requests, select.POLLHUP)
    if hung_up.poll(0):
        sys.exit(1)
    _notify(requests, channel.Progress(activity, done))


def main() -> None:
    requests, records = (socket.socket(fileno=int(number)) for number in sys.argv[1:])
    for end in (requests, records):
        end.set_inheritable(False)  # or a driver's own process would hide this one's death
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: _notify(requests, channel.Signalled()))
    # systemd's watchdog sends this to both processes when the gateway hangs. abort() still ends us.
    signal.signal(signal.SIGABRT, lambda *_: None)
    if not (encoded := sys.stdin.buffer.read()):
        return  # the gateway ended before it had a robot
    setup = msgspec.msgpack.decode(encoded, type=channel.Setup)
    robot = setup.robot
    with ExitStack() as opened:
        try:
            activity = _COMPILING if cache_root() else _COMPILING_UNCACHED
            with warming_up(robot, lambda done: _report(requests, activity, done)):
                driver = make_driver(setup.driver, robot, setup.options)
            _report(requests, f"Opening the {setup.driver} driver")
            drives = driver.open()
            opened.callback(driver.close)
            controller = Controller(robot, drives)
        except ControlError as error:
            opened.close()  # first, as the gateway ends this process once it is told
            _notify(requests, channel.StartFailed.of(error))
            sys.exit(1)
        loop = Loop(controller, driver, robot.settings.rate_hz, requests, records)
        _notify(requests, channel.Ready(drives, enter_realtime(setup.priority, setup.cpu)))
        loop.run()


if __name__ == "__main__":
    main()
