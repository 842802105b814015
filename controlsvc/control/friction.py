"""The friction that the robot file declares: of each joint, and of coupled joints' motors."""

from controlsvc.control.algebra import clamp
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
    turning: PerJoint  # [rad/s] over which that turns round
    motors: int  # of coupled joints, with friction of their own
    ratios: JointMatrix  # a row for each: how far it turns for a unit of each joint
    motor_dry: PerJoint
    motor_viscous: PerJoint


@kernel
def friction_to_feed(friction: Friction, i: int, count: int, wanted: Array, actual: Array) -> float:
    """[N m] against the friction of joint `i`, from all joints' velocities (n,)."""
    share, way = friction.fed_share, _way(wanted[i], actual[i], friction.turning[i])
    total = share * friction.dry[i] * way + friction.viscous[i] * actual[i]
    for m in range(friction.motors):
        speed = _turning(friction, m, count, actual)
        way = _way(_turning(friction, m, count, wanted), speed, SLIP_SPEED)
        dry = share * friction.motor_dry[m] * way
        total += friction.ratios[m, i] * (dry + friction.motor_viscous[m] * speed)
    return float(total)


@kernel
def friction_at(friction: Friction, i: int, count: int, qd: Array) -> float:
    """[N m] that friction takes from joint `i` while the joints move at `qd` (n,)."""
    total = friction.dry[i] * _slip(qd[i]) + friction.viscous[i] * qd[i]
    for m in range(friction.motors):
        speed = _turning(friction, m, count, qd)
        own = friction.motor_dry[m] * _slip(speed) + friction.motor_viscous[m] * speed
        total += friction.ratios[m, i] * own
    return float(total)


@kernel
def _way(wanted: float, actual: float, turning: float) -> float:
    """The `wanted` velocity breaks a joint free; the `actual` one decides once it clearly moves,
    which a limit may make it do the other way."""
    moving = actual - clamp(actual, -2.0 * max(turning, SLIP_SPEED), 2.0 * max(turning, SLIP_SPEED))
    return clamp(clamp(wanted / turning, -1.0, 1.0) + moving / max(turning, SLIP_SPEED), -1.0, 1.0)


@kernel
def _slip(speed: float) -> float:
    return clamp(speed / SLIP_SPEED, -1.0, 1.0)


@kernel
def _turning(friction: Friction, motor: int, count: int, qd: Array) -> float:
    speed = 0.0
    for j in range(count):
        speed += friction.ratios[motor, j] * qd[j]
    return speed
