"""Keeps every limit by the least change to the wanted acceleration: a small quadratic program."""

import daqp

from controlsvc.collision.survey import Lookout
from controlsvc.control.barriers.clearance import bound_clearances
from controlsvc.control.barriers.direct import solve_directly
from controlsvc.control.barriers.joint import bound_joints
from controlsvc.control.barriers.linkage import bound_passive_joints, bound_singularity
from controlsvc.control.barriers.speed import bound_speed
from controlsvc.control.barriers.table import MAX_ROWS, BarrierTable, clear_table
from controlsvc.control.barriers.torque import bound_torques
from controlsvc.control.barriers.wall import bound_walls
from controlsvc.control.dynamics import is_closed
from controlsvc.control.group import Activity, GroupControl
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.mechanics.spatial import load6
from controlsvc.mechanics.vectors import dot
from controlsvc.names import Limit
from controlsvc.pose import Array

_ROTATION_WEIGHT = 0.2**2  # [m²]: a radian of tool error counts as 0.2 m
_JOINT_WEIGHT = 0.05**2
_SWING_SHARE = 0.4  # of `swing_time`: a light wrist's leap under firm damping is soon over
_CLAIMED = 1000.0  # times its cost, for a joint in joint space beside tools: they give way to it


class Solver:
    """Solves a table's program whose bounds cannot all be kept, into its `change`."""

    def __init__(self, table: BarrierTable) -> None:
        n = table.joints
        cost, linear = table.cost[: n * n].reshape(n, n), table.linear[:n]
        self._table, self._change = table, table.change[:n]
        self._programs = {
            end: (
                cost,
                linear,
                table.rows[: (end - n) * n].reshape(-1, n),
                table.most[:end],
                table.least[:end],
                table.softness[:end],
            )
            for end in range(n, n + MAX_ROWS + 1)
        }

    def solve(self) -> None:
        """On failure the change stays zero, which counts as a broken limit; the gate still acts."""
        # daqp 0.11 can overrun its memory on more hard rows than joints, so mark no others hard.
        change, _, outcome, _ = daqp.solve(*self._programs[self._table.entries], iter_limit=200)
        if outcome > 0:
            self._change[:] = change


@kernel
def build_program(
    tree: Tree,
    groups: Rows[GroupControl],
    tasks: Rows[Task],
    lookout: Lookout,
    least: Array,
    most: Array,
) -> bool:
    """Fill the table and find its change. Returns whether that is left to the `Solver`.

    On entry the table's `acceleration` holds the net torque that the wanted one would leave.
    `least` and `most` (n,) are the torques that the gate will let through.
    """
    table, dynamics, tuning = tree.barriers, tree.dynamics, tree.tuning
    # Whatever a lowered arm is kept from, it would fall onto when the drives go off.
    fenced, gain, slows = groups[0].activity != Activity.LOWER, tuning.barrier_gain, False
    _weigh_joints(table, tree)
    ldl_solve(table.mass_factor, table.joints, table.acceleration)
    clear_table(table, dynamics.first)

    bound_joints(table, tree.range, dynamics, tree.readings.untold, tuning, fenced)
    overpowered = bound_torques(table, dynamics, tuning, tree.effort.torque, least, most)
    for g in range(len(groups)):
        if not overpowered:
            slows |= bound_speed(table, tasks[g], groups[g].tuning, gain, tree.first_group + g)
        if fenced:
            bound_walls(table, tasks[g], groups[g].walls, gain, tree.first_group + g)
    if fenced and is_closed(dynamics):
        bound_passive_joints(table, tree.linkage_limits, dynamics, tuning)
        bound_singularity(table, tree.linkage_limits, dynamics, tuning, tree.first_group)
    if fenced and lookout.count:
        deflects = bound_clearances(
            tree, lookout, groups[0].tuning.speed[0], groups[0].walls.braking
        )
        for group in groups:  # by kinetic energy, a stiff shoulder would fold the wrist away
            deflects &= group.activity == Activity.JOINT and not group.spring
        slows |= deflects

    needed = False
    for entry in range(table.entries):
        needed |= table.least[entry] > 0.0 or table.most[entry] < 0.0
    if not needed:
        return False
    _write_cost(tree, groups, tasks, slows and not table.unled)
    if solve_directly(table, tree.active_set):
        return False
    for entry in range(table.entries):  # no obstacle may push the arm through another limit
        table.most[entry] += table.pushes[entry]
    return True


@kernel
def _weigh_joints(table: BarrierTable, tree: Tree) -> None:
    """Write the inertia that a change of torque meets.

    A drive damps toward the velocity of the last reading, which acts as more inertia.
    """
    dynamics, period, damped = tree.dynamics, tree.tuning.period, False
    for i in range(dynamics.count):
        for j in range(dynamics.count):
            table.mass[i, j] = dynamics.mass[i, j]
            table.mass_factor[i, j] = dynamics.mass_factor[i, j]
        delay = max(1.5 * period - tree.observer.age[i], 0.5 * period)
        delay += _SWING_SHARE * tree.tuning.swing_time
        table.mass[i, i] += table.damping[i] * delay
        damped |= table.damping[i] > 0.0
    if damped:
        ldl_factor(table.mass, dynamics.count, table.mass_factor)


@kernel
def _write_cost(tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task], slows: bool) -> None:
    """Under a Λ law the tools' motion is spared at the joints' cost. Otherwise the cost is kinetic
    energy, and a limit feels like a smooth, solid one; unless it `slows` a tool, for which the
    lightest joint would then chatter."""
    table, levers, count = tree.barriers, tree.tuning.joint_lever, tree.barriers.joints
    decoupled, tracks_joints = False, True
    for group in groups:
        decoupled |= group.activity == Activity.CARTESIAN and not group.spring
        tracks_joints &= group.activity == Activity.JOINT
    for i in range(count):
        for j in range(count):
            cost = table.mass[i, j]
            if slows and tracks_joints:  # sparing the tool would drive some from their references
                cost = levers[i] ** 2 if i == j else 0.0
            elif slows or decoupled:
                cost = _JOINT_WEIGHT if i == j else 0.0
                for task in tasks:
                    first, second = load6(task.jacobian[:, i]), load6(task.jacobian[:, j])
                    cost += dot(first[0], second[0]) + _ROTATION_WEIGHT * dot(first[1], second[1])
            table.cost[i * count + j] = cost
        if tree.effort.activity[i] == Activity.JOINT and not tracks_joints:
            table.cost[i * count + i] *= _CLAIMED
        table.linear[i] = 0.0
    if slows and not (decoupled or tracks_joints):
        _lean_on_ends(table)


@kernel
def _lean_on_ends(table: BarrierTable) -> None:
    """Count the cost from the change that solid ends of the joints would make. What a spring
    presses a joint against its end with would else be handed to the others."""
    count, borne, response = table.joints, table.borne, table.response
    borne[:count] = 0.0
    for i in range(count):
        least = table.least[i] if table.limits[i, 0] == Limit.POSITION else borne[i]
        most = table.most[i] if table.limits[i, 1] == Limit.POSITION else borne[i]
        lacking = max(least - borne[i], 0.0) + min(most - borne[i], 0.0)
        if lacking:
            response[:count], response[i] = 0.0, 1.0
            ldl_solve(table.mass_factor, count, response)
            for j in range(count):
                borne[j] += lacking * response[j] / response[i]
    for i in range(count):
        for j in range(count):
            table.linear[i] -= table.cost[i * count + j] * borne[j]
