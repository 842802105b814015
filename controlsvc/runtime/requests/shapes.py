"""The commands that tell what the robot is to keep clear of."""

import numpy as np

from controlsvc.collision.changes import put_held, put_obstacles
from controlsvc.collision.geometry import Geometry
from controlsvc.errors import Refused
from controlsvc.mechanics.records import FrameRecord
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.supervisor import Supervisor

ORIGIN = FrameRecord()
ORIGIN.rotation = np.eye(3)


@handles(commands.SetObstacles)
def set_obstacles(supervisor: Supervisor, obstacles: Array) -> None:
    if geometry := _shaped(supervisor, len(obstacles) > 0):
        put_obstacles(geometry.array, obstacles, ORIGIN.array, supervisor.whole.tick.time)


@handles(commands.SetHeldObject)
def set_held_object(supervisor: Supervisor, mover: Mover, shapes: Array) -> None:
    if geometry := _shaped(supervisor, len(shapes) > 0):
        flange = mover.group.control.payload.flange
        put_held(geometry.array, mover.group.index, shapes, flange.array)


@handles(commands.AllowContact)
def allow_contact(supervisor: Supervisor, first: str, second: str, allowed: bool) -> None:
    if _shaped(supervisor, not allowed):
        supervisor.whole.allowances.change(first, second, allowed)


def _shaped(supervisor: Supervisor, needed: bool) -> Geometry | None:
    """The robot's geometry; or else Refused if it is `needed`."""
    geometry = supervisor.whole.core.geometry
    if needed and not geometry.count:
        raise Refused(
            "This robot has no shapes, so it cannot be kept clear of anything. Run `controlsvc "
            "shapes` on its file, and start the daemon again.",
            code="no_shapes",
        )
    return geometry if geometry.count else None
