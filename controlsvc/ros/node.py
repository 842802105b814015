"""ROS 2 topics on plain DDS: their names, their QoS, and the size of what is read."""

import re
import struct
import time
from dataclasses import dataclass
from typing import Any

from cyclonedds.core import (
    DDSException,
    InstanceState,
    ReadCondition,
    SampleState,
    ViewState,
    WaitSet,
)
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from controlsvc.errors import InvalidInput, shown
from controlsvc.protocol.commands import MAX_TRAJECTORY_POINTS
from controlsvc.ros.domain import join_domain
from controlsvc.ros.messages import TYPE_HASHES, JointTrajectory, TrajectoryStart

MAX_SETPOINT_BYTES = 16_384
MAX_TRAJECTORY_BYTES = 12_000_000  # holds the most points, of 32 joints with every field
_NAMESPACE = re.compile(r"(/[A-Za-z_]\w*)*", re.ASCII)
_RELIABLE = Policy.Reliability.Reliable(max_blocking_time=0)
_SETPOINTS_KEPT, _TRAJECTORIES_KEPT = 16, 4


@dataclass(frozen=True)
class Received:
    """A message as it came. Times are [s] of ROS time, which is the system's."""

    topic: str
    message: Any  # or the InvalidInput that says why it cannot be read
    publisher: int
    sent: float  # by the publisher's clock
    taken: float


class Node:
    """A participant. A topic's name is within the namespace, unless it begins with a slash."""

    def __init__(self, domain: int, interface: str, namespace: str) -> None:
        self.namespace = f"/{namespace.strip('/')}".rstrip("/")
        if len(namespace) > 128 or not _NAMESPACE.fullmatch(self.namespace):
            raise InvalidInput(
                f"{shown(namespace)} is no ROS namespace. Write it as /lab/arm_1, in at most 128 "
                "characters, and begin no part with a digit."
            )
        self._domain = join_domain(domain, interface)
        self._participant = DomainParticipant(domain)
        self._arrivals = WaitSet(self._participant)
        self._readers: dict[str, tuple[DataReader[Any], type[IdlStruct]]] = {}

    def full_name(self, topic: str) -> str:
        return topic if topic.startswith("/") else f"{self.namespace}/{topic}"

    def publisher(self, topic: str, kind: type[IdlStruct], latched: bool = False) -> "Publisher":
        """It is reliable, which suits subscribers of either reliability."""
        qos = _qos(kind, _RELIABLE, Policy.History.KeepLast(1 if latched else 5))
        if latched:
            qos += Qos(Policy.Durability.TransientLocal)
        return Publisher(DataWriter(self._participant, self._topic(topic, kind), qos))

    def subscribe(self, topic: str, kind: type[IdlStruct]) -> None:
        """It is volatile, so a command that was latched before the bridge began never arrives.

        Setpoints are best effort, which suits publishers of either reliability.
        """
        if kind is JointTrajectory:
            qos = _qos(kind, _RELIABLE, Policy.History.KeepLast(_TRAJECTORIES_KEPT))
        else:
            qos = _qos(
                kind, Policy.Reliability.BestEffort, Policy.History.KeepLast(_SETPOINTS_KEPT)
            )
        described = self._topic(topic, kind)
        described.data_type = _Bytes
        reader = DataReader(self._participant, described, qos)
        unread = SampleState.Any | ViewState.Any | InstanceState.Any
        self._arrivals.attach(ReadCondition(reader, unread))
        self._readers[topic] = reader, kind

    def wait(self, timeout: float) -> None:
        """Until there is something to receive, for at most `timeout` [s]."""
        self._arrivals.wait(max(round(timeout * 1e9), 0))

    def receive(self) -> list[Received]:
        """What has come, oldest first."""
        found = []
        for topic, (reader, kind) in self._readers.items():
            samples, now = reader.take(_SETPOINTS_KEPT), time.time()
            for sample in samples:
                if (info := sample.sample_info).valid_data:  # or else news of a publisher's end
                    message, sent = _decoded(kind, sample.data), 1e-9 * info.source_timestamp
                    found.append(Received(topic, message, info.publication_handle, sent, now))
        return sorted(found, key=lambda received: received.sent)

    def mismatched(self) -> list[str]:
        """The topics on which a publisher has appeared whose QoS keeps it from being heard."""
        return [
            topic
            for topic, (reader, _) in self._readers.items()
            if reader.get_requested_incompatible_qos_status().total_count_change  # type: ignore[no-untyped-call]
        ]

    def _topic(self, topic: str, kind: type[IdlStruct]) -> Topic[Any]:
        return Topic(self._participant, f"rt{self.full_name(topic)}", kind)


class Publisher:
    def __init__(self, writer: DataWriter[Any]) -> None:
        self._writer = writer

    @property
    def heard(self) -> bool:
        return bool(self._writer.get_matched_subscriptions())

    def publish(self, message: IdlStruct) -> None:
        """Never waits: a subscriber that has frozen costs a message, not the bridge's time."""
        try:
            self._writer.write(message)
        except DDSException as error:
            if error.code != DDSException.DDS_RETCODE_TIMEOUT:
                raise


@dataclass
class _Bytes:
    """Stands in for a reader's type, whose decoding has no limit and fails for a whole batch."""

    data: bytes

    @classmethod
    def deserialize(cls, data: bytes) -> "_Bytes":
        return cls(data)

    deserialize_key = deserialize


def _decoded(kind: type[IdlStruct], data: bytes) -> IdlStruct | InvalidInput:
    most = MAX_TRAJECTORY_BYTES if kind is JointTrajectory else MAX_SETPOINT_BYTES
    if len(data) > most:
        return InvalidInput(
            f"The message has {len(data)} bytes, and the limit is {most}. Send less at once.",
            code="too_large",
        )
    try:
        if kind is JointTrajectory:
            points = TrajectoryStart.deserialize(data[:MAX_SETPOINT_BYTES]).points
            if points > MAX_TRAJECTORY_POINTS:
                return InvalidInput(
                    f"The trajectory has {points} points, and the limit is "
                    f"{MAX_TRAJECTORY_POINTS}. Thin it out: a point every 20 ms loses nothing.",
                    code="too_large",
                )
        return kind.deserialize(data)
    except (struct.error, ValueError):
        return InvalidInput(
            f"The message cannot be read as a {kind.__name__}. Its text must be UTF-8, and its "
            f"names take at most {MAX_SETPOINT_BYTES} bytes.",
            code="bad_message",
        )


def _qos(kind: type[IdlStruct], *policies: Any) -> Qos:
    return Qos(
        Policy.Userdata(f"typehash=RIHS01_{TYPE_HASHES[kind]};".encode()),
        Policy.DataRepresentation(use_cdrv0_representation=True),
        *policies,
    )
