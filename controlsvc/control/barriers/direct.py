"""Solves a table's program within the tick's kernel, if every bound can be kept.
An obstacle's push alone may give way, like a spring.

That is nearly always so, and a call of daqp from Python costs as much as the rest of the tick. The
method is Goldfarb and Idnani's: from the unbounded optimum, take in the worst broken bound.
"""

import math
from typing import Annotated

from controlsvc.control.barriers.table import BarrierTable, value_of
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Indices, Layout, PerJoint
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.pose import Array

_MOST_STEPS = JOINTS.capacity  # each may take in a bound
_KEPT = 1e-7  # beyond a bound
# The share of a push that goes unmet. With none, a pinned arm would flail every joint.
_PUSH_GIVES = 0.05
_DEPENDENT = 1e-9  # of a bound's response, that the active ones leave it

_Square = Annotated[Array, JOINTS.capacity + 1, JOINTS.capacity + 1]


class ActiveSet(Layout):
    """Scratch. A row for each bound that holds with equality, and then the one being taken in."""

    count: int
    entries: Annotated[Indices, JOINTS.capacity + 1]
    gives: Annotated[Array, JOINTS.capacity + 1]  # by how much each is passed for a unit force
    normals: _Square  # normal · change <= bound
    responses: _Square  # cost⁻¹ normal
    forces: Annotated[Array, JOINTS.capacity + 1]  # their multipliers
    factor: _Square  # of the cost
    coupling: _Square
    relief: PerJoint
    step: PerJoint


@kernel
def solve_directly(table: BarrierTable, active: ActiveSet) -> bool:
    """Write `table.change`. If that fails, it is zero."""
    n, change = table.joints, table.change
    for i in range(n):
        change[i] = -table.linear[i]
        for j in range(i + 1):
            active.factor[i, j] = table.cost[i * n + j]
    solved, active.count = ldl_factor(active.factor, n, active.factor), 0
    ldl_solve(active.factor, n, change)
    for _ in range(_MOST_STEPS if solved else 0):
        excess = _worst_bound(table, active)
        if excess <= _KEPT:
            return True
        if not _take_in(table, active, excess):
            break
    change[:] = 0.0
    return False


@kernel
def _worst_bound(table: BarrierTable, active: ActiveSet) -> float:
    """Write it after the active ones, and return by how much it is broken."""
    n, worst, excess, sign = table.joints, 0, 0.0, 1.0
    for entry in range(table.entries):
        value = value_of(table, entry)
        over, under = value - table.most[entry], table.least[entry] - value
        if not (max(over, under) <= excess or _is_giving(table, active, entry)):
            worst, excess, sign = entry, max(over, under), 1.0 if over > under else -1.0
        if math.isnan(excess):  # the next entry would replace it, and all that came before
            break
    active.entries[active.count] = worst
    normal, response = active.normals[active.count], active.responses[active.count]
    for i in range(n if excess > _KEPT else 0):
        factor = table.rows[(worst - n) * n + i] if worst >= n else 1.0 * (i == worst)
        normal[i] = response[i] = sign * factor
    return excess


@kernel
def _is_giving(table: BarrierTable, active: ActiveSet, entry: int) -> bool:
    giving = False
    for k in range(active.count if table.pushes[entry] else 0):
        giving |= active.entries[k] == entry
    return giving


@kernel
def _take_in(table: BarrierTable, active: ActiveSet, excess: float) -> bool:
    """Move onto the new bound along the active ones, and let go of each that stops pushing."""
    n, relief, step = table.joints, active.relief, active.step
    new = active.count
    ldl_solve(active.factor, n, active.responses[new])
    mobility = _dot(active.normals[new], active.responses[new], n)
    give = _PUSH_GIVES * mobility if table.pushes[active.entries[new]] else 0.0
    active.forces[new], active.gives[new] = 0.0, give
    while True:  # each round but the last drops a bound
        new = active.count
        for k in range(new):
            relief[k] = _dot(active.normals[k], active.responses[new], n)
            for m in range(k + 1):
                active.coupling[k, m] = _dot(active.normals[k], active.responses[m], n)
            active.coupling[k, k] += active.gives[k]
        if not ldl_factor(active.coupling, new, active.coupling):
            return False
        ldl_solve(active.coupling, new, relief)
        for i in range(n):
            step[i] = active.responses[new, i]
            for k in range(new):
                step[i] -= relief[k] * active.responses[k, i]
        rate, dropped = _dot(active.normals[new], step, n) + give, -1
        length = excess / rate if rate > _DEPENDENT * mobility else math.inf
        for k in range(new):
            if relief[k] > 0.0 and active.forces[k] < length * relief[k]:
                length, dropped = active.forces[k] / relief[k], k
        if not length < math.inf:
            return False
        for i in range(n):
            table.change[i] -= length * step[i]
        for k in range(new):
            active.forces[k] -= length * relief[k]
        active.forces[new] += length
        if dropped < 0:
            active.count += 1
            return True
        excess -= length * rate
        _drop(active, dropped, n)


@kernel
def _drop(active: ActiveSet, dropped: int, n: int) -> None:
    for k in range(dropped, active.count):
        active.forces[k], active.gives[k] = active.forces[k + 1], active.gives[k + 1]
        active.entries[k] = active.entries[k + 1]
        for i in range(n):
            active.normals[k, i] = active.normals[k + 1, i]
            active.responses[k, i] = active.responses[k + 1, i]
    active.count -= 1


@kernel
def _dot(a: Array, b: Array, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total
