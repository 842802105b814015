"""Which postures a tour may visit."""

from itertools import combinations

import numpy as np

from controlsvc.commissioning.room import Room
from controlsvc.config.schema import Group, Robot
from controlsvc.mechanics import ClosedChain
from controlsvc.mechanics.chain import Chain
from controlsvc.pose import Array
from controlsvc.robot import build_description, build_model

_WALL_MARGIN = 0.02  # [m]
_ROOM = 0.04  # [m] between shapes: the joints are springs, and sag
_SINGULAR_ROOM = 2.0  # times its margin, likewise
_RATED_SHARE = 0.9
_CLEARANCE_SHARE = 0.6  # of what there is at home, between parts of the robot
_AMPLE_CLEARANCE = 0.25  # [m] from another group
_POINTS_A_LINK = 4


class Allowed:
    """Tells whether a posture is one to visit. Beyond what its shapes say, that is a guess.

    Postures are `group`'s. The other groups hold at `q`, the whole robot's joint positions.
    """

    def __init__(self, whole: Robot, group: Group, q: Array) -> None:
        robot, start = whole.alone(group), q.copy()
        start[list(group.joints)] = home = robot.per_joint("home")
        self._is_clear, self._whole, self._own = (
            Room(whole, start, _ROOM),
            start,
            list(group.joints),
        )
        self._base, self._others = group.base.pose, _skeletons(whole, group, start)
        self._model, self._limits = build_model(robot), robot.settings.limits
        joints = Chain(build_description(robot), robot.settings.tool).joints
        self._frames = [*(joint.child for joint in joints), None]
        self._most_torque = np.maximum(
            _RATED_SHARE * robot.per_joint("rated_torque"),
            1.05 * np.abs(self._model.gravity_torque(home)),
        )
        at_home = self._in_base(home)
        self._least_gaps = _CLEARANCE_SHARE * self._gaps(at_home)
        clearances = _CLEARANCE_SHARE * self._clearances(at_home)
        self._least_clearances = np.minimum(clearances, _AMPLE_CLEARANCE)
        heights = at_home[:, 2]
        self._least_heights = np.where(heights > 0, heights / 2, -np.inf)
        self._least_room = np.minimum(self._room(at_home[-1]), _WALL_MARGIN)

    def places(self, q: Array) -> Array:
        """(n + 1, 3): the origins of the joints and of the tool."""
        return np.array([self._model.pose(q, frame).position for frame in self._frames])

    def __call__(self, q: Array) -> bool:
        room = _SINGULAR_ROOM * self._limits.singularity_margin_rad
        if isinstance(self._model, ClosedChain) and not self._model.within_limits(q, room):
            return False
        self._whole[self._own] = q
        overloaded = (np.abs(self._model.gravity_torque(q)) > self._most_torque).any()
        if overloaded or not self._is_clear(self._whole):
            return False
        places = self._in_base(q)
        return bool(
            (places[:, 2] >= self._least_heights).all()
            and (self._gaps(places) >= self._least_gaps).all()
            and (self._clearances(places) >= self._least_clearances).all()
            and (self._room(places[-1]) >= self._least_room).all()
        )

    def _in_base(self, q: Array) -> Array:
        """`places` in the frame of the group's base, which its walls are given in."""
        places: Array = (self.places(q) - self._base.position) @ self._base.rotation
        return places

    def _clearances(self, places: Array) -> Array:
        """[m] from each point along the links to the nearest of another group."""
        distances = np.linalg.norm(_along(places)[:, None] - self._others, axis=2)
        nearest: Array = distances.min(axis=1, initial=np.inf)
        return nearest

    @staticmethod
    def _gaps(places: Array) -> Array:
        first, second = np.array(list(combinations(places, 2))).transpose(1, 0, 2)
        gaps: Array = np.linalg.norm(first - second, axis=1)
        return gaps

    def _room(self, tool: Array) -> Array:
        """[m] from the tool to each wall of `[limits]`."""
        limits, room = self._limits, []
        if limits.workspace is not None:
            room += [*(tool - limits.workspace.lower), *(limits.workspace.upper - tool)]
        if limits.table is not None:
            normal = np.array(limits.table.normal)
            room.append((tool - limits.table.point) @ normal / np.linalg.norm(normal))
        if limits.radius_m is not None:
            room.append(limits.radius_m - np.linalg.norm(tool[:2]))
        return np.array(room)


def _skeletons(robot: Robot, group: Group, q: Array) -> Array:
    """(points, 3): along the other groups' links at `q`, in the frame of `group`'s base."""
    description, points = build_description(robot), [np.zeros((0, 3))]
    poses = description.link_poses(dict(zip(robot.joint_names, q.tolist(), strict=True)))
    to_base = group.base.pose.inverse()
    for other in robot.groups:
        if other.name != group.name:
            own = (robot.joint_names[i] for i in other.joints if i not in group.joints)
            links = [*(description.joints[name].child for name in own), other.tool]
            points.append(_along(np.array([(to_base @ poses[link]).position for link in links])))
    return np.concatenate(points)


def _along(places: Array) -> Array:
    points: Array = np.linspace(places[:-1], places[1:], _POINTS_A_LINK)
    return points.reshape(-1, 3)
