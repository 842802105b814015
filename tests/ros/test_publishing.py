"""What is published, decoded by `rosbags` and judged by Pinocchio and by the true plant."""

import dataclasses
import math
from types import SimpleNamespace

import numpy as np
import pinocchio
import pytest
from rosbags.typesys import Stores, get_typestore

from controlsvc import Pose
from controlsvc.ros import messages
from controlsvc.ros.diagnostics import diagnose
from controlsvc.ros.publishing import StatePublisher
from controlsvc.ros.refusals import Refusals
from controlsvc.testing import Lockstep
from tests.ros.peer import STORE
from tests.ros.test_commands import ros_robot


def ros_name(kind):
    return kind.__idl_typename__.replace(".dds_", "").replace(".", "/").removesuffix("_")


class Topics(dict):
    """In place of a node: the last message of each topic."""

    def publisher(self, topic, kind, latched=False):
        def publish(message):
            self[topic] = STORE.deserialize_cdr(message.serialize(), ros_name(kind))

        return SimpleNamespace(heard=True, publish=publish)


def published(arm, state=None, frame_prefix=""):
    topics = Topics()
    publisher = StatePublisher(topics, ros_robot(arm, frame_prefix), model=True)
    publisher.publish(state or arm.state(), 1_800_000_000.25)
    return topics


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def matrix(place, turn):
    return pinocchio.XYZQUATToSE3([*xyz(place), *xyz(turn), turn.w]).homogeneous


def looked_up(topics, frame):
    """As tf2 does: from `frame` up to the root."""
    edges = [*topics["/tf"].transforms, *topics["/tf_static"].transforms]
    by_child, pose = {edge.child_frame_id: edge for edge in edges}, np.eye(4)
    assert len(by_child) == len(edges)
    while edge := by_child.get(frame):
        pose = matrix(edge.transform.translation, edge.transform.rotation) @ pose
        frame = edge.header.frame_id
    return pose


@pytest.mark.parametrize("release", [Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
def test_the_types_are_those_of_ros(release):
    store = get_typestore(release)
    for kind in vars(messages).values():
        if ".msg." in getattr(kind, "__idl_typename__", ""):
            fields = [field.name for field in dataclasses.fields(kind)]
            assert fields == [name for name, _ in store.fielddefs[ros_name(kind)][1]]
    for kind, digest in messages.TYPE_HASHES.items():
        assert store.hash_rihs01(ros_name(kind)) == f"RIHS01_{digest}"


def test_the_description_the_joints_the_frames_and_the_tools_of_two_arms_agree():
    arm = Lockstep("yam_bimanual")
    arm.enable()
    arm.group("right").gripper(0.06)
    arm.move_joints(np.array(arm.describe().home) + np.linspace(-0.2, 0.2, 12))
    topics = published(arm, frame_prefix="lab/")
    joints = topics["joint_states"]
    assert (joints.header.stamp.sec, joints.header.stamp.nanosec) == (1_800_000_000, 250_000_000)
    assert joints.position[:12] == pytest.approx(arm.plant.q, abs=1e-3)

    model = pinocchio.buildModelFromXML(topics["robot_description"].data)
    data, by_name = model.createData(), dict(zip(joints.name, joints.position, strict=True))
    assert sorted(by_name) == sorted(model.names[1:])
    pinocchio.framesForwardKinematics(model, data, np.array([by_name[n] for n in model.names[1:]]))
    for frame, pose in zip(model.frames, data.oMf, strict=True):
        if frame.type == pinocchio.FrameType.BODY:
            assert looked_up(topics, f"lab/{frame.name}") == pytest.approx(pose.homogeneous)
    for side in "left", "right":
        tool = topics[f"{side}/tool_pose"].pose
        link = looked_up(topics, topics[f"{side}/wrench"].header.frame_id)
        assert matrix(tool.position, tool.orientation) == pytest.approx(link, abs=1e-6)
    widths = topics["robot_joint_states"]
    assert widths.name[-2:] == ["left_gripper", "right_gripper"]
    assert widths.position[-1] == pytest.approx(0.06, abs=0.002)


def test_the_wrench_is_about_its_frames_origin_and_along_its_axes():
    arm = Lockstep("panda")  # which has no friction to blur the estimate
    arm.enable()
    push = np.array([3.0, -4.0, 2.0, 0.1, 0.0, -0.2])  # at the URDF's tool, in base axes
    arm.plant.external_wrench = push
    arm.set_tool(Pose.from_rotation_vector(position=[0.05, 0, 0.1], rotation_vector=[0.5, 1, 0]))
    arm.sleep(2)
    topics = published(arm)
    axes, wrench = looked_up(topics, "tool")[:3, :3], topics["wrench"].wrench
    assert axes @ xyz(wrench.force) == pytest.approx(push[:3], abs=0.1)
    assert axes @ xyz(wrench.torque) == pytest.approx(push[3:], abs=0.02)


def test_a_reading_that_is_no_number_is_left_out():
    arm = Lockstep("yam")
    state = arm.state()
    state.q[2] = state.external_wrench[0] = math.nan
    topics = published(arm, state)
    assert topics["joint_states"].name[:3] == ["joint1", "joint2", "joint4"]
    assert "link3" not in [edge.child_frame_id for edge in topics["/tf"].transforms]
    assert "wrench" not in topics


def test_a_fault_is_an_error_in_the_diagnostics():
    arm = Lockstep("yam")
    arm.enable()
    arm.move_joints(arm.describe().home, wait=False)
    arm.sleep(0.3)
    arm.stall(500)
    status = diagnose("/controlsvc", "yam", arm.state(), Refusals(arm.now))
    assert status.level == STORE.types["diagnostic_msgs/msg/DiagnosticStatus"].ERROR
    assert status.message.startswith("missed_ticks: ")
    assert messages.KeyValue("move", "faulted") in status.values
