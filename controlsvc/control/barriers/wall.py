"""Keeps a tool's origin within its walls."""

from controlsvc.control.barriers.table import BarrierTable, approach, bound_tool
from controlsvc.control.task import Task
from controlsvc.control.walls import Walls, facing
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import ZERO, dot, load, sub
from controlsvc.names import Limit

_FIRMER = 2.0  # where no law feeds friction forward, and a joint that should give way may stick


@kernel
def bound_walls(table: BarrierTable, task: Task, walls: Walls, gain: float, group: int) -> None:
    velocity = sub(load(task.twist), load(walls.velocity))
    firmness = gain * (_FIRMER if table.unled else 1.0)
    for i in range(walls.count):
        wall = walls.each[i]
        normal, distance = facing(wall, load(task.position))
        outward = dot(normal, velocity)
        most = approach(distance, outward, gain, firmness, walls.braking)
        if wall.round:  # going round the cylinder takes an inward acceleration
            across = dot(velocity, velocity) - dot(load(wall.normal), velocity) ** 2
            most -= (across - outward**2) / wall.present_offset
        limit = Limit.TABLE if wall.table else Limit.WORKSPACE
        bound_tool(table, task, (normal, ZERO), most, limit, group)
        row = table.rows[(table.entries - 1 - table.joints) * table.joints :]
        for j in range(walls.carriers):
            table.most[table.entries - 1] += row[j] * table.acceleration[j]
            row[j] = 0.0
