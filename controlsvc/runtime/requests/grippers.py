"""What moves a gripper."""

import numpy as np

from controlsvc.config.hardware import GripperSettings
from controlsvc.errors import Refused
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.supervisor import Supervisor

_Plan = tuple[Array, Array] | None


@handles(commands.Gripper)
def gripper(supervisor: Supervisor, mover: Mover, width: float, force: float | None) -> None:
    settings, coupling = gripper_of(mover.group), supervisor.couplings.of(mover)
    mover.check(Event.GRIP)
    if coupling and coupling.follower is mover and coupling.pair.grip.led:
        raise Refused(
            "This gripper follows its leader's. Use that, or send stop and enable first.",
            code="wrong_mode",
        )
    width = min(max(width, settings.min_width_m), settings.max_width_m)
    mover.gripper_plan, mover.group.control.gripper[:] = (
        None,
        (width, force or settings.max_force_n),
    )


def gripper_of(group: GroupView) -> GripperSettings:
    if group.settings.gripper is None:
        whose = f"The group {group.settings.name}" if group.settings.name else "This robot"
        raise Refused(
            f"{whose} has no gripper. Describe one under [gripper] in the robot file.",
            code="no_gripper",
        )
    return group.settings.gripper


def gripper_plan(group: GroupView, times: Array, widths: Array | None) -> _Plan:
    """A chunk's `times` and `widths`, if it has any, led into from the present."""
    if widths is None:
        return None
    settings, tick, wanted = gripper_of(group), group.core.record, group.control.gripper
    if times[0] > tick.time:
        present = (wanted if wanted[1] else tick.sample.grippers[group.index])[0]
        times, widths = np.append(tick.time, times), np.append(present, widths)
    return times.copy(), np.clip(widths, settings.min_width_m, settings.max_width_m)


def follow_gripper_plan(mover: Mover, plan: _Plan) -> None:
    mover.gripper_plan, wanted = plan, mover.group.control.gripper
    if plan is not None:
        wanted[1] = wanted[1] or gripper_of(mover.group).max_force_n
