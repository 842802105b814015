"""Places all solids for this tick, and has them surveyed."""

import math

from controlsvc.collision.distance import least_gap
from controlsvc.collision.geometry import Geometry, away_from_rest, place_item
from controlsvc.collision.solids import carry
from controlsvc.collision.survey import SPURT, survey
from controlsvc.control.algebra import clamp
from controlsvc.control.barriers.clearance import look_ahead
from controlsvc.control.group import Activity
from controlsvc.jit import kernel
from controlsvc.link.tick import MoveStatus
from controlsvc.mechanics.spatial import load6, motion_at, store6
from controlsvc.mechanics.vectors import IDENTITY, ZERO, add, load, norm, scale, store
from controlsvc.runtime.core import Core
from controlsvc.shapes import COASTING_S


@kernel
def look_around(core: Core) -> None:
    geometry, record = core.geometry, core.record
    _note_conditions(core)
    longest = 0.0
    for t in range(core.tree_count):
        tree, lookout = core.trees[t], core.lookouts[t]
        activity = core.groups[tree.first_group].activity
        free = activity == Activity.OFF or activity == Activity.LOWER or activity == Activity.DAMP
        lookout.count, lookout.counts[:], lookout.reopen = 0, 0, tree.reopen or free
        look_ahead(tree, lookout)
        longest = max(longest, lookout.horizon)
        for i in range(tree.dynamics.count):
            geometry.astray |= away_from_rest(geometry, tree.dynamics.first + i, tree.dynamics.q[i])
    for item in geometry.items[: geometry.first_table]:
        dynamics = core.trees[max(item.tree, 0)].dynamics
        body = dynamics.bodies[max(item.link - dynamics.first, 0)]
        place_item(item, body, geometry.widths[item.group])
        if item.tree >= 0:
            twist = load6(body.velocity)
            store6(item.twist, twist)
            turning = norm(twist[1]) * (item.placed.reach - item.placed.radius)
            speed = norm(motion_at(twist, load(item.placed.center))[0]) + turning
            item.lookout = (speed + SPURT) * core.lookouts[item.tree].horizon
    _move_obstacles(geometry, record.time, longest)
    record.clearance.distance = survey(geometry, core.lookouts[:])
    if record.clearance.distance < math.inf:
        a, b = geometry.items[geometry.nearest[0]], geometry.items[geometry.nearest[1]]
        distance, point, direction = least_gap(a.placed, b.placed)
        point = add(point, scale(direction, a.placed.radius))
        store(record.clearance.points[0], point)
        store(record.clearance.points[1], add(point, scale(direction, distance)))
        record.clearance.parts[0], record.clearance.parts[1] = a.part, b.part


@kernel
def _note_conditions(core: Core) -> None:
    geometry, record = core.geometry, core.record
    geometry.astray = geometry.pressing = 0
    # Whoever has stopped the robot counts on it to stay still.
    geometry.yields = not (record.stopped or record.fault.code or core.starting)
    for g in range(core.trees[core.tree_count - 1].end_group):
        group, move, gate = core.groups[g], record.groups[g].move, core.gripper_gates[g]
        guarded = move.stop_force > 0.0 and move.status == MoveStatus.MOVING
        if group.activity == Activity.CARTESIAN and (guarded or group.press.count > 0):
            geometry.pressing |= 1 << g
        width = record.sample.grippers[g, 0]
        if math.isfinite(width):
            geometry.widths[g] = clamp(width, gate.narrowest, gate.widest)


@kernel
def _move_obstacles(geometry: Geometry, now: float, horizon: float) -> None:
    age = now - geometry.obstacles_set_at
    for item in geometry.items[geometry.first_obstacle : geometry.count]:
        velocity = load(item.opening)
        if velocity != ZERO:
            carry(item.local, scale(velocity, min(age, COASTING_S)), IDENTITY, item.placed)
            store(item.twist, velocity if age < COASTING_S else ZERO)
            item.lookout = norm(load(item.twist)) * horizon
