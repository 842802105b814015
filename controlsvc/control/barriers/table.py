"""The one table that every barrier writes: bounds on a change to the joints' acceleration.

A limit on position or speed is a barrier: the nearer the arm is, the less it may accelerate
toward it. All are linear in the change. The first n entries bound one joint each, and rows are
appended after them. Only the torque's are hard, so there is always a solution.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.algebra import approach_speed
from controlsvc.control.task import Task
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, JointMatrix, Layout, PerJoint
from controlsvc.mechanics.spatial import Spatial, dot6, load6
from controlsvc.names import Limit
from controlsvc.pose import Array

MAX_ROWS = 160
HARD, SOFT = 0, 8  # daqp's marks; a soft entry gives way if it must
_ENTRIES = JOINTS.capacity + MAX_ROWS
_UNBOUNDED = 1e30  # daqp's infinity
_TOUCHING = 1e-4  # [rad/s² or m/s²] from a bound
_BROKEN = 1.0  # likewise, beyond one
_UNLED_SPEED = 0.85


class BarrierTable(Layout):
    joints: int
    entries: int
    damping: PerJoint  # inside the drives, in this tick
    driven: bool  # by a client's torque
    unled: bool  # and no reference eases the arm toward the limits
    acceleration: PerJoint  # under the wanted torque
    change: PerJoint  # the solution
    broken: bool  # it is well beyond some bound
    least: Annotated[Array, _ENTRIES]
    most: Annotated[Array, _ENTRIES]
    softness: Annotated[NDArray[np.int32], _ENTRIES]
    limits: Annotated[NDArray[np.uint8], _ENTRIES, 2]  # the Limit of `least`, and of `most`
    owners: Annotated[NDArray[np.uint8], _ENTRIES]  # the robot's joint or group
    pushed: bool  # an obstacle drives the arm back
    was_pushed: bool  # in the last tick
    pushes: Annotated[Array, _ENTRIES]  # by how much that has lowered each `most`
    mass: JointMatrix  # H, and what the drives' damping adds
    mass_factor: JointMatrix
    linear: PerJoint  # the cost's slope where there is no change
    # Scratch.
    borne: PerJoint
    response: PerJoint
    # Packed for n joints.
    cost: Annotated[Array, JOINTS.capacity**2]
    rows: Annotated[Array, MAX_ROWS * JOINTS.capacity]


@kernel
def clear_table(table: BarrierTable, first_joint: int) -> None:
    table.entries, table.was_pushed, table.pushed = table.joints, table.pushed, False
    for i in range(table.joints):
        table.least[i], table.most[i], table.change[i] = -_UNBOUNDED, _UNBOUNDED, 0.0
        table.softness[i], table.owners[i] = SOFT, first_joint + i


@kernel
def speed_share(table: BarrierTable) -> float:
    """Of the usual bounds on speed, in this tick."""
    return _UNLED_SPEED if table.unled else 1.0


@kernel
def bound_joint(table: BarrierTable, i: int, least: float, most: float, limit: Limit) -> None:
    """Keep joint `i`'s acceleration within `least` and `most` too."""
    least, most = least - table.acceleration[i], most - table.acceleration[i]
    if least > table.least[i]:
        table.least[i], table.limits[i, 0] = least, limit
    if most < table.most[i]:
        table.most[i], table.limits[i, 1] = most, limit


@kernel
def append_row(
    table: BarrierTable, least: float, most: float, softness: int, limit: Limit, owner: int
) -> int:
    """Bound a sum over the change. Returns where in `rows` the caller is to write its n factors."""
    entry, table.entries = table.entries, table.entries + 1
    table.least[entry], table.most[entry] = max(least, -_UNBOUNDED), min(most, _UNBOUNDED)
    table.softness[entry], table.owners[entry], table.pushes[entry] = softness, owner, 0.0
    table.limits[entry, 0] = table.limits[entry, 1] = limit
    return (entry - table.joints) * table.joints


@kernel
def bound_tool(
    table: BarrierTable, task: Task, direction: Spatial, most: float, limit: Limit, group: int
) -> None:
    """Keep the tool's acceleration along `direction` below `most`."""
    start = append_row(table, -np.inf, most, SOFT, limit, group)
    wanted = dot6(direction, load6(task.drift))
    for i in range(table.joints):
        factor = table.rows[start + i] = dot6(direction, load6(task.jacobian[:, i]))
        wanted += factor * table.acceleration[i]
    table.most[table.entries - 1] -= wanted


@kernel
def approach(distance: float, speed: float, gain: float, firmness: float, braking: float) -> float:
    """The most acceleration toward a limit that is `distance` away and nears at `speed`."""
    if distance == np.inf:
        return np.inf
    allowed, slope = approach_speed(distance, 0.5 * gain, braking)
    return firmness * (allowed - speed) - slope * speed


@kernel
def note_active(table: BarrierTable, active: NDArray[np.uint32]) -> None:
    """Set the owner's bit in `active`, by Limit, for each soft entry that the change touches."""
    for entry in range(table.entries):
        if table.softness[entry] == HARD:
            continue
        above, below = _distances(table, entry)
        # An obstacle that cannot be fled from is no failure of the arm's.
        table.broken |= min(above, below) < -_BROKEN and not table.pushes[entry]
        if min(above, below) < _TOUCHING:
            active[table.limits[entry, 1 if below < above else 0]] |= 1 << table.owners[entry]


@kernel
def is_touched(table: BarrierTable, entry: int) -> bool:
    return min(_distances(table, entry)) < _TOUCHING


@kernel
def value_of(table: BarrierTable, entry: int) -> float:
    """What the change makes of the sum that an entry bounds."""
    count = table.joints
    value = table.change[entry] if entry < count else 0.0
    for i in range(count if entry >= count else 0):
        value += table.rows[(entry - count) * count + i] * table.change[i]
    return float(value)


@kernel
def _distances(table: BarrierTable, entry: int) -> tuple[float, float]:
    value = value_of(table, entry)
    return value - table.least[entry], table.most[entry] - value
