"""A press: the axes along which a tool exerts a commanded wrench, and does not track."""

from typing import Annotated

import numpy as np

from controlsvc.control.algebra import (
    clamp,
    displaced,
    displacement,
    placement,
    sub6,
    times6,
)
from controlsvc.control.laws.force_loop import (
    ForceGains,
    ForceLoop,
    correct,
    note_contact,
    reset_loop,
)
from controlsvc.control.references.motion import Motion, set_motion
from controlsvc.control.task import Task, tool_wrench
from controlsvc.control.tuning import LEVER, ToolTuning
from controlsvc.jit import kernel
from controlsvc.layout import (
    Array3,
    Array6,
    Layout,
    Matrix6,
    PerJoint,
    Rows,
)
from controlsvc.mechanics.spatial import ZERO6, Spatial, add6, dot6, load6, scale6, store6
from controlsvc.mechanics.vectors import load, norm, sub
from controlsvc.pose import Array

_FADE_FROM, _FADE_TO = 0.13, 0.16  # [s] after the last setpoint; a 10 Hz stream may be late
PRESS_ENDS_AFTER = 0.19  # [s]
_SPEED_SHARE = 0.75  # of the contact speed: joints that stick and slip make the tool surge
_TOUCHING = 0.002  # [m]
_CONTACT_RELIEF = 0.8
_SENSED_SHARE = 0.85  # of the contact cap, that a sensor's feedback may raise a push to
_TURNING_RADIUS = 0.1  # [m], to cap turning under a moment as sliding under a force


class Press(Layout):
    count: int
    axes: Matrix6  # the first `count` rows: unit force axes, in base axes
    wrench: Array6  # [N or N m] that the tool is to exert along each
    exerts: bool  # the axes are not all merely left free
    arrival: float
    fresh: bool  # the press begins in this tick
    tare: Array6  # the model's error before it, as a wrench on the tool
    touched_at: Array3  # where a guarded move ended, and left its tare
    felt: Array6  # what the contact takes along the force axes
    carried: Array6  # the part of that which is wanted
    drive_damping: PerJoint  # the tree's, which grows when its gears ring
    # With a force sensor.
    redirected: bool  # since the last tick, so what the loops have learnt is of other axes
    gains: ForceGains
    loops: Annotated[Rows[ForceLoop], 6]  # one for each of `axes`
    creep: Array6  # the twist with which they lead the tool


@kernel
def update_tare(press: Press, task: Task, cancelled: Array) -> None:
    """As a press begins, take the model's error to be what is `cancelled` (n,).

    In contact that is not known, so the tare of a guarded move stands until the tool moves away.
    """
    if norm(sub(load(task.position), load(press.touched_at))) > _TOUCHING:
        press.touched_at[0] = np.inf
        if press.fresh:
            store6(press.tare, tool_wrench(task, cancelled))
    if press.fresh or press.redirected:
        store6(press.creep, ZERO6)
        for i in range(6):
            reset_loop(press.loops[i])
    press.fresh = press.redirected = False


@kernel
def free_force_axes(press: Press, task: Task, motion: Motion) -> None:
    """Along the force axes, put `motion` where the tool is, and at rest unless it is to creep."""
    back = along_force_axes(press, displacement(placement(motion), placement(task)))
    twist, acceleration = load6(motion.twist), load6(motion.acceleration)
    set_motion(
        motion,
        displaced(placement(motion), back),
        sub6(twist, along_force_axes(press, sub6(twist, load6(press.creep)))),
        sub6(acceleration, along_force_axes(press, acceleration)),
    )


@kernel
def exert(
    press: Press, task: Task, external: Spatial, unaided: Spatial, tuning: ToolTuning, now: float
) -> Spatial:
    """Write `press.felt` and `press.carried`, and return the acceleration that supplies the rest.

    What a contact carries goes through Jᵀ. The rest would only accelerate the tool, so it goes
    through Λ, where it leaves the other axes alone, and is bounded so that the law's damping
    holds a tool in free air to the contact speed. In contact most of that damping is taken back,
    or following a slope would cost force.

    `unaided` is the `external` wrench together with all of the joints' friction.
    """
    fade = clamp((_FADE_TO - (now - press.arrival)) / (_FADE_TO - _FADE_FROM), 0.0, 1.0)
    contact = sub6(load6(press.tare), external)
    # An axis that is only left free keeps its friction, or any error of the tare would drive it.
    with_friction = sub6(load6(press.tare), unaided)
    felt = carried = acceleration = creep = ZERO6
    for i in range(press.count):
        axis = scale6(load6(press.axes[i]), 1.0 if press.wrench[i] >= 0.0 else -1.0)
        wanted, speed = fade * abs(press.wrench[i]), dot6(axis, load6(task.twist))
        mass, damping = max(dot6(axis, times6(task.inertia, axis)), 1e-9), 2.0 * tuning.bandwidth
        if task.wrist.sound and wanted:
            loop, drag = press.loops[i], _drag(press, task, axis)
            _sense(press, loop, task, axis, abs(press.wrench[i]), mass * damping + drag, tuning)
            met = fade * (loop.touching * abs(press.wrench[i]) + loop.aid)
            # The loop sees to friction itself, so the law is to cancel nothing but the tare.
            taken = dot6(axis, sub6(load6(press.tare), load6(task.wrist.residual)))
            felt, carried = add6(felt, scale6(axis, taken)), add6(carried, scale6(axis, met))
            creep = add6(creep, scale6(axis, fade * loop.creep))
            continue
        fastest = _SPEED_SHARE * tuning.contact_speed
        if norm(axis[1]) > 0.5:
            fastest /= _TURNING_RADIUS
        taken = dot6(axis, contact if press.wrench[i] else with_friction)
        # A contact that is lost shows in the speed long before it does in the estimate.
        met = clamp(taken, 0.0, wanted) * clamp(1.5 * (1.0 - speed / fastest), 0.0, 1.0)
        felt, carried = add6(felt, scale6(axis, taken)), add6(carried, scale6(axis, met))
        relief = _CONTACT_RELIEF * met / wanted if wanted else 0.0
        driving = min((wanted - met) / mass, (1.0 - relief) * damping * fastest)
        acceleration = add6(acceleration, scale6(axis, driving + relief * damping * speed))
    store6(press.creep, creep)
    store6(press.felt, felt)
    store6(press.carried, carried)
    return acceleration


@kernel
def _sense(
    press: Press,
    loop: ForceLoop,
    task: Task,
    axis: Spatial,
    wanted: float,
    damping: float,
    tuning: ToolTuning,
) -> None:
    """Run the `loop` of one `axis`. The axes share what the contact cap leaves."""
    wrist, turns = task.wrist, norm(axis[1]) > 0.5
    fastest, most = tuning.contact_speed, _SENSED_SHARE * tuning.contact_force
    if turns:
        fastest, most = fastest / _TURNING_RADIUS, LEVER * most
    square, sharing = 0.0, 0
    for i in range(press.count):
        if press.wrench[i] and (norm(load(press.axes[i, 3:])) > 0.5) == turns:
            square, sharing = square + press.wrench[i] ** 2, sharing + 1
    most = wanted + (most - np.sqrt(square)) / np.sqrt(sharing)
    measured, speed = -dot6(axis, load6(wrist.touch)), dot6(axis, load6(task.twist))
    borne = min(measured, 0.1 * wanted - dot6(axis, load6(wrist.external)))
    note_contact(loop, borne / wanted, speed, fastest, wrist.step)
    forces, speeds = (wanted, measured, most), (speed, fastest)
    correct(loop, press.gains, forces, speeds, damping, wrist.pace, wrist.step)


@kernel
def _drag(press: Press, task: Task, axis: Spatial) -> float:
    """[N s/m] with which the drives damp the tool along `axis`."""
    drag = 0.0
    for i in range(task.count):
        drag += press.drive_damping[i] * dot6(axis, load6(task.inverse[:, i])) ** 2
    return drag


@kernel
def along_force_axes(press: Press, v: Spatial) -> Spatial:
    total = ZERO6
    for i in range(press.count):
        axis = load6(press.axes[i])
        total = add6(total, scale6(axis, dot6(axis, v)))
    return total
