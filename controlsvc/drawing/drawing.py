"""A robot's URDF with fingers that move, and where a state puts each of its joints and links."""

import math
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from controlsvc.config.shapes import LinkShapes
from controlsvc.drawing.fingers import finger_travels
from controlsvc.drawing.members import Members
from controlsvc.drawing.shape_fingers import with_shape_fingers
from controlsvc.mechanics import Joint, read_urdf
from controlsvc.pose import Array, Pose
from controlsvc.protocol.description import Description, RobotModel
from controlsvc.protocol.state import State
from controlsvc.text import decode_file


class Drawing:
    """A pose here is a link's position [m] and quaternion x y z w, in its parent link.

    Attributes:
        urdf: the robot's. Fingers that only its `[shapes]` have are added, on sliding joints.
        root: the link whose frame is the robot's.
        joint_names: every joint of `urdf` that moves: the robot's own, then the others.
        frames: the parent and the child link of each of `joint_names`.
        fixed_frames, fixed_poses: the same for each fixed joint, and its pose, (fixed joints, 7).
    """

    def __init__(self, robot: Description, model: RobotModel) -> None:
        groups = list(robot.by_group.values()) or [robot]
        shapes = msgspec.convert(model.shapes, dict[str, LinkShapes])
        data, slides = with_shape_fingers(model.urdf, robot, shapes)
        urdf = read_urdf(data)
        self.urdf, self.root = decode_file(data), urdf.root

        others = [j for j in urdf.joints.values() if j.moves and j.name not in robot.joint_names]
        moving = [*(urdf.joints[name] for name in robot.joint_names), *others]
        fixed = [joint for joint in urdf.joints.values() if not joint.moves]
        self.joint_names = tuple(joint.name for joint in moving)
        self.frames = tuple((joint.parent, joint.child) for joint in moving)
        self.fixed_frames = tuple((joint.parent, joint.child) for joint in fixed)
        self.fixed_poses = _numbers(joint.origin for joint in fixed)

        self._urdf, self._others, self._members = urdf, others, Members(robot, model)
        self._grippers = [
            (index, group.gripper, slides[index] or finger_travels(urdf, robot, group))
            for index, group in enumerate(groups)
            if group.gripper
        ]
        self._origins = _numbers(joint.origin for joint in moving)
        self._differential = robot.rolling is not None and not robot.rolling.holonomic
        self._turning = np.array([not joint.prismatic for joint in moving])
        self._steps = _numbers(map(_step, moving))

    def positions(self, q: Array, widths: Sequence[float]) -> Array:
        """Of `joint_names` [rad or m], from the robot's `q` and each group's gripper width [m].

        Fingers stay within their travel. They are NaN if their width is.
        """
        given = self._members.positions(q)
        for index, limits, travels in self._grippers:
            share = (widths[index] - limits.min_width_m) / (limits.max_width_m - limits.min_width_m)
            share = min(max(share, 0.0), 1.0)
            given |= {name: shut + share * (wide - shut) for name, (shut, wide) in travels.items()}
        return np.append(q, [self._urdf.position_of(joint, given) for joint in self._others])

    def positions_of(self, state: State) -> Array:
        """`positions`, for the whole robot's `state`."""
        grippers = [own.gripper for own in state.groups.values() or [state]]
        return self.positions(state.q, [each.width if each else math.nan for each in grippers])

    def padded(self, figures: Array) -> Array:
        """The robot's speeds or torques, for `joint_names`: NaN where nothing measures them."""
        return np.append(figures, np.full(len(self._others), math.nan))

    def poses(self, positions: Array, odometry: Array | None = None) -> Array:
        """(joints, 7), for `frames`. A position that is not finite gives a row that is not.

        A differential base is where its `odometry` says, which its joints do not tell.
        """
        half = np.where(self._turning, positions / 2, 0.0)[:, None]
        slide = np.where(self._turning, 0.0, positions)[:, None]
        origins, steps = self._origins, self._steps
        with np.errstate(invalid="ignore"):
            places = origins[:, :3] + slide * (steps[:, :3] - origins[:, :3])
            if odometry is not None and self._differential:
                places[0, :2] = odometry[:2]
            return np.hstack([places, np.cos(half) * origins[:, 3:] + np.sin(half) * steps[:, 3:]])


def _step(joint: Joint) -> Pose:
    """Its child after one metre or half a turn. Any other pose is a mix of this and its origin."""
    if joint.prismatic:
        return joint.child_pose(1.0)
    return joint.origin @ Pose(quat_xyzw=(*joint.axis, 0.0))


def _numbers(poses: Iterable[Pose]) -> Array:
    return np.array([[*pose.position, *pose.quat_xyzw] for pose in poses]).reshape(-1, 7)
