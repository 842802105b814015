"""Hostile setpoints for a tool. Each kind returns what is to be called at the client's rate."""

from collections.abc import Callable

import numpy as np

from benchmarks.scenarios import Side, shifted
from controlsvc import Pose
from controlsvc.errors import InvalidInput
from controlsvc.pose import Array

Kind = Callable[[Side, np.random.Generator], Callable[[], object]]


def anywhere(random: np.random.Generator, reach: float) -> Pose:
    quaternion = random.normal(size=4)
    position = random.uniform(-reach, reach, 3)
    return Pose(position=position, quat_xyzw=quaternion / np.linalg.norm(quaternion))


def can_close(arm: Side, q: Array) -> bool:
    try:
        arm.model.member_positions(q)
    except InvalidInput:
        return False
    return True


def _out_of_reach(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    goal = anywhere(random, 3.0)
    return lambda: arm.servo(goal)


def _through_the_base_axis(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    pose, base = arm.state().pose, np.array(arm.robot.base.position)
    opposite = base + (pose.position - base) * (-1, -1, random.uniform(0, 2))
    goal = Pose(position=opposite, quat_xyzw=pose.quat_xyzw)
    return lambda: arm.servo(goal)


def _through_a_singularity(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    """Joints at zero line up: a straight elbow or wrist, here and there beyond a limit too."""
    q = arm.state().q
    way = q * random.choice([1.0, -0.3], len(q)) - q
    while not can_close(arm, q + way):
        way *= 0.98
    goal = arm.model.pose(q + way)
    return lambda: arm.servo(goal)


def _flips(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    axis = random.normal(size=3)
    goal = shifted(arm.state().pose, turn=np.pi * axis / np.linalg.norm(axis))
    return lambda: arm.servo(
        Pose(position=goal.position, quat_xyzw=random.choice([-1, 1]) * goal.quat_xyzw)
    )


def _jumps(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    return lambda: arm.servo(anywhere(random, 1.0))


def _lies(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    """Twists, accelerations and times that have nothing to do with the poses."""
    return lambda: arm.servo(
        anywhere(random, 1.0),
        random.normal(size=6) * 100,
        random.normal(size=6) * 1e6,
        arm.now() + random.uniform(-0.3, 0.3),
    )


def _full_speed(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    twist = random.normal(size=6) * 10
    return lambda: arm.servo_twist(twist)


def _wild_chunks(arm: Side, random: np.random.Generator) -> Callable[[], None]:
    times = np.linspace(-0.1, 0.3, 4)
    return lambda: arm.servo_chunk(arm.now() + times, [anywhere(random, 1.0) for _ in times])


POSES = (
    _out_of_reach,
    _through_the_base_axis,
    _through_a_singularity,
    _flips,
    _jumps,
    _lies,
    _full_speed,
    _wild_chunks,
)
