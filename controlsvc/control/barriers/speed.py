"""A tool's limits on speed and on turning."""

from controlsvc.control.barriers.table import BarrierTable, bound_tool, speed_share
from controlsvc.control.task import Task
from controlsvc.control.tuning import ToolTuning
from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import load6
from controlsvc.mechanics.vectors import ZERO, norm, scale
from controlsvc.names import Limit

_FIRMER = 2.5  # beyond the limit: the tool gets there when a joint that should slow it sticks


@kernel
def bound_speed(table: BarrierTable, task: Task, tool: ToolTuning, gain: float, group: int) -> bool:
    """Returns whether the wanted torque would break either limit."""
    slows = False
    for part in range(2):
        velocity = load6(task.twist)[part]
        speed = norm(velocity)
        way, room = (
            scale(velocity, 1.0 / speed) if speed > 1e-6 else ZERO,
            speed_share(table) * tool.max_speed[part] - speed,
        )
        most = gain * room * (1.0 if room > 0.0 else _FIRMER)
        bound_tool(table, task, (ZERO, way) if part else (way, ZERO), most, Limit.TOOL_SPEED, group)
        slows |= table.most[table.entries - 1] < 0.0
    return slows
