"""The command that renews a force sensor's offsets."""

import math

from controlsvc.errors import Refused
from controlsvc.protocol import commands
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.supervisor import Supervisor

_STILL = 0.02, 0.1  # [m/s, rad/s]


@handles(commands.Tare)
def tare(supervisor: Supervisor, mover: Mover) -> None:
    group, wrist, twist = mover.group, mover.group.task.wrist, mover.group.task.twist
    if supervisor.whole.robot.sensor_row(group.settings) is None:
        raise Refused(
            "This tool has no force sensor. Declare one as [sensors.NAME] in the robot file.",
            code="no_sensor",
        )
    mover.check(Event.RETOOL)  # in a press it would take the force for an offset
    if not wrist.sound:
        raise Refused(
            "The force sensor gives no reading that can be used. See `state().fault`.",
            code="fault_remains",
        )
    if math.hypot(*twist[:3]) > _STILL[0] or math.hypot(*twist[3:]) > _STILL[1]:
        raise Refused("The tool is moving. Let it come to rest, then tare.", code="not_still")
    wrist.offsets, wrist.external[:] = wrist.unloaded, 0.0
