"""`rosbags` reads a record, with its own definitions of the standard messages."""

from collections import defaultdict

import numpy as np
import pinocchio as pin
import pytest
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from controlsvc.driver import DriverOptions, make_driver
from controlsvc.link.tick import TICK
from controlsvc.records import load_record
from controlsvc.records.writer import RecordWriter
from controlsvc.robot import load_robot
from tests.records.recording import recorded
from tests.test_drawing import links_by_urdf

JAZZY = get_typestore(Stores.ROS2_JAZZY)
STANDARD = {
    "/robot_description": "std_msgs/msg/String",
    "/tf_static": "tf2_msgs/msg/TFMessage",
    "/tf": "tf2_msgs/msg/TFMessage",
    "/joint_states": "sensor_msgs/msg/JointState",
}


@pytest.fixture(scope="module", params=["yam", "yam_bimanual"])
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "run.mcap"
    with recorded(path, request.param) as robot:
        robot.enable()
        robot.move_joints(robot.describe().home, wait=False)
        for i, name in enumerate(robot.describe().groups or [None]):
            (robot.group(name) if name else robot).gripper(0.02 + 0.03 * i)
        robot.sleep(1.0)
    return path


def standard_messages(path):
    messages = defaultdict(list)
    with Reader(path) as reader:
        for channel, stamp, data in reader.messages():
            if channel.topic in STANDARD:
                message = JAZZY.deserialize_cdr(data, STANDARD[channel.topic])
                assert JAZZY.serialize_cdr(message, channel.msgtype) == data
                messages[channel.topic].append(message)
            messages["stamps", channel.topic].append(stamp)
    return messages


def nanoseconds(header):
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def links_in(*messages):
    """Each frame's pose in the root, as tf2 chains them."""
    steps = {step.child_frame_id: step for message in messages for step in message.transforms}

    def placed(frame):
        if frame not in steps:
            return pin.SE3.Identity()
        t, r = steps[frame].transform.translation, steps[frame].transform.rotation
        own = pin.XYZQUATToSE3(np.array([t.x, t.y, t.z, r.x, r.y, r.z, r.w]))
        return placed(steps[frame].header.frame_id) * own

    return {frame: placed(frame) for frame in steps}


def test_the_stored_definitions_are_the_standard_ones(path):
    with Reader(path) as reader:
        channels = {channel.topic: channel for channel in reader.connections}
    for topic, name in STANDARD.items():
        stored = get_typestore(Stores.EMPTY)
        stored.register(get_types_from_msg(channels[topic].msgdef.data, name))
        assert stored.hash_rihs01(name) == JAZZY.hash_rihs01(name)
    latched = {
        topic
        for topic, channel in channels.items()
        for offer in channel.ext.offered_qos_profiles
        if offer.durability is QosDurability.TRANSIENT_LOCAL
    }
    assert latched == {"/robot_description", "/tf_static"}


def test_joint_states_are_those_of_the_ticks_at_50_hz(path):
    record, messages = load_record(path), standard_messages(path)
    stamps, own = messages["stamps", "/joint_states"], slice(len(record.description.joint_names))
    assert np.diff(stamps) == pytest.approx(20e6, abs=10)
    assert len(stamps) == 51
    assert np.ptp(record["q"], axis=0).max() > 0.1
    for stamp, state in zip(stamps, messages["/joint_states"], strict=True):
        row = messages["stamps", "/ticks"].index(stamp)
        assert nanoseconds(state.header) == stamp
        assert tuple(state.name[own]) == record.description.joint_names
        for figures, field in (
            (state.position, "q"),
            (state.velocity, "qd"),
            (state.effort, "sample_torque"),
        ):
            assert len(figures) == len(state.name)
            assert figures[own].tolist() == record[field][row].tolist()


def test_the_transforms_agree_with_the_urdf_the_tools_and_the_grippers(path):
    record, messages = load_record(path), standard_messages(path)
    ((urdf,), (fixed,)) = messages["/robot_description"], messages["/tf_static"]
    prefixes = [f"{name}_" for name in record.description.groups] or [""]
    for state, moving in zip(messages["/joint_states"], messages["/tf"], strict=True):
        assert {nanoseconds(step.header) for step in moving.transforms} == {
            nanoseconds(state.header)
        }
        row = messages["stamps", "/ticks"].index(nanoseconds(state.header))
        links = links_in(fixed, moving)
        expected = links_by_urdf(urdf.data, dict(zip(state.name, state.position, strict=True)))
        assert len(links) == len(expected) - 1  # the root
        assert all(pose.isApprox(expected[link], 1e-9) for link, pose in links.items())
        for prefix, width in zip(prefixes, record["sample_gripper"][row, ::2], strict=True):
            tool = pin.XYZQUATToSE3(record[f"{prefix}pose"][row])
            assert links[f"{prefix}tool"].isApprox(tool, 1e-9)
            first, second = (links[f"{prefix}tool_finger{i}"].translation for i in (1, 2))
            assert np.linalg.norm(first - second) == pytest.approx(width, abs=1e-9)
    assert np.ptp(record["sample_gripper"][:, 0]) > 0.01


def test_rosbags_reads_our_own_channels_by_their_stored_definitions(path):
    record, messages = load_record(path), defaultdict(list)
    with AnyReader([path]) as reader:
        for channel, _, data in reader.messages():
            messages[channel.topic].append(reader.deserialize(data, channel.msgtype))
    assert [message.q.tolist() for message in messages["/ticks"]] == record["q"].tolist()
    assert [message.number for message in messages["/requests"]] == [
        r.number for r in record.requests
    ]


def test_a_reading_that_is_no_number_is_kept_out_of_the_transforms(tmp_path):
    robot, ticks = load_robot("yam"), np.zeros(1, TICK)
    ticks["q"][0, 1] = np.nan
    drives = make_driver("sim", robot, DriverOptions(lockstep=True)).open()
    with RecordWriter((tmp_path / "run.mcap").open("wb"), robot, drives) as writer:
        writer.write_ticks(ticks.tobytes())
    messages = standard_messages(tmp_path / "run.mcap")
    assert np.isnan(messages["/joint_states"][0].position[1])
    children = {step.child_frame_id for step in messages["/tf"][0].transforms}
    assert children == {f"link{i}" for i in (1, 3, 4, 5, 6)} | {"tool_finger1", "tool_finger2"}
