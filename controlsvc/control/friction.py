"""The friction that the robot file declares: of each joint, and of coupled joints' motors."""

from controlsvc.control.algebra import clamp, within
from controlsvc.jit import kernel
from controlsvc.layout import JointMatrix, Layout, PerJoint
from controlsvc.pose import Array

SLIP_SPEED = 0.02  # [rad/s] over which dry friction turns round


class Friction(Layout):
    """Of a tree."""

    unloaded: PerJoint  # dry, at the joint
    load_share: PerJoint
    dry: PerJoint  # under the present load
    viscous: PerJoint
    fed_share: float  # of dry friction, that a law feeds forward
    # Of joints with a `load_share`, whose friction has been measured.
    led_share: float  # in place of `fed_share`
    turning: PerJoint  # [rad/s] of the wanted velocity, over which that turns round
    led: PerJoint  # from -1 to 1: the way that it is fed, and so taken to act even at rest
    motors: int  # of coupled joints, with friction of their own
    ratios: JointMatrix  # a row for each: how far it turns for a unit of each joint
    motor_dry: PerJoint
    motor_viscous: PerJoint


@kernel
def friction_to_feed(friction: Friction, i: int, count: int, wanted: Array, actual: Array) -> float:
    """[N m] against the friction of joint `i`, from all joints' velocities (n,)."""
    share = friction.fed_share
    total = share * friction.dry[i] * _way(wanted[i], actual[i], SLIP_SPEED)
    if friction.load_share[i]:
        # So much would undamp a joint that runs by itself. It is fed only to one that is led.
        way = _way(wanted[i], actual[i], friction.turning[i])
        friction.led[i] = within(wanted[i] / friction.turning[i], way)
        total = friction.led_share * friction.dry[i] * friction.led[i]
    total += friction.viscous[i] * actual[i]
    for m in range(friction.motors):
        speed = _turning(friction, m, count, actual)
        way = _way(_turning(friction, m, count, wanted), speed, SLIP_SPEED)
        dry = share * friction.motor_dry[m] * way
        total += friction.ratios[m, i] * (dry + friction.motor_viscous[m] * speed)
    return float(total)


@kernel
def friction_at(friction: Friction, i: int, count: int, qd: Array) -> float:
    """[N m] that friction takes from joint `i` while the joints move at `qd` (n,)."""
    way = friction.led[i] + (1.0 - abs(friction.led[i])) * _slip(qd[i])
    total = friction.dry[i] * way + friction.viscous[i] * qd[i]
    for m in range(friction.motors):
        speed = _turning(friction, m, count, qd)
        own = friction.motor_dry[m] * _slip(speed) + friction.motor_viscous[m] * speed
        total += friction.ratios[m, i] * own
    return float(total)


@kernel
def _way(wanted: float, actual: float, turning: float) -> float:
    """The `wanted` velocity breaks a joint free; the `actual` one decides once it clearly moves,
    which a limit may make it do the other way."""
    slip = max(turning, SLIP_SPEED)
    moving = actual - clamp(actual, -2.0 * slip, 2.0 * slip)
    return clamp(clamp(wanted / turning, -1.0, 1.0) + moving / slip, -1.0, 1.0)


@kernel
def _slip(speed: float) -> float:
    return clamp(speed / SLIP_SPEED, -1.0, 1.0)


@kernel
def _turning(friction: Friction, motor: int, count: int, qd: Array) -> float:
    speed = 0.0
    for j in range(count):
        speed += friction.ratios[motor, j] * qd[j]
    return speed
