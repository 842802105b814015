"""The gateway process's main loop: records in, states out, messages in between."""

import logging
import os
import select
import sys
import time
from importlib.metadata import version
from typing import Any

import msgspec

from controlsvc.errors import ControlError, Refused
from controlsvc.link import channel
from controlsvc.link.report import Reporter
from controlsvc.protocol.commands import LoopCommand
from controlsvc.protocol.description import DaemonInfo
from controlsvc.service import systemd
from controlsvc.service.black_box import BlackBox
from controlsvc.service.episodes import Episodes
from controlsvc.service.gateway import Gateway
from controlsvc.service.limit_log import LimitLog
from controlsvc.service.loop_process import LoopProcess
from controlsvc.service.recorder import Entry, Recording
from controlsvc.service.requests import RequestQueue
from controlsvc.service.sockets import Sockets

FROZEN_S = 2.0  # without a record, after which the loop is killed

_CHORE_PERIOD_S = 0.05
_TURN = 20  # records, or messages, before the other kind has its turn
_WINDOW_TICKS = 4  # of requests that may be with the loop, and so ahead of a stop
_MISSED_REPORT_PERIOD_S = 60.0

_log = logging.getLogger(__name__)


class Daemon:
    """Serves a loop that has started, until that ends."""

    def __init__(
        self,
        setup: channel.Setup,
        ready: channel.Ready,
        loop: LoopProcess,
        sockets: Sockets,
        black_box: BlackBox,
        recording: Recording | None,
        episodes: Episodes | None,
        park: bool,
    ) -> None:
        self._loop, self._sockets, self._park = loop, sockets, park
        self._black_box, self._recording, self._episodes = black_box, recording, episodes
        self._unrecorded: list[tuple[int, LoopCommand]] = []
        self._reporter = Reporter(setup.robot, ready.drives)
        window = _WINDOW_TICKS * channel.requests_per_tick(setup.robot.settings.rate_hz)
        self._requests = RequestQueue(self._transmit, window)
        info = DaemonInfo(
            version=version("controlsvc"),
            driver=setup.driver,
            pid=os.getpid(),
            loop_pid=loop.pid,
            realtime_missing=ready.realtime_missing,
        )
        self._gateway = Gateway(
            robot=setup.robot,
            daemon=info,
            state_endpoint=str(sockets.state_endpoint),
            requests=self._requests,
            send=sockets.send,
            clock=time.monotonic,
            drives=ready.drives,
            episodes=episodes,
        )
        self._limit_log = LimitLog()
        self._encode = msgspec.msgpack.Encoder().encode
        self._gateway.state = self._reporter.wire(b"")
        self._signals = self._signals_passed_on = 0
        self._ending = False
        self._silence = 0.0
        self._missed_reported, self._next_missed_report = 0, time.monotonic()

    def end(self) -> None:
        """Have the arm put down; a second call ends a parking. Safe in a signal handler."""
        self._signals += 1

    def serve(self) -> None:
        """Return when the loop has shut down. Raises ControlError if it died or froze."""
        sys.setswitchinterval(0.0002)  # how long a thread that writes a record can hold this up
        waker = select.poll()
        for descriptor in (self._loop.descriptor, *self._sockets.descriptors):
            waker.register(descriptor, select.POLLIN)
        next_chores = 0.0
        busy = False
        while not self._loop.ended:
            woken = waker.poll(0 if busy else 1000 * _CHORE_PERIOD_S)
            self._take_records()
            if self._signals > self._signals_passed_on:
                self._signals_passed_on += 1
                # systemd signals both processes, and that is one request, not a second.
                if self._signals_passed_on > 1 or not self._ending:
                    self._shut_down()
            if (now := time.monotonic()) >= next_chores:
                next_chores = now + _CHORE_PERIOD_S
                self._do_chores(now)
            if any(descriptor == self._sockets.descriptors[1] for descriptor, _ in woken):
                self._sockets.admit()
            # Last, because sending a reply can use up the socket's sign that a message waits.
            busy = self._gateway.state["tick"] and self._take_messages()
        self._finish()

    def _transmit(self, number: int, command: LoopCommand) -> bool:
        if sent := self._loop.transmit(number, command):
            self._unrecorded.append((number, command))
        return sent

    def _take_records(self) -> None:
        gateway = self._gateway
        for _ in range(_TURN):
            record = self._loop.record()
            if record is None:
                return
            self._silence = 0.0
            before, state = gateway.state, self._reporter.wire(record)
            entry, self._unrecorded = Entry(self._unrecorded, record), []
            if self._episodes is not None:
                self._episodes.add(entry, self._reporter.tick)
                state["episode"] = self._episodes.wire()
            gateway.state = state
            self._sockets.publish(self._encode(state))
            self._black_box.add(entry)
            if self._recording is not None:
                self._recording.add(entry)
            if state["last_request"] != before["last_request"]:
                self._take_notices()
                self._requests.acknowledge(state["last_request"])
            self._note_changes(before, state)

    def _take_messages(self) -> bool:
        """Whether more may wait."""
        for _ in range(_TURN):
            message = self._sockets.receive()
            if message is None:
                return False
            self._gateway.receive(message)
        return True

    def _take_notices(self) -> None:
        while (notice := self._loop.notice()) is not None:
            match notice:
                case channel.Refusal(number, code, message):
                    self._requests.refuse(number, Refused(message, code=code))
                case channel.Raised(traceback):
                    _log.error("The loop raised %s", traceback)
                case channel.Signalled() if not self._ending:
                    self._shut_down()

    def _shut_down(self) -> None:
        if not self._ending:
            _log.info("Shutting down, once the arm is %s.", "parked" if self._park else "down")
            systemd.notify("STOPPING=1")
        self._gateway.shut_down(park=self._park and not self._ending)
        self._ending = True
        if self._episodes is not None:
            self._episodes.shut("shutdown")

    def _do_chores(self, now: float) -> None:
        self._take_notices()
        self._gateway.keep_time()
        self._sockets.admit()
        # Counted in chores, not by the clock: a pause of the whole machine is not the loop's.
        self._silence += _CHORE_PERIOD_S
        if self._silence > FROZEN_S:
            self._loop.kill()  # it must not wake up later and act on what it last knew
        systemd.notify("WATCHDOG=1")
        missed = self._gateway.state["missed_ticks"]
        if missed > self._missed_reported and now >= self._next_missed_report:
            _log.warning("Ticks missed since the start: %d.", missed)
            self._missed_reported, self._next_missed_report = missed, now + _MISSED_REPORT_PERIOD_S

    def _note_changes(self, before: dict[str, Any], state: dict[str, Any]) -> None:
        if (lost := state["tick"] - before["tick"] - 1) > 0:
            _log.warning("The gateway fell behind, and %d states were not published.", lost)
        if state["mode"] != before["mode"]:
            _log.info("Mode: %s.", state["mode"])
            systemd.notify(f"STATUS=Mode: {state['mode']}")
        self._limit_log.note(state["limits"], state["time"])
        fault, earlier = state["fault"], before["fault"]
        if fault and not (earlier and all(fault[key] == earlier[key] for key in ("code", "time"))):
            self._black_box.save(fault["code"])
            _log.error("%s: %s %s", fault["code"], fault["message"], fault["remedy"])

    def _finish(self) -> None:
        self._take_notices()
        if self._reporter.tick.finished:
            self._requests.abandon(Refused("The daemon has shut down.", code="shutting_down"))
            _log.info("The drives are off.")
            return
        frozen = self._silence > FROZEN_S
        failure = ControlError(
            f"The loop process {'froze and was killed' if frozen else 'died'}. Drives that were on "
            "are left to their own timeout, which on most is a fall. Check the arm, and look "
            "above and in the kernel's log for the cause.",
            code="loop_frozen" if frozen else "loop_died",
        )
        self._black_box.save(failure.code)
        if self._episodes is not None:
            self._episodes.shut(failure.code)
        self._requests.abandon(Refused(failure.message, code=failure.code))
        raise failure
