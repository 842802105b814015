"""From the gated force on the coordinates to the wheels' commands, through a gate of their own."""

import math

from controlsvc.control.algebra import clamp, within
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.link.faults import FaultCode
from controlsvc.mechanics.vectors import Vector, add, dot, load, scale, store
from controlsvc.mechanics.wheels import motor_bias, place_wheels, share_wrench
from controlsvc.pose import Array
from controlsvc.runtime.rolling.record import Base, in_own_axes, is_redundant, store_coordinates

_FRICTION_SHARE, _TURNING_SPEED = 0.8, 0.005  # that is fed forward; [m/s] over which it turns round
_SPEEDING_UP = 0.15  # of its speed limit, gained by a wheel that is being braked
_JOLT = 0.02  # [m/s]
_ROLLING = 0.02  # [m/s]
_STALE = 0.01  # [m] that a velocity may tell, with no change of position
_LONGEST_GAP = 0.1  # [s] between ticks, that a setpoint makes up for
_LIES = FaultCode.BAD_READING.value, FaultCode.WHEELS_DISAGREE.value, FaultCode.WHEEL_STUCK.value
_TRIAL, _MASS_ERROR = 0.05, 1.5  # [m/s] that a doubted drive may add; of what stopping takes


@kernel
def drive_wheels(base: Base, tree: Tree, force: Array, now: float, dt: float) -> bool:
    """Write the motors' rows of `base.command`. False, with nothing written, if any is not finite.

    All is worked out for where the wheels will be while the command acts.
    """
    wheels, tuning, state, dynamics = base.wheels, base.tuning, base.traction, tree.dynamics
    torques, velocities, lead = base.first, base.second, tree.tuning.period
    last, ahead = base.coordinates - 1, min(now - base.odometry.time, 2.0 * lead) + lead
    for i in range(wheels.count):
        velocities[i] = base.odometry.angles[i] + base.odometry.qd[i] * ahead
    place_wheels(wheels, velocities)
    yaw = dynamics.q[last] + dynamics.qd[last] * lead
    twist, wrench = in_own_axes(base, dynamics.qd, yaw), in_own_axes(base, force, yaw)
    wanted = in_own_axes(base, tree.effort.velocity, yaw)
    for i in range(base.coordinates):
        velocities[i] = tree.barriers.acceleration[i] + tree.barriers.change[i]
    planned = in_own_axes(base, velocities, yaw)
    # As its own axes turn, the twist along them changes with no acceleration.
    swirl = twist[2] * twist[1], -twist[2] * twist[0], 0.0
    twist = add(twist, scale(planned, lead))
    if not math.isfinite(dot(twist, twist) + dot(wrench, wrench)):  # or the ramp would keep it
        return False
    share_wrench(wheels, wrench, torques)
    motor_bias(wheels, twist, base.third)
    if base.by_velocity:
        twist = _sum_up(base, tree, twist, add(planned, swirl), wrench, yaw, dt)
    for i in range(wheels.count):
        row = load(wheels.motors[i].rate)
        velocities[i] = dot(row, twist)
        torques[i] += tuning.armature[i] * (base.third[i] + dot(row, swirl))
        way = clamp(dot(row, wanted) * abs(wheels.motors[i].weight) / _TURNING_SPEED, -1.0, 1.0)
        torques[i] += _FRICTION_SHARE * tuning.coulomb[i] * way + tuning.viscous[i] * velocities[i]
        torques[i] += base.witness.probe[i]
        state.reports_torque |= int(base.sample.torque[i] != 0.0) << i
        if not math.isfinite(torques[i] + velocities[i]):
            return False
    state.braked, elapsed = False, min(dt, _LONGEST_GAP)
    for i in range(wheels.count):
        _pass_gate(base, i, torques[i], velocities[i], min(dt, lead), elapsed)
    return True


@kernel
def brake_wheels(base: Base, tree: Tree, dt: float) -> None:
    """Damp each wheel toward rest, which needs no odometry. A speed loop is too stiff for that,
    so its setpoint is ramped down."""
    state, tuning, odometry = base.traction, base.tuning, base.odometry
    if not state.braked:
        state.braked, state.stopping_time = True, 0.0
        for i in range(base.wheels.count):
            state.speed_when_braked[i] = abs(odometry.qd[i])
            state.entry_speed[i] = state.velocity[i] * base.wheels.motors[i].weight
            state.slowed[i] = state.jolted[i] = state.unmoved[i] = 0.0
        state.on_trial = 0 if is_redundant(base) else state.reports_torque
        braking = tree.tuning.joint_braking
        speeds = math.hypot(state.twist[0], state.twist[1]), abs(state.twist[2])
        state.stopping_time = max(speeds[0] / braking[0], speeds[1] / braking[base.coordinates - 1])
    kept = max(1.0 - dt / state.stopping_time, 0.0) if base.by_velocity else 0.0
    state.stopping_time = max(state.stopping_time - dt, 0.0)
    store(state.twist, scale(load(state.twist), kept))
    suspect = base.trouble.code in _LIES
    for i in range(base.wheels.count):
        rate, fastest = odometry.qd[i], tuning.max_velocity[i]
        if suspect and not base.wheels.motors[i].steers:  # one that counts backward would run away
            fastest = state.speed_when_braked[i] + _SPEEDING_UP * fastest
        # Against a speed that is stale, a damping is a steady drive.
        told = state.unmoved[i] + abs(rate * base.wheels.motors[i].weight) * dt
        state.unmoved[i] = told if odometry.q[i] == state.braked_at[i] else 0.0
        state.braked_at[i] = odometry.q[i]
        stale = state.unmoved[i] > _STALE
        heard = base.sample.unanswered[i] == 0
        state.freed |= int(abs(rate) > fastest or (stale and heard)) << i
        free = state.freed >> i & 1
        damping = tuning.drive_damping[i] if base.by_velocity else tuning.braking_in_drive[i]
        torque = (
            0.0 if base.by_velocity or free or not heard else (damping - tuning.braking[i]) * rate
        )
        state.torque[i] = clamp(torque, -tuning.max_torque[i], tuning.max_torque[i])
        state.velocity[i] *= kept
        brakes = _is_braking(base, tree, i, dt)
        _write(base, i, state.torque[i], damping if brakes or not free else 0.0)


@kernel
def _is_braking(base: Base, tree: Tree, i: int, dt: float) -> bool:
    """Whether a drive's own damping may go on, though its reading lies, since the base would swing
    without it. It may while the torque that it reports has only eased the wheel's speed away."""
    state = base.traction
    if not state.on_trial >> i & 1:
        return False
    mass = tree.dynamics.mass[0, 0] * (base.coordinates - 1) / base.wheels.count
    push = base.sample.torque[i] / base.wheels.motors[i].weight / mass
    state.slowed[i] -= math.copysign(dt, state.entry_speed[i]) * push
    hardest = base.tuning.max_acceleration[i] * abs(base.wheels.motors[i].weight)
    state.jolted[i] = max(state.jolted[i] + (abs(push) - hardest) * dt, 0.0)
    heard = base.sample.unanswered[i] < tree.tuning.max_unanswered
    most = _MASS_ERROR * abs(state.entry_speed[i]) + _TRIAL
    if heard and state.jolted[i] < _JOLT and -_TRIAL < state.slowed[i] < most:
        return True
    state.on_trial &= ~(1 << i)
    return False


@kernel
def release_wheels(base: Base) -> None:
    """The drives are off."""
    state = base.traction
    state.braked, state.twist[:] = False, 0.0
    for i in range(base.wheels.count):
        state.torque[i] = state.velocity[i] = 0.0
        _write(base, i, 0.0, 0.0)


@kernel
def is_rolling(base: Base) -> bool:
    """By any wheel that is heard and believed."""
    for i in range(base.wheels.count):
        believed = base.sample.unanswered[i] == 0 and not base.traction.freed >> i & 1
        if believed and abs(base.odometry.qd[i] * base.wheels.motors[i].weight) > _ROLLING:
            return True
    return False


@kernel
def _sum_up(
    base: Base, tree: Tree, twist: Vector, planned: Vector, wrench: Vector, yaw: float, dt: float
) -> Vector:
    """The twist to ask of speed loops. It leads the measured `twist` by no more than their gain
    turns into the coordinates' greatest force, and the observer is told what that lead exerts."""
    state, exerted, last = base.traction, base.traction.exerted, base.coordinates - 1
    for k in range(3):
        gain, most = 0.0, tree.tuning.max_torque[last if k == 2 else 0]
        for i in range(base.wheels.count):
            gain += base.tuning.drive_damping[i] * base.wheels.motors[i].rate[k] ** 2
        own = state.twist[k]
        step = planned[k] * min(dt, tree.tuning.longest_step)
        # A slow loop speeds up more gently, and brakes as hard as ever.
        braking = within(planned[k] * min(dt, _LONGEST_GAP), -own)
        lead = own + (braking if abs(braking) > abs(step) else step) - twist[k]
        exerted[k] = clamp(gain * lead, -most - wrench[k], most - wrench[k])
        state.twist[k] = twist[k] + exerted[k] / gain if gain else 0.0
    store_coordinates(base, load(exerted), yaw, exerted)
    for i in range(base.coordinates):
        tree.observer.last.torque[i] += exerted[i]
    return load(state.twist)


@kernel
def _pass_gate(
    base: Base, i: int, torque: float, velocity: float, dt: float, elapsed: float
) -> None:
    """`base.third` has Ċv. A torque changes for `dt`, and a setpoint for `elapsed`."""
    state, tuning = base.traction, base.tuning
    step, most, fastest = (
        tuning.max_torque_rate[i] * dt,
        tuning.max_torque[i],
        tuning.max_velocity[i],
    )
    torque = clamp(clamp(torque, state.torque[i] - step, state.torque[i] + step), -most, most)
    state.torque[i] = torque
    if base.by_velocity:  # the speed loop's gain makes the torque of a lead
        torque, velocity = 0.0, velocity + torque / tuning.drive_damping[i]
        step = (tuning.max_acceleration[i] + 2.0 * abs(base.third[i])) * elapsed
        velocity = clamp(velocity, state.velocity[i] - step, state.velocity[i] + step)
    state.velocity[i] = clamp(velocity, -fastest, fastest)
    _write(base, i, torque, tuning.drive_damping[i])


@kernel
def _write(base: Base, i: int, torque: float, damping: float) -> None:
    command = base.command
    command.torque[i], command.velocity[i] = torque, base.traction.velocity[i]
    command.position[i], command.stiffness[i], command.damping[i] = base.odometry.q[i], 0.0, damping
