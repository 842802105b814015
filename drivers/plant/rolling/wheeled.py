"""A robot's links from the base's body on, with a link for each fork and wheel."""

from collections.abc import Iterable

from controlsvc.config.base import BODY_LINK
from controlsvc.config.schema import Robot
from controlsvc.mechanics import Description, Joint, Link
from controlsvc.pose import Pose
from controlsvc.robot import build_description

# A wheel's inertia is in its armature. In case that is none, it has this share of the base's mass
# on its rim.
_TRACE = 1e-4


def wheeled(robot: Robot, radii: Iterable[float]) -> Description:
    """A motor's joint has its name. A wheel's frame is at its hub, with y along its axle."""
    base, whole = robot.settings.base, build_description(robot)
    assert base is not None
    joints = list(whole.joints_below(BODY_LINK))
    links = [whole.links[BODY_LINK], *(whole.links[joint.child] for joint in joints)]
    motors = iter(robot.wheels)
    for wheel, radius in zip(base.wheels.values(), radii, strict=True):
        turn = 0.0, 0.0, wheel.heading_rad
        hub = Pose.from_rotation_vector(position=(*wheel.position, radius), rotation_vector=turn)
        hinges = [(hub, (0.0, 1.0, 0.0))]
        if wheel.offset_m:
            in_fork = Pose(position=(-wheel.offset_m, wheel.sideways_offset_m, 0.0))
            hinges = [(hub, (0.0, 0.0, 1.0)), (in_fork, (0.0, 1.0, 0.0))]
        parent = BODY_LINK
        for origin, axis in hinges:
            name = next(motors).name
            child = motor_link(name)
            links.append(Link(child, inertia=[_TRACE * base.mass_kg * radius**2] * 3))
            joints.append(
                Joint(name, "continuous", parent=parent, child=child, origin=origin, axis=axis)
            )
            parent = child
    return Description(links, joints)


def motor_link(motor: str) -> str:
    return f"{BODY_LINK}/{motor}"


def tips_of(robot: Robot) -> list[str]:
    """The links that make a chain of `wheeled` have the robot's joints, in their order."""
    return [*(motor_link(motor.name) for motor in robot.wheels), *(arm.tool for arm in robot.arms)]
