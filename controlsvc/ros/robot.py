"""The robot by its names in ROS: groups' topics, frames, joints and grippers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from controlsvc.drawing import Drawing
from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Pose
from controlsvc.protocol.description import Description, RobotModel
from controlsvc.text import bare, choices


class GripperJoint(NamedTuple):
    """A joint that stands for a group's gripper, and its positions at the two ends of the range."""

    group: str
    shut: float
    wide: float


@dataclass(frozen=True)
class Named:
    """What a message's joint names stand for."""

    group: str | None  # whose joints they are: "" for the whole robot's, None if there are none
    columns: list[int]  # where the message has each of those, in the robot's order
    grippers: list[tuple[GripperJoint, int]]  # with columns: of each, a finger and its width


class RosRobot:
    """Names for what is published, and the meaning of those in a command.

    Attributes:
        groups: by name; a robot that names none has one, under "".
        width_joints: by group, the name under which its gripper's width [m] passes for a joint.
    """

    def __init__(self, robot: Description, model: RobotModel, frame_prefix: str = "") -> None:
        self.description, self.drawing = robot, Drawing(robot, model)
        self.groups = robot.by_group or {"": robot}
        self._frame_prefix = frame_prefix
        self._fixed_frames = self._frames_fixed_to_root()
        self._grippers = self._fingers()
        self.width_joints: dict[str, str] = {}
        for group, own in self.groups.items():
            name = f"{group}_gripper".lstrip("_")
            if own.gripper and name not in self.drawing.joint_names:
                self.width_joints[group] = name
                limits = own.gripper.min_width_m, own.gripper.max_width_m
                self._grippers[name] = GripperJoint(group, *limits)

    def topic(self, group: str, name: str) -> str:
        return f"{group}/{name}".lstrip("/")

    def frame(self, link: str) -> str:
        return self._frame_prefix + link

    def fixed_frame(self, frame_id: str, *others: str) -> Pose:
        """The pose in the robot's frame of one that never moves. A refusal offers `others` too."""
        if frame_id not in self._fixed_frames:
            offer = ", ".join(map(bare, [*others, *self._fixed_frames][:8]))
            raise InvalidInput(
                f"header.frame_id is {shown(frame_id)}. Transform the command to one of: {offer}.",
                code="wrong_frame",
            )
        return self._fixed_frames[frame_id]

    def match(self, names: Sequence[str]) -> Named:
        """Any order will do, but an arm's joints must all be there. Raises InvalidInput."""
        known = [*self.drawing.joint_names, *self.width_joints.values()]
        for name, count in Counter(names).items():
            if name not in known:
                raise _bad_joints(f"The robot has no joint {shown(name)}. {choices(name, known)}")
            if count > 1:
                raise _bad_joints(f"{bare(name)} is named {count} times. Name each joint once.")
        column = {name: index for index, name in enumerate(names)}
        by_group = {}
        for name, joint in reversed(self._grippers.items()):  # so that the first counts
            if name in column:
                by_group[joint.group, name in self.width_joints.values()] = joint, column[name]
        grippers = list(by_group.values())
        given = column.keys() & self.description.joint_names
        if not given:
            if not grippers:
                raise _bad_joints("It names no joint that the robot drives. Name an arm's joints.")
            return Named(None, [], grippers)
        parts = {"": self.description} | self.groups
        around = (group for group, own in parts.items() if given <= {*own.joint_names})
        group = min(around, key=lambda group: len(parts[group].joint_names))
        if missing := [name for name in parts[group].joint_names if name not in given]:
            raise _bad_joints(
                f"It lacks {', '.join(map(bare, missing))}. Name all joints of the robot"
                f"{', or all of one group' if len(self.groups) > 1 else ''}."
            )
        return Named(group, [column[name] for name in parts[group].joint_names], grippers)

    def _frames_fixed_to_root(self) -> dict[str, Pose]:
        drawing = self.drawing
        poses = {drawing.root: Pose()}
        for (parent, child), pose in zip(drawing.fixed_frames, drawing.fixed_poses, strict=True):
            if parent in poses:  # parents come first
                poses[child] = poses[parent] @ Pose(position=pose[:3], quat_xyzw=pose[3:])
        return {self.frame(link): pose for link, pose in poses.items()}

    def _fingers(self) -> dict[str, GripperJoint]:
        """The joints that move when a gripper opens, those that mimic others too."""
        home, fingers = np.array(self.description.home), {}
        least = [own.gripper.min_width_m if own.gripper else 0.0 for own in self.groups.values()]
        shut = self.drawing.positions(home, least).tolist()
        for index, (group, own) in enumerate(self.groups.items()):
            if own.gripper:
                widths = [*least[:index], own.gripper.max_width_m, *least[index + 1 :]]
                wide = self.drawing.positions(home, widths).tolist()
                for name, *ends in zip(self.drawing.joint_names, shut, wide, strict=True):
                    if ends[0] != ends[1]:
                        fingers[name] = GripperJoint(group, *ends)
        return fingers


def _bad_joints(message: str) -> InvalidInput:
    return InvalidInput(message, code="bad_joints")
