"""What each message from a client leads to. No socket and no clock of its own."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import msgspec

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.errors import ControlError, InvalidInput, Refused
from controlsvc.link.description import describe, describe_model
from controlsvc.link.requests import Packer
from controlsvc.protocol import PROTOCOL, messages
from controlsvc.protocol.commands import (
    ClientCommand,
    Command,
    FollowTrajectory,
    LeaseEnded,
    Shutdown,
    Stop,
)
from controlsvc.protocol.description import DaemonInfo
from controlsvc.protocol.episodes import EpisodeOp, GetEpisode, not_recording
from controlsvc.protocol.messages import MAX_BURST, MAX_MESSAGES_PER_S, Envelope
from controlsvc.service.episodes import Episodes
from controlsvc.service.lease import Ending, Lease, Peer
from controlsvc.service.requests import RequestQueue
from controlsvc.service.surroundings import KnownSurroundings

_NO_ENVELOPE = Envelope()
_URDF_COST = 100  # in messages, since the reply is large
_SURROUNDINGS_COST = 10
_STOPPED = Refused("A stop dropped this command. Send enable to move again.", code="stopped")
_SHUTTING_DOWN = Refused("The daemon is shutting down.", code="shutting_down")
_RATE_LIMITED = Refused(
    f"This connection sends more than {MAX_MESSAGES_PER_S} messages a second. Send fewer.",
    code="rate_limited",
)
_DROPPED_WITH_LEASE = {
    "lapsed": Refused("The lease lapsed while this command waited.", code="stale_lease"),
    "taken_over": Refused("Another client took control.", code="lease_taken"),
    "released": None,  # what its holder sent before letting go still counts
}


@dataclass(slots=True)
class Incoming:
    """One message, and the way back to its sender."""

    peer: Peer
    route: list[bytes]  # the frames before the body, which a reply repeats
    body: bytes
    envelope: Envelope = _NO_ENVELOPE


class Gateway:
    """Checks messages, keeps the lease, queues commands and replies.

    `state` is the newest published map. Set it before acknowledging the requests that it reflects.
    """

    def __init__(
        self,
        *,
        robot: Robot,
        daemon: DaemonInfo,
        state_endpoint: str,
        requests: RequestQueue,
        send: Callable[[list[bytes], bytes], None],
        clock: Callable[[], float],
        drives: DriverInfo | None = None,
        episodes: Episodes | None = None,
    ) -> None:
        self.state: dict[str, Any] = {}
        self.boot_id = secrets.token_hex(8)
        self.lease = Lease(self._lease_ended)
        self._daemon, self._requests, self._send, self._clock = daemon, requests, send, clock
        self._description = {
            "protocol": PROTOCOL,
            "robot": describe(robot, drives),
            "state_endpoint": state_endpoint,
        }
        self._model = describe_model(robot)
        self._surroundings = KnownSurroundings(robot.groups[0].name)
        self._packer, self._episodes = Packer(robot), episodes
        self._paid_until: dict[Peer, float] = {}

    def receive(self, message: Incoming) -> None:
        """Answer `message`: at once or, if it is a command, when the loop has run it."""
        now = self._clock()
        within_rate = self._charge(now, message.peer, 1)
        try:
            if len(message.route) > 1 and message.route[-1]:
                del message.route[(message.route.index(b"") if b"" in message.route else 0) + 1 :]
                raise InvalidInput("A message is one frame, not several.", code="bad_message")
            fields = messages.decode(message.body)
            message.envelope = messages.take_envelope(fields)
            self.lease.renew(now, message.peer, message.envelope.lease)
            if within_rate or fields.get("op") == "stop":
                self._perform(now, message, messages.parse_op(fields))
            else:
                self._refuse(message, _RATE_LIMITED)
        except ControlError as error:
            self._refuse(message, error)

    def keep_time(self) -> None:
        """Call several times a second, so that a lease lapses although no message comes."""
        now = self._clock()
        self.lease.expire(now)
        self._paid_until = {peer: time for peer, time in self._paid_until.items() if time > now}

    def shut_down(self, park: bool) -> None:
        """Have the loop put the arm down and end. A second call ends a parking."""
        self._requests.interrupt(Shutdown(park=park), _SHUTTING_DOWN)

    def _perform(self, now: float, message: Incoming, op: Command) -> None:
        peer, quoted = message.peer, message.envelope.lease
        match op:
            case messages.GetState():
                self._requests.after(peer, lambda: self._reply(message, state=self.state))
            case messages.Renew():
                self._reply(message)
            case messages.Describe():
                holder = self.lease.holder
                daemon = msgspec.structs.replace(self._daemon, lease_holder=holder and holder.name)
                self._reply(message, **self._description, daemon=daemon)
            case messages.GetUrdf():
                self._charge(now, peer, _URDF_COST)
                self._reply(message, model=self._model)
            case messages.GetSurroundings():
                self._charge(now, peer, _SURROUNDINGS_COST)
                self._reply(message, surroundings=self._surroundings.at(now))
            case messages.Release():
                self.lease.release(peer, quoted)
                message.envelope = Envelope(id=message.envelope.id)
                self._reply(message)
            case messages.TakeControl():
                self._admit(now, message)
                self.lease.take(now, peer, quoted, op.force)
                message.envelope = Envelope(id=message.envelope.id)
                self._reply(message)
            case Stop():  # from anyone, however stale
                self._requests.interrupt(op, _STOPPED, partial(self._answer, message))
            case _ if isinstance(op, EpisodeOp):  # moves nothing, so it needs no lease
                if not isinstance(op, GetEpisode):
                    self._admit(now, message)
                if self._episodes is None:
                    raise not_recording()
                self._reply(message, episode=self._episodes.perform(op))
            case _:
                self._admit(now, message)
                self.lease.claim(now, peer, quoted)
                self._packer.check(command := cast(ClientCommand, op))
                pieces = command.pieces() if isinstance(command, FollowTrajectory) else [command]
                self._requests.add([*pieces], peer, partial(self._ran, message, command))

    def _admit(self, now: float, message: Incoming) -> None:
        """Raise Refused unless the sender may command, and meant this daemon and this moment."""
        envelope = message.envelope
        if message.peer.role != "operator":
            raise Refused(
                f"The key {message.peer.name} may only watch and stop. Use an operator's key.",
                code="watch_only",
            )
        if envelope.boot_id is not None and envelope.boot_id != self.boot_id:
            raise Refused(
                "The daemon has restarted since the sender last looked. Check the arm, and "
                "begin again with enable.",
                code="stale_boot",
            )
        if envelope.expires is not None and not now <= envelope.expires:
            raise Refused(
                f"The command arrived {now - envelope.expires:.3f} s after it expired. Look for "
                "a stall of the network or of either machine.",
                code="expired",
            )

    def _charge(self, now: float, peer: Peer, cost: int) -> bool:
        """Whether `peer` is within its rate. Each message uses up a share of the time ahead."""
        paid_until = max(self._paid_until.get(peer, now), now)
        if paid_until - now >= MAX_BURST / MAX_MESSAGES_PER_S:
            return False
        self._paid_until[peer] = paid_until + cost / MAX_MESSAGES_PER_S
        return True

    def _lease_ended(self, ending: Ending) -> None:
        command = LeaseEnded(taken_over=ending == "taken_over")
        self._requests.interrupt(command, _DROPPED_WITH_LEASE[ending])

    def _ran(
        self, message: Incoming, command: ClientCommand, number: int, refusal: Refused | None
    ) -> None:
        if refusal is None:
            self._surroundings.accepted(command, self._clock())
        self._answer(message, number, refusal)

    def _answer(self, message: Incoming, number: int, refusal: Refused | None) -> None:
        if refusal is not None:
            self._refuse(message, refusal)
        elif not message.envelope.quiet:
            self._reply(message, request=number)

    def _refuse(self, incoming: Incoming, error: ControlError) -> None:
        self._reply(incoming, ok=False, error=error.code, message=error.message)

    def _reply(self, incoming: Incoming, /, **fields: Any) -> None:
        peer, envelope = incoming.peer, incoming.envelope
        reply = {
            "ok": True,
            **fields,
            "time": self._clock(),
            "boot_id": self.boot_id,
            "lease": self.lease.held_by(peer, envelope.lease),
        }
        if envelope.id is not None:
            reply["id"] = envelope.id
        if ending := self.lease.ending(peer, envelope.lease):
            reply["lease_ended"] = ending
        codec = msgspec.json if messages.is_json(incoming.body) else msgspec.msgpack
        self._send(incoming.route, codec.encode(reply))
