"""The robot and its states as ROS messages."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from controlsvc.pose import Array
from controlsvc.protocol.state import State
from controlsvc.ros import messages as ros
from controlsvc.ros.node import Node
from controlsvc.ros.robot import RosRobot


class StatePublisher:
    """A message is only built while its topic has a subscriber.

    Args:
        model: also publish what robot_state_publisher and joint_state_broadcaster would.
    """

    def __init__(self, node: Node, robot: RosRobot, model: bool) -> None:
        self._robot, drawing = robot, robot.drawing
        self._before: tuple[float, Array] | None = None
        self._for_control = node.publisher("robot_joint_states", ros.JointState)
        self._tools = {
            group: (
                node.publisher(robot.topic(group, "tool_pose"), ros.PoseStamped),
                node.publisher(robot.topic(group, "wrench"), ros.WrenchStamped),
            )
            for group in robot.groups
        }
        self._joints = node.publisher("joint_states", ros.JointState) if model else None
        self._tf = node.publisher("/tf", ros.TFMessage) if model else None
        if model:
            self._description = node.publisher("robot_description", ros.String, latched=True)
            self._description.publish(ros.String(drawing.urdf))
            self._tf_static = node.publisher("/tf_static", ros.TFMessage, latched=True)
            fixed = self._transforms(ros.Time(0, 0), drawing.fixed_frames, drawing.fixed_poses)
            self._tf_static.publish(fixed)

    def publish(self, state: State, seconds: float) -> None:
        """`seconds` is the ROS time of the state. What is not finite in it is left out."""
        stamp, drawing = ros.stamp_at(seconds), self._robot.drawing
        groups = state.groups or {"": state}
        grippers = [groups[group].gripper for group in self._robot.width_joints]
        links = drawing.positions_of(state)
        positions = np.append(links, [each.width if each else np.nan for each in grippers])
        # Nothing measures a gripper's speed, and its controller in ROS tells a stall by it.
        speeds, efforts = np.zeros_like(positions), np.full_like(positions, np.nan)
        if self._before and state.time > self._before[0]:
            speeds = np.nan_to_num((positions - self._before[1]) / (state.time - self._before[0]))
        speeds[: len(state.q)], efforts[: len(state.q)] = state.qd, state.tau_measured
        self._before, figures = (state.time, positions), np.array([positions, speeds, efforts])

        if self._joints and self._joints.heard:
            self._joints.publish(_joint_state(stamp, drawing.joint_names, figures))
        if self._for_control.heard:
            names = *drawing.joint_names, *self._robot.width_joints.values()
            self._for_control.publish(_joint_state(stamp, names, figures))
        if self._tf and self._tf.heard:
            poses = drawing.poses(links, state.odometry)
            self._tf.publish(self._transforms(stamp, drawing.frames, poses))
        for group, own in groups.items():
            self._publish_tool(stamp, group, own)

    def _publish_tool(self, stamp: ros.Time, group: str, state: State) -> None:
        poses, wrenches = self._tools[group]
        robot, pose = self._robot, state.pose
        if not np.isfinite([*pose.position, *pose.quat_xyzw]).all():
            return
        if poses.heard:
            place, turn = pose.position.tolist(), pose.quat_xyzw.tolist()
            header = ros.Header(stamp, robot.frame(robot.drawing.root))
            poses.publish(
                ros.PoseStamped(header, ros.Pose(ros.Point(*place), ros.Quaternion(*turn)))
            )
        if wrenches.heard and np.isfinite(state.external_wrench).all():
            # In ROS a wrench is about the origin of its frame, and along that frame's axes.
            offset = state.tool_offset
            force, torque = state.external_wrench.reshape(2, 3) @ pose.rotation @ offset.rotation.T
            torque += np.cross(offset.position, force)
            wrench = ros.Wrench(ros.Vector3(*force.tolist()), ros.Vector3(*torque.tolist()))
            header = ros.Header(stamp, robot.frame(robot.groups[group].tool))
            wrenches.publish(ros.WrenchStamped(header, wrench))

    def _transforms(
        self, stamp: ros.Time, frames: Iterable[tuple[str, str]], poses: Array
    ) -> ros.TFMessage:
        frame = self._robot.frame
        return ros.TFMessage(
            [
                ros.TransformStamped(
                    ros.Header(stamp, frame(parent)),
                    frame(child),
                    ros.Transform(ros.Vector3(*pose[:3]), ros.Quaternion(*pose[3:])),
                )
                for (parent, child), pose in zip(frames, poses.tolist(), strict=True)
                if all(map(math.isfinite, pose))
            ]
        )


def _joint_state(stamp: ros.Time, names: Sequence[str], figures: Array) -> ros.JointState:
    """`figures` has a row each for position, velocity and effort, and a column for each name."""
    known = np.flatnonzero(np.isfinite(figures[0, : len(names)])).tolist()
    header = ros.Header(stamp, "")
    return ros.JointState(header, [names[i] for i in known], *figures[:, known].tolist())
