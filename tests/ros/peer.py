"""A DDS participant that knows ROS's messages only from `rosbags`, which also codes their bytes."""

import os
from functools import cache
from time import sleep, time_ns

import numpy as np
from cyclonedds import builtin
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from controlsvc.ros.domain import join_domain
from tests.service.live import until

STORE = get_typestore(Stores.ROS2_JAZZY)
DOMAIN = 10 + os.getpid() % 90  # no lab's default, nor that of the tests beside these

RELIABLE = Qos(Policy.Reliability.Reliable(10**9), Policy.History.KeepLast(10))  # ROS's default
SENSOR_DATA = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(5))
LATCHED = RELIABLE + Qos(Policy.Durability.TransientLocal)


def new(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(frame="", age=0.0):
    """With an `age` of None, it has no stamp."""
    stamp = 0 if age is None else time_ns() - round(age * 1e9)
    return new("std_msgs/Header", new("builtin_interfaces/Time", *divmod(stamp, 10**9)), frame)


def numbers(values=()):
    return np.array(values, dtype=float)


def joint_state(names, positions, age=0.0):
    fields = list(names), numbers(positions), numbers(), numbers()
    return new("sensor_msgs/JointState", header(age=age), *fields)


def trajectory(names, times, qs, qds=None, age=None):
    points = [
        new(
            "trajectory_msgs/JointTrajectoryPoint",
            *(numbers(q), numbers(() if qds is None else qds[i]), numbers(), numbers()),
            new("builtin_interfaces/Duration", *divmod(round(at * 1e9), 10**9)),
        )
        for i, (at, q) in enumerate(zip(times, qs, strict=True))
    ]
    return new("trajectory_msgs/JointTrajectory", header(age=age), list(names), points)


def pose(frame, position, quat_xyzw, age=0.0):
    parts = new("geometry_msgs/Point", *position), new("geometry_msgs/Quaternion", *quat_xyzw)
    return new("geometry_msgs/PoseStamped", header(frame, age), new("geometry_msgs/Pose", *parts))


def twist(frame, linear, angular=(0, 0, 0), age=0.0):
    parts = (new("geometry_msgs/Vector3", *map(float, each)) for each in (linear, angular))
    return new("geometry_msgs/TwistStamped", header(frame, age), new("geometry_msgs/Twist", *parts))


def encoded(message):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


@cache
def dds_type(name):
    """Only for DDS to match topics by. Its samples are bytes."""

    def field(node, detail):
        if node == Nodetype.BASE:
            return str if detail[0] == "string" else getattr(types, detail[0])
        return dds_type(detail) if node == Nodetype.NAME else types.sequence[field(*detail[0])]

    package, _, short = name.split("/")
    fields = {key: field(*kind) for key, kind in STORE.fielddefs[name][1]}
    made = make_idl_struct(short, f"{package}.msg.dds_.{short}_", fields, dataclassify=False)
    made.serialize = lambda self, **_: self.bytes
    made.deserialize = made.deserialize_key = staticmethod(lambda data: holding(made, data))
    return made


def holding(kind, data):
    sample = kind()
    sample.bytes = data
    return sample


@cache
def loopback():
    return join_domain(DOMAIN, "lo")


class Peer:
    def __init__(self):
        loopback()
        self.participant = DomainParticipant(DOMAIN)

    def _topic(self, name, kind):
        return Topic(self.participant, f"rt{name}", dds_type(kind.replace("/", "/msg/")))

    def subscribe(self, name, kind, qos=RELIABLE):
        """A function that gives the newest message that has not been read, or None."""
        reader = DataReader(self.participant, self._topic(name, kind), qos)

        def newest():
            found = [each for each in reader.take(100) if each.sample_info.valid_data]
            name = kind.replace("/", "/msg/")
            return STORE.deserialize_cdr(found[-1].bytes, name) if found else None

        newest.reader = reader
        return newest

    def publisher(self, name, kind, qos=RELIABLE, matched=True):
        """A function that sends a message, or bytes. It waits for a subscriber."""
        topic = self._topic(name, kind)
        writer = DataWriter(self.participant, topic, qos)
        if matched:
            until(writer.get_matched_subscriptions, f"a subscriber of {name}")
            sleep(0.2)  # until that knows of this publisher too

        def publish(message):
            data = message if isinstance(message, bytes) else encoded(message)
            writer.write(holding(topic.data_type, data))

        return publish

    def topics_of_publisher(self, reader):
        """What the participant that `reader` hears publishes, and what it subscribes to."""
        (handle,) = reader.get_matched_publications()
        key = reader.get_matched_publication_data(handle).participant_key
        kinds = builtin.BuiltinTopicDcpsPublication, builtin.BuiltinTopicDcpsSubscription
        readers = [builtin.BuiltinDataReader(self.participant, kind) for kind in kinds]
        sleep(0.5)  # for discovery to tell the rest
        found = ([each for each in r.read(1000) if each.sample_info.valid_data] for r in readers)
        return [{each.topic_name for each in some if each.participant_key == key} for some in found]
