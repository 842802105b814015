"""The base's compiled steps of a tick: one before `sense` and one after it, one in the
supervisor's step, and one after `send`. Its tree, its group and its coordinates are the first.

The tick's sample and command have the coordinates, the arms and then the motors, so that a record
holds all that the drives said and were told.
"""

import math

from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.readings import Trust
from controlsvc.control.group import Activity, Source
from controlsvc.driver import DriveCommand, Sample
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.link.faults import FaultCode
from controlsvc.mechanics.vectors import (
    ZERO,
    Matrix,
    add,
    cross,
    load,
    load_matrix,
    multiply,
    rotate,
    store,
    store_matrix,
    sub,
)
from controlsvc.mechanics.wheels import base_wrench
from controlsvc.names import Limit
from controlsvc.runtime.bracing import is_steered
from controlsvc.runtime.core import Core
from controlsvc.runtime.monitors import set_fault
from controlsvc.runtime.rolling.course import advance_course, twist_for_tool
from controlsvc.runtime.rolling.odometry import update_odometry
from controlsvc.runtime.rolling.record import Base, in_own_axes, store_coordinates, turned
from controlsvc.runtime.rolling.traction import (
    brake_wheels,
    drive_wheels,
    is_rolling,
    release_wheels,
)
from controlsvc.runtime.rolling.witness import question_wheels

OVERSPEED_RATIO = 1.25
LONGEST_BRAKING = 1.5  # [s] for which drives that are to go off stay on, while the base rolls
_OVERSPEED_TIME = 0.04  # [s], so before the core would take it for a runaway and drop the arms
_WINDING_TIME = 60.0  # [s] over which the mean square torque is taken
_MOVING = 0.005  # [m/s or rad/s]
_LOST = 0.01, 0.1  # [m] of a stiff tool from its reference, and of a spring


@kernel
def read_wheels(cores: Rows[Core], bases: Rows[Base], now: float) -> None:
    """Write the joints' rows of the tick's sample, from the drives' own."""
    core, base = cores[0], bases[0]
    tree, state, sample = core.trees[0], base.odometry, core.record.sample
    count, motors, last = base.coordinates, base.wheels.count, base.coordinates - 1
    for j in range(count, base.joints):
        _copy_reading(base.sample, j - count + motors, sample, j)
    for i in range(motors):
        _copy_reading(base.sample, i, sample, base.joints + i)
    if core.record.command.recoveries[0] != state.recoveries:
        state.recoveries, state.lie.code = core.record.command.recoveries[0], FaultCode.NONE
        base.traction.freed, base.traction.braked = 0, False
    checked = tree.observer.present[0] != 0
    wanted = in_own_axes(base, tree.joint_reference.qd, tree.dynamics.q[last])
    held = core.record.limits[Limit.CLEARANCE.value] != 0  # by the barrier, so no wheel is stuck
    update_odometry(base, now, checked, wanted if checked and not held else ZERO, tree.tuning)
    sample.q[0], sample.q[1] = state.pose[0] if count == 3 else state.travel, state.pose[1]
    sample.q[last] = state.pose[2]
    store_coordinates(base, load(state.twist), state.pose[2], sample.qd)
    _find_trouble(core, base, checked)
    powered, troubled = True, base.trouble.code != FaultCode.NONE
    for i in range(motors):
        powered = powered and base.sample.powered[i] != 0
    for j in range(count):
        # An error keeps the core from controlling a joint. The arms' model must not believe a lie.
        sample.error[j], sample.qd[j] = troubled, 0.0 if troubled else sample.qd[j]
        sample.age[j], sample.powered[j] = min(now - state.time, 1e3), powered
        sample.torque[j] = sample.temperature[j] = sample.unanswered[j] = 0
    _add_rotors(base, tree.dynamics)
    if not base.wheels.holonomic:
        _mount(core, base, tree.dynamics)


@kernel
def watch_base(cores: Rows[Core], bases: Rows[Base]) -> bool:
    """Name the wheel in an alarm, and let the arms' walls ride. Returns whether there is one."""
    core, base = cores[0], bases[0]
    cause, monitors, trouble = core.alarm.cause, core.monitors[0], base.trouble
    if cause.code == FaultCode.DRIVE_ERROR and cause.joint < base.coordinates:
        set_fault(cause, trouble.code, trouble.joint, trouble.value, trouble.limit)
        monitors.raised &= ~(1 << FaultCode.DRIVE_ERROR.value)
    elif cause.code == FaultCode.DRIVE_OFF and cause.joint < base.coordinates:
        for i in range(base.wheels.count):
            cause.joint = cause.joint if base.sample.powered[i] else base.joints + i
    _watch_heat(core, base)
    body = core.tasks[0]
    origin, turn = load(body.position), load_matrix(body.rotation)
    sideways = sub(load(core.gravity), load(core.trees[0].dynamics.gravity))
    for g in range(core.trees[0].end_group):
        task, walls = core.tasks[g], core.groups[g].walls
        if not base.wheels.holonomic:
            store(task.drift, add(load(task.drift), sideways))
        swept = cross(load(body.twist[3:]), sub(load(task.position), origin))
        store(walls.velocity, add(load(body.twist), swept))
        for k in range(walls.count):
            wall, own = walls.each[k], base.walls[g].each[k]
            store(wall.normal, rotate(turn, load(own.normal)))
            store(wall.origin, add(origin, rotate(turn, load(own.origin))))
    return cause.code != 0


@kernel
def steer_base(cores: Rows[Core], bases: Rows[Base]) -> int:
    """Returns a bit for each group whose pose the moving base has taken out of its reach."""
    core, base = cores[0], bases[0]
    tree, own, course = core.trees[0], core.groups[0], base.course
    followed = course.followed if own.source == Source.FOLLOW else 0
    if followed:
        advance_course(base, tree, twist_for_tool(base, own, core.groups[followed]), False, core.dt)
    elif own.source == Source.TWIST:
        given, yaw = own.stream.incoming.velocity, tree.joint_reference.q[base.coordinates - 1]
        wanted = turned((given[0], given[1], given[5]), -yaw if course.in_world else 0.0)
        live = core.record.time <= own.stream.expiry
        advance_course(base, tree, wanted if live else ZERO, not course.in_world, core.dt)
    core.record.rolling.followed, moving, lost = followed, False, 0
    for i in range(base.coordinates):
        moving |= abs(tree.dynamics.qd[i]) > _MOVING
    for g in range(1, tree.end_group if moving else 0):
        arm = core.groups[g]
        taken = arm.out_of_reach or arm.gap > _LOST[int(arm.spring)]
        for k in range(arm.walls.count):
            taken |= arm.walls.each[k].touched and not arm.walls.each[k].table
        lost |= int(taken and g != followed and arm.activity == Activity.CARTESIAN) << g
    return lost


@kernel
def write_wheels(cores: Rows[Core], bases: Rows[Base]) -> None:
    """Write the joints' rows of the drives' own command, and the base's part of the record."""
    core, base = cores[0], bases[0]
    record, tree, gate, state = core.record, core.trees[0], core.gates[0], base.traction
    count, motors, now = base.coordinates, base.wheels.count, core.record.time
    for j in range(count, base.joints):
        _copy_command(record.command, j, base.command, j - count + motors)
    wanted = in_own_axes(base, tree.joint_reference.qd, tree.dynamics.q[count - 1])
    steered = core.groups[0].activity == Activity.JOINT and not state.braked
    question_wheels(base, tree, wanted, steered and record.command.power[0] != 0, core.dt)
    if record.command.power[0]:
        state.powered_until = now + LONGEST_BRAKING
        controlled = is_steered(tree) and gate.not_finite < 0
        for j in range(count):
            controlled = controlled and tree.observer.present[j] != 0
        if not (controlled and drive_wheels(base, tree, gate.sent, now, core.dt)):
            brake_wheels(base, tree, core.dt)
    elif now < state.powered_until and is_rolling(base):
        brake_wheels(base, tree, core.dt)
        _keep_on(core, base)
    else:
        state.powered_until = -math.inf
        release_wheels(base)
    for i in range(motors):
        _copy_command(base.command, i, record.command, base.joints + i)
    if core.groups[0].source == Source.FOLLOW:  # `mirror` has added the base's share of an error
        for j in range(count):
            record.q_asked[j] = record.q_reference[j] = base.course.reference[j]
            tree.joint_reference.q[j] = base.course.reference[j]
    _record(core, base)


@kernel
def _find_trouble(core: Core, base: Base, checked: bool) -> None:
    tree, state, own, trouble = core.trees[0], base.odometry, base.sample, base.trouble
    tuning, readings, qd, fastest = tree.tuning, tree.readings, core.record.sample.qd, 0
    for j in range(base.coordinates):
        if abs(qd[j]) / tuning.max_velocity[j] > abs(qd[fastest]) / tuning.max_velocity[fastest]:
            fastest = j
    speed, limit = abs(qd[fastest]), tuning.max_velocity[fastest]
    too_fast = checked and speed > OVERSPEED_RATIO * limit
    state.too_fast_for = state.too_fast_for + tuning.period if too_fast else 0.0
    if state.too_fast_for > _OVERSPEED_TIME and not state.lie.code:
        set_fault(state.lie, FaultCode.BASE_OVERSPEED, fastest, speed, limit)
    lie = state.lie
    set_fault(trouble, lie.code, lie.joint, lie.value, lie.limit)
    for j in range(0 if lie.code else base.coordinates):
        if readings.trust[j] != Trust.BOTH:
            set_fault(trouble, FaultCode.BAD_READING, j, readings.discord[j], readings.tolerance[j])
    for i in range(base.wheels.count - 1, -1, -1):
        row, most = base.joints + i, tuning.max_unanswered
        if own.unanswered[i] >= most:
            set_fault(trouble, FaultCode.DRIVE_SILENT, row, float(own.unanswered[i]), most)
        elif own.error[i] != 0:
            set_fault(trouble, FaultCode.DRIVE_ERROR, row, float(own.error[i]), 0.0)
        elif not math.isfinite(own.q[i] + own.qd[i] + own.age[i]):
            set_fault(trouble, FaultCode.NOT_FINITE, row, 0.0, 0.0)


@kernel
def _watch_heat(core: Core, base: Base) -> None:
    """Only a runaway is graver."""
    tuning, squares, cause = base.tuning, base.traction.mean_square_torque, core.alarm.cause
    for i in range(base.wheels.count):
        share, rated = min(core.dt / _WINDING_TIME, 1.0), tuning.rated_torque[i]
        squares[i] += share * (base.traction.torque[i] ** 2 - squares[i])
        code, value, limit = FaultCode.OVERLOAD, math.sqrt(squares[i]), rated
        if value <= limit:
            code, limit = FaultCode.OVERHEAT, tuning.max_temperature_c[i]
            value = float(base.sample.temperature[i])
        if value > limit:
            core.monitors[0].raised |= 1 << code.value
            if cause.code != FaultCode.RUNAWAY:
                set_fault(cause, code, base.joints + i, value, limit)


@kernel
def _add_rotors(base: Base, dynamics: Dynamics) -> None:
    """CᵀIC, which changes as casters steer."""
    count, row = base.coordinates, base.first
    dynamics.rotors[:count, :count] = 0.0
    for i in range(base.wheels.count):
        store_coordinates(base, load(base.wheels.motors[i].rate), base.odometry.pose[2], row)
        for j in range(count):
            for k in range(count):
                dynamics.rotors[j, k] += base.tuning.armature[i] * row[j] * row[k]


@kernel
def _mount(core: Core, base: Base, dynamics: Dynamics) -> None:
    """Lay a differential base's slide along its heading, through where it is. In a curve the slide
    itself is pushed sideways, which the model feels as gravity."""
    (x, y, yaw), travel = load(base.odometry.pose), base.odometry.travel
    start = sub((x, y, 0.0), turned((travel, 0.0, 0.0), yaw))
    slide = multiply(_about_z(yaw), load_matrix(base.mounts[0]))
    hinge = multiply(load_matrix(base.mounts[1]), _about_z(-yaw))
    store(dynamics.links[0].position, start)
    store(core.geometry.links[0].position, start)
    store_matrix(dynamics.links[0].rotation, slide)
    store_matrix(core.geometry.links[0].rotation, slide)
    store_matrix(dynamics.links[1].rotation, hinge)
    store_matrix(core.geometry.links[1].rotation, hinge)
    qd = core.record.sample.qd
    store(dynamics.gravity, sub(load(core.gravity), turned((0.0, qd[0] * qd[1], 0.0), yaw)))


@kernel
def _about_z(angle: float) -> Matrix:
    cos, sin = math.cos(angle), math.sin(angle)
    return (cos, -sin, 0.0), (sin, cos, 0.0), (0.0, 0.0, 1.0)


@kernel
def _keep_on(core: Core, base: Base) -> None:
    """All drives go off together. Until they do, an arm that would be on its brakes bears its
    weight, and any other only sinks against its damping."""
    base.command.power[0] = True
    for j in range(base.coordinates, base.joints):
        row = j - base.coordinates + base.wheels.count
        base.command.torque[row] = core.gates[0].sent[j] if base.has_brakes else 0.0
        base.command.damping[row] = core.trees[0].tuning.hold_damping[j]


@kernel
def _record(core: Core, base: Base) -> None:
    record, odometry, last = core.record, base.odometry, base.coordinates - 1
    out, slip = record.rolling, 0.0
    out.odometry[0], out.odometry[1] = record.groups[0].pose[0], record.groups[0].pose[1]
    out.odometry[2], out.braked = record.q[last], base.traction.braked
    out.coasting = base.traction.braked and is_rolling(base)
    store(out.twist, load(odometry.twist))
    for i in range(base.wheels.count):
        slip = max(slip, abs(odometry.slip[i]))
    out.slip, felt = slip, base_wrench(base.wheels, base.sample.torque)
    store_coordinates(base, felt, record.q[last], record.sample.torque)


@kernel
def _copy_reading(sample: Sample, i: int, out: Sample, j: int) -> None:
    out.q[j], out.qd[j], out.torque[j] = sample.q[i], sample.qd[i], sample.torque[i]
    out.age[j], out.temperature[j] = sample.age[i], sample.temperature[i]
    out.unanswered[j], out.error[j] = sample.unanswered[i], sample.error[i]
    out.powered[j] = sample.powered[i]


@kernel
def _copy_command(command: DriveCommand, i: int, out: DriveCommand, j: int) -> None:
    out.torque[j], out.position[j] = command.torque[i], command.position[i]
    out.velocity[j], out.stiffness[j] = command.velocity[i], command.stiffness[i]
    out.damping[j] = command.damping[i]
