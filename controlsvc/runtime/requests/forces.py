"""Checks a commanded force against the contact cap, and starts a press."""

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.control.barriers.contact import PUSH_SHARE
from controlsvc.control.tuning import LEVER
from controlsvc.errors import Refused
from controlsvc.pose import Array, Pose
from controlsvc.runtime.assembly import GroupView

_COLLISION_SHARE = 0.85


def check_force(group: GroupView, name: str, value: float, is_moment: bool = False) -> None:
    most, unit = PUSH_SHARE * group.control.tuning.contact_force, "N m" if is_moment else "N"
    if value > (most := LEVER * most if is_moment else most):
        raise Refused(
            f"{name} is {value:.1f} {unit}; the contact cap allows {most:.1f} {unit}. "
            "Ask for less, or raise limits.contact_force_n.",
            code="force_too_high",
        )


def checked_press(
    robot: Robot, group: GroupView, wrench: Array, force_axes: Array, task_quat_xyzw: Array | None
) -> tuple[Array, Array]:
    """The flagged `force_axes` (m, 6), in base axes, and the wrench (m,) along them."""
    chosen, frame = force_axes != 0, np.eye(6)
    if task_quat_xyzw is not None:
        frame[:3, :3] = frame[3:, 3:] = Pose(quat_xyzw=task_quat_xyzw).rotation.T
    exerted = wrench[chosen] @ frame[chosen]
    force, moment = np.linalg.norm(exerted.reshape(2, 3), axis=1)
    check_force(group, "The force", force)
    check_force(group, "The moment", moment, is_moment=True)
    colliding = group.control.tuning.collision_torque_ratio * group.tree.tuning.max_torque
    loads = np.abs(exerted @ group.task.jacobian) / (_COLLISION_SHARE * colliding)
    if loads.max() > 1.0:
        joint = robot.joints[group.tree.dynamics.first + int(loads.argmax())]
        raise Refused(
            f"In this posture the wrench loads {joint.name} nearly as a collision would. "
            f"Ask for {0.99 / loads.max():.0%} of it or less.",
            code="force_too_high",
        )
    return frame[chosen], wrench[chosen]


def start_press(group: GroupView, axes: Array, wrench: Array) -> None:
    press, count = group.control.press, len(wrench)
    if press.count and group.task.wrist.sound:
        same_way = (axes * press.axes[:count]).sum(axis=1) * wrench * press.wrench[:count] > 0.0
        press.redirected |= count != press.count or not same_way[wrench != 0.0].all()
    press.axes[:count], press.wrench[:count], press.exerts = axes, wrench, bool(wrench.any())
    press.fresh |= not press.count
    press.count, press.arrival = count, group.core.record.time
