"""A client's connection to the daemon: matching replies, keeping the lease, noticing silence."""

import os
import select
import threading
import time
from contextlib import suppress
from typing import Any

import msgspec
import zmq
from zmq.utils.monitor import recv_monitor_message

from controlsvc.client.clock import DaemonClock
from controlsvc.client.transport import PATIENCE_S, make_socket
from controlsvc.errors import ControlError, NoDaemon, Refused
from controlsvc.protocol import PROTOCOL
from controlsvc.protocol.endpoint import Endpoint
from controlsvc.protocol.keys import ClientKey
from controlsvc.protocol.polling import NO_WAIT, has_message

Message = dict[str, Any]

_HEARTBEAT_S = 0.2
_COMMAND_LIFE_S = 1.0  # below PATIENCE_S: a command that its caller has given up on never runs
_TORQUE_LIFE_S = 0.2  # one that was held up for longer is for a state long gone
_CLOCK_SAMPLES = 4  # taken on connecting
_HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)
_LOSSES = {
    "taken_over": (
        "lease_taken",
        "Another client took control. To command the arm again, call enable or take_control.",
    ),
    "lapsed": (
        "stale_lease",
        "The daemon heard nothing from this client for a second, so its lease lapsed and the arm "
        "holds. Look for a stall of this program or of the network, and send the command again.",
    ),
}


class Session:
    """One DEALER socket that any thread may use, and a thread that keeps the lease alive.

    Every message quotes the daemon's `boot_id` and the lease, and every command expires, so that
    one which is held up on the way cannot move the arm.
    """

    def __init__(self, endpoint: Endpoint, key: ClientKey | None) -> None:
        self.endpoint, self.key = endpoint, key
        self.clock = DaemonClock()
        self._lock = threading.RLock()  # re-entrant, so that a signal handler may call `stop`
        self._ousted = False  # by a takeover or a restart, until `start_over`
        self._socket = make_socket(zmq.DEALER, endpoint, key)
        self._monitor = self._socket.get_monitor_socket(
            _HANDSHAKE_FAILED | zmq.EVENT_HANDSHAKE_SUCCEEDED
        )
        self._socket.connect(str(endpoint))
        self._pid = os.getpid()
        self._closed = threading.Event()
        self._boot_id: str | None = None
        self._lease: str | None = None
        self._last_id = 0
        self._awaited: dict[int, Message | None] = {}
        self._sent_at: dict[int, float] = {}  # for the clock
        self._silent_since: float | None = None
        self._handshake = zmq.EVENT_HANDSHAKE_SUCCEEDED
        self._unconfirmed = False  # a post's refusal may still be on its way
        self._deferred: ControlError | None = None
        self._settled_id = 0  # messages up to this one raise nothing more
        self._heartbeat = threading.Thread(target=self._beat, name="controlsvc", daemon=True)

    def connect(self) -> None:
        """Meet the daemon, unless that has been done."""
        with self._lock:
            if self._boot_id is not None:
                return
            reply = self._exchange({"op": "describe"})
            if reply["protocol"] != PROTOCOL:
                raise ControlError(
                    f"The daemon speaks protocol {reply['protocol']}, and this client {PROTOCOL}. "
                    "Install the same release of controlsvc on both machines.",
                    code="wrong_protocol",
                )
            for _ in range(_CLOCK_SAMPLES):
                self._exchange({"op": "renew"})
            self._boot_id = reply["boot_id"]
            self._heartbeat.start()

    def ask(self, message: Message) -> Message:
        """Send a query and return its reply, unless an earlier post was refused."""
        with self._lock:
            self.connect()
            reply = self._exchange(message)
            if message["op"] == "state":  # answered only after every earlier command
                self._unconfirmed = False
            self._raise_deferred()
            return reply

    def command(self, message: Message) -> Message:
        """Send a command and return its reply. It is not sent if an earlier post was refused."""
        with self._lock:
            self.connect()
            if message["op"] in ("stop", "disable"):  # nothing may stand in their way
                self._settle()
            elif self._unconfirmed:
                self.ask({"op": "state"})
            else:
                self._drain()
                self._raise_deferred()
            return self._exchange(message | {"expires": self._expiry()})

    def tell(self, message: Message) -> Message:
        """Send what is not for the arm, and return its reply. A refused post is raised later."""
        with self._lock:
            self.connect()
            return self._exchange(message | {"expires": self._expiry()})

    def post(self, message: Message) -> None:
        """Send a command without waiting."""
        with self._lock:
            self.connect()
            self._check_open()
            self._drain()
            self._raise_deferred()
            since = self._silent_since
            if since is not None and time.monotonic() - since > PATIENCE_S:
                raise self._unreachable()
            self._unconfirmed = True
            # Until a reply has named the lease, ask for one.
            expires = self._expiry(_TORQUE_LIFE_S if "tau" in message else _COMMAND_LIFE_S)
            self._send(message | {"expires": expires, "quiet": self._lease is not None})

    def start_over(self, force: bool) -> None:
        """Take control of the daemon that is there now, whatever became of the last lease."""
        with self._lock:
            self.connect()
            boot_id = self._exchange({"op": "renew"})["boot_id"]
            message = {"op": "take_control", "force": force, "boot_id": boot_id}
            lease = self._exchange(message | {"expires": self._expiry()})["lease"]
            self._boot_id, self._lease, self._ousted = boot_id, lease, False
            self._settle()

    def release(self) -> None:
        """Give up the lease, if this client has it."""
        with self._lock:
            if (self._lease is not None or self._unconfirmed) and not self._ousted:
                self._exchange({"op": "release"})
                self._lease = None

    def close(self) -> None:
        """Release control and hang up. Never raises."""
        if os.getpid() != self._pid:
            return  # a forked child's copy: the connection is its parent's
        with self._lock:
            if self._closed.is_set():
                return
            since = self._silent_since
            if since is None or time.monotonic() - since < PATIENCE_S:
                with suppress(ControlError):
                    self.release()
            self._closed.set()
            self._socket.disable_monitor()
            self._monitor.close(0)
            self._socket.close()

    def _exchange(self, message: Message) -> Message:
        self._check_open()
        number = self._last_id + 1
        self._awaited[number] = None
        try:
            self._sent_at[number] = sent = time.monotonic()
            self._send(message)
            while (reply := self._awaited[number]) is None:
                late = time.monotonic() > sent + PATIENCE_S
                if not self._socket.poll(0 if late else 50):
                    self._follow_handshakes()
                    if late or self._handshake == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                        raise self._unreachable()
                self._drain()
        except BaseException:
            self._settled_id = self._last_id
            raise
        finally:
            del self._awaited[number]
            self._sent_at.pop(number, None)
        if not reply["ok"]:
            if self._deferred is not None and self._deferred.code == reply["error"]:
                self._raise_deferred()  # the same news, in a client's words
            raise Refused(reply["message"], code=reply["error"])
        return reply

    def _send(self, message: Message) -> None:
        self._last_id += 1
        envelope = {"id": self._last_id, "boot_id": self._boot_id, "lease": self._lease}
        if self._silent_since is None and not message.get("quiet"):
            self._silent_since = time.monotonic()
        try:
            self._socket.send(msgspec.msgpack.encode(envelope | message), NO_WAIT)
        except zmq.Again:
            raise self._unreachable() from None

    def _drain(self) -> None:
        while has_message(self._socket):
            reply = msgspec.msgpack.decode(self._socket.recv())
            number = reply.get("id", 0)
            self._silent_since = None
            if (sent := self._sent_at.pop(number, None)) is not None:
                self.clock.observe(sent, reply["time"], time.monotonic())
            fresh = number > self._settled_id
            if fresh and not self._ousted:
                self._follow_lease(reply)
            if number in self._awaited:
                self._awaited[number] = reply
            elif fresh and not reply["ok"]:
                self._deferred = self._deferred or Refused(reply["message"], code=reply["error"])

    def _follow_lease(self, reply: Message) -> None:
        if self._boot_id not in (None, reply["boot_id"]):
            self._ousted = True  # the daemon refuses the next command, and says why
        elif reply["lease"] is not None:
            self._lease = reply["lease"]
        elif (ending := reply.get("lease_ended")) in _LOSSES:
            self._ousted = ending == "taken_over"
            if self._ousted or self._lease is not None:
                code, text = _LOSSES[ending]
                self._deferred = Refused(text, code=code)
            if not self._ousted:
                self._lease = None

    def _raise_deferred(self) -> None:
        if (error := self._deferred) is not None:
            self._settle()  # the rest of a refused stream is the same news
            raise error

    def _settle(self) -> None:
        self._deferred, self._settled_id = None, self._last_id

    def _expiry(self, life: float = _COMMAND_LIFE_S) -> float:
        return self.clock.at(time.monotonic()) + life

    def _beat(self) -> None:
        number = 0
        while not self._closed.wait(_HEARTBEAT_S):
            with suppress(NoDaemon, OSError, zmq.ZMQError):  # a caller's next call finds out
                with self._lock:
                    self._drain()
                    self._follow_handshakes()
                    self._sent_at.pop(number, None)
                    number = self._last_id + 1
                    self._sent_at[number] = time.monotonic()
                    self._send({"op": "renew"})
                    self._drain()  # which also arms the descriptor
                    descriptor = self._socket.fileno()
                # Waited for without the lock, or a slow network would hold up `post`.
                waker = select.poll()
                waker.register(descriptor, select.POLLIN)
                for _ in range(3):
                    if number in self._sent_at and waker.poll(30):
                        with self._lock:
                            self._drain()

    def _follow_handshakes(self) -> None:
        while self._monitor.poll(0):
            self._handshake = zmq.Event(recv_monitor_message(self._monitor)["event"])

    def _unreachable(self) -> ControlError:
        if self._handshake == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            return Refused(
                f"The daemon at {self.endpoint} does not admit this key. Use one that `controlsvc "
                "keys` lists for the daemon's folder; a new one counts once the daemon restarts.",
                code="bad_key",
            )
        if self._handshake != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            problem = (
                "If it is a daemon, it has other keys than this client's, or none"
                if self.key
                else "If it is a daemon that runs with --keys, give this client a key"
            )
            return NoDaemon(
                f"Something listens at {self.endpoint}, but the handshake failed. {problem}.",
                code="handshake_failed",
            )
        return NoDaemon(
            f"No daemon answered at {self.endpoint} within {PATIENCE_S} s. Start one with "
            "`controlsvc run ROBOT`, or check the endpoint and the daemon's log."
        )

    def _check_open(self) -> None:
        if self._closed.is_set() or os.getpid() != self._pid:
            raise ControlError(
                "This Client is closed, or belongs to another process. Make a new one.",
                code="client_closed",
            )
