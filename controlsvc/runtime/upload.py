"""Takes in a trajectory piece by piece, and refuses it at the first point that breaks a limit."""

from collections.abc import Sequence

import numpy as np

from controlsvc.control.references.trajectory import LOOKAHEAD, derive_velocities
from controlsvc.errors import Refused
from controlsvc.layout import JOINTS
from controlsvc.pose import Array
from controlsvc.protocol.checks import SHORTEST_STEP
from controlsvc.protocol.commands import MAX_TRAJECTORY_POINTS
from controlsvc.runtime.assembly import Assembly, GroupView
from controlsvc.runtime.foresight import Foresight
from controlsvc.runtime.goals import allowed_range, wall_key
from controlsvc.runtime.inspection import Inspection, Objection, inspect_motion, inspect_points

_LATEST_START = 2.0  # [s]; a later one is likely on the daemon's clock


class Upload:
    """For the robot's `joints`, which are those of `groups`."""

    def __init__(
        self,
        assembly: Assembly,
        groups: Sequence[GroupView],
        joints: list[int],
        foresight: Foresight,
    ) -> None:
        self._groups, self._foresight = groups, foresight
        self._assembly, self._joints, robot = assembly, joints, assembly.robot
        # The one that runs stays whole while the next is taken in.
        self._points, self._spare = np.zeros((2, MAX_TRAJECTORY_POINTS, 1 + 2 * len(joints)))
        self._count = self._checked = 0
        self._derives = False
        self._check = check = Inspection(sizes={JOINTS: len(robot.joints)})
        check.joints, check.columns[:], check.columns[joints] = len(joints), -1, range(len(joints))
        check.max_velocity[: len(joints)] = robot.per_joint("max_velocity")[joints]
        check.max_acceleration[: len(joints)] = robot.per_joint("max_acceleration")[joints]
        for group in groups:
            limits, columns = group.settings.limits, check.columns[[*group.settings.joints]]
            check.groups |= 1 << group.index
            check.tool_limits[group.index] = limits.tool_speed_m_s, limits.tool_speed_rad_s
            check.easy_velocity[columns] = group.control.joint_space.speed[group.joints]

    @property
    def haste(self) -> float:
        """By how much it must be slowed to be a reference, if that is above 1."""
        return self._check.haste

    def add(self, first: int, times: Array, qs: Array, qds: Array | None, more: bool) -> Array:
        """Add the points from number `first` on, and return all so far. Raises Refused."""
        n, end, check = len(self._joints), first + len(times), self._check
        had, self._count = self._count, 0
        if first:
            self._check_sequence(first, had, float(times[0]), qds is None)
        else:
            self._begin(float(times[0]), qds is None)
        points = self._points[:end]
        points[first:, 0], points[first:, 1 : n + 1] = times, qs
        points[first:, n + 1 :] = 0.0 if qds is None else qds
        if qds is None:
            derive_velocities(points, n, max(first - 1, 1), end - 1)
        inspect_points(check.array, points, first)
        known = end
        if more:  # the last point's velocity may depend on the next
            known = int(points[:, 0].searchsorted(points[max(end - 2, 0), 0] - 2.0 * LOOKAHEAD)) - 1
        if known > self._checked and not check.objection:
            inspect_motion(check.array, self._assembly.core.array, points, self._checked, known)
            if not check.objection:
                self._foresight.check_points(
                    self._groups, self._joints, points, self._checked, known
                )
            self._checked = known
        if check.objection:
            raise self._refusal(points)
        self._count = end if more else 0
        return points

    def keep(self) -> None:
        """Leave the points that `add` has returned alone from now on."""
        self._points, self._spare = self._spare, self._points

    def _begin(self, time: float, derives: bool) -> None:
        if time > _LATEST_START:
            raise Refused(
                f"times[0] is {time:g} s. A trajectory's times count from its start, so the first "
                f"is 0, or {_LATEST_START:g} at most.",
                code="bad_time",
            )
        check, n = self._check, len(self._joints)
        check.lower[:n], check.upper[:n] = allowed_range(self._assembly, self._joints)
        check.objection, check.haste, self._checked = Objection.NONE, 0.0, 0
        self._derives = derives

    def _check_sequence(self, first: int, had: int, time: float, derives: bool) -> None:
        if first != had or derives != self._derives:
            raise Refused(
                f"This piece begins at point {first}, but {had} points have been taken. Send the "
                "pieces in order from point 0, all with qds or all without.",
                code="wrong_length",
            )
        if time - self._points[first - 1, 0] < SHORTEST_STEP:
            raise Refused(
                f"times must rise, by 0.1 ms or more a point; times[{first}] does not.",
                code="invalid_value",
            )

    def _refusal(self, points: Array) -> Refused:
        check, robot = self._check, self._assembly.robot
        where = f"At point {check.point} ({points[check.point, 0]:.3f} s)"
        if check.objection is Objection.LOOP_OPEN:
            message = f"{where} the chain's loops cannot close. Plan clear of its singularities."
            return Refused(message, code="loop_open")
        if check.objection >= Objection.TOOL_SPEED:
            group = self._assembly.groups[check.owner]
            who = f"the tool of {group.settings.name}" if group.settings.name else "the tool"
            if check.objection is Objection.WALL:
                key = wall_key(group, int(check.value))
                message = f"{where} {who} is beyond limits.{key}. Plan within it."
                return Refused(message, code="outside_limits")
            turns = check.objection is Objection.TOOL_TURNING
            unit, key = ("rad/s", "tool_speed_rad_s") if turns else ("m/s", "tool_speed_m_s")
        else:
            joint = robot.joints[self._joints[check.owner]]
            who, unit, key = joint.name, "m/s" if joint.prismatic else "rad/s", "max_velocity"
            if check.objection is Objection.POSITION:
                return Refused(
                    f"{where} {who} is at {check.value:.4g}; its position limits are "
                    f"{joint.lower:.4g} to {joint.upper:.4g}. Plan within them.",
                    code="outside_limits",
                )
            if check.objection is Objection.ACCELERATION:
                unit, key = f"{unit}²", "max_acceleration"
        return Refused(
            f"{where} {who} needs {check.value:.3g} {unit}; its limit {key} is {check.limit:g}. "
            "Give the trajectory more time, and begin and end it at rest.",
            code="too_fast",
        )
