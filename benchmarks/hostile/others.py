"""Hostile joint streams, paths, torques, tasks and shapes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from benchmarks.hostile.poses import anywhere
from benchmarks.scenarios import Side, Trial, shifted, sides
from controlsvc.errors import Refused
from controlsvc.names import AXES
from controlsvc.pose import Array
from controlsvc.protocol.commands import Weigh
from controlsvc.shapes import Box, Capsule, Plane, Shape, Sphere

Random = np.random.Generator
Send = Callable[[], object]


@contextmanager
def _may_be(*codes: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.code not in codes:
            raise


def _any_q(arm: Side, random: Random, beyond: float = 1.0) -> Array:
    ends = arm.robot.per_joint("lower") - beyond, arm.robot.per_joint("upper") + beyond
    return random.uniform(*ends)


def _any_axes(random: Random, most: int) -> list[str]:
    return random.permutation(AXES)[: random.integers(1, min(most, 6) + 1)].tolist()


def _maybe_springs(arm: Side, random: Random) -> None:
    stiffness = 100.0 * np.diag(arm.model.mass_matrix(arm.q))
    with _may_be("gain_too_high"):
        arm.set_joint_impedance(stiffness if random.random() < 0.3 else None)


def _beyond_the_ends(arm: Side, random: Random) -> Send:
    _maybe_springs(arm, random)
    goal = _any_q(arm, random)
    return lambda: arm.servo_joints(goal)


def _joint_jumps(arm: Side, random: Random) -> Send:
    _maybe_springs(arm, random)
    return lambda: arm.servo_joints(_any_q(arm, random))


def _joint_lies(arm: Side, random: Random) -> Send:
    def send() -> None:
        qd, qdd = random.normal(size=(2, len(arm.q))) * [[100], [1e6]]
        arm.servo_joints(_any_q(arm, random), qd, qdd, arm.now() + random.uniform(-0.3, 0.3))

    return send


def _wild_joint_chunks(arm: Side, random: Random) -> Send:
    times = np.linspace(-0.1, 0.3, 4)
    return lambda: arm.servo_joint_chunk(arm.now() + times, [_any_q(arm, random) for _ in times])


def _hasty_trajectories(arm: Side, random: Random) -> Send:
    """One that is as fast as will be taken, and then others that must not disturb it."""
    arm.stop()
    arm.enable()
    arm.sleep(0.5)
    start = arm.state().q

    def offer(seconds: float) -> None:
        way = _any_q(arm, random, 0.0) - start
        qs = start + np.outer((0.0, 1.0, -0.05), way * random.uniform(0.1, 0.6))
        with _may_be("too_fast", "outside_limits", "wrong_start", "would_collide", "loop_open"):
            arm.follow_trajectory(seconds * np.arange(3), qs, wait=False)

    for seconds in np.geomspace(0.1, 3.0, 60):
        offer(seconds)
        if arm.state().mode == "joint":
            break
    return lambda: offer(0.05)


def _sharp_waypoints(arm: Side, random: Random) -> Send:
    def send() -> None:
        sizes = random.choice([1e-6, 0.003, 0.3], (random.integers(1, 9), 1))
        here, ways = arm.state().pose, random.normal(size=(len(sizes), 6)) * sizes
        poses = [shifted(here, way[:3], 3 * way[3:]) for way in ways]
        with _may_be("outside_limits", "would_collide"):
            arm.move_through(poses, 100.0, random.choice([0.0, 0.01, 10.0]), wait=False)

    send()
    return lambda: random.random() < 0.05 and send()


def _torques(arm: Side, random: Random) -> Callable[[], Array]:
    """Saturated, saturated and flipping now and then, or noise of any size."""
    most, flips = arm.robot.per_joint("max_torque"), random.choice([0.0, 0.1, 1.0])
    signs, size = random.choice([-1.0, 0.0, 1.0], len(most)), random.choice([0.1, 1.0, 1e6])

    def draw() -> Array:
        if random.random() < flips:
            signs[:] = random.uniform(-1, 1, len(most))
        return np.asarray(size * most * signs)

    return draw


def own_torques(arm: Side, random: Random) -> Send:
    draw = _torques(arm, random)
    return lambda: arm.servo_torque(draw())


def extra_torques(arm: Side, random: Random) -> Send:
    draw, beneath = _torques(arm, random), random.integers(3)
    goal = shifted(arm.state().pose, random.normal(size=3) * 0.2)
    if beneath == 0:
        arm.freedrive()

    def send() -> None:
        arm.servo_extra_torque(draw())
        if beneath == 1:
            arm.servo(goal)

    return send


def _axes_and_postures(arm: Side, random: Random) -> Send:
    goal = shifted(arm.state().pose, random.normal(size=3) * 0.1)

    def send() -> None:
        arm.servo(goal)
        if random.random() < 0.05:
            arm.set_axes(_any_axes(random, len(arm.q)))
            arm.set_posture(_any_q(arm, random, 0.0))

    return send


def _links_anywhere(arm: Side, random: Random) -> Send:
    """Two tasks that conflict with each other and with the tool's."""
    arm.set_axes(_any_axes(random, len(arm.q)))
    tasks = []
    for joint in random.choice(len(arm.q), 2):
        with _may_be("too_many_tasks"):
            link = arm.add_task(arm.model.joints[joint].child, _any_axes(random, 6))
            tasks.append((link, anywhere(random, 1.0)))
    return lambda: [link.servo(goal) for link, goal in tasks]


def _weighings(arm: Side, random: Random) -> Send:
    """Again and again, from any motion, and cut short by other commands."""
    goal = shifted(arm.state().pose, random.normal(size=3) * 0.1)

    def send() -> None:
        with _may_be("cannot_weigh", "wrong_mode"):
            arm._post(Weigh(empty=bool(random.random() < 0.3)))
        if random.random() < 0.01:
            arm.servo(goal)

    return send


def grasps(arm: Side, random: Random) -> Send:
    """Of nothing, which is then sent anywhere. One arm alone has link tasks instead."""
    if len(arm.trial.robot.groups) < 2:
        return _links_anywhere(arm, random)
    arm.trial.set_joint_impedance(None)
    clear_shapes(arm.trial)
    arm.trial.move_home(speed=1.5)
    for name in (names := arm.trial.describe().groups):
        arm.trial.group(name).set_axes(AXES)
    arm.trial.end_lease()  # which removes the links' tasks
    box, goal = arm.trial.grasp(*names, squeeze=random.uniform(1, 8)), anywhere(random, 1.0)
    jumps = random.random() < 0.5
    return lambda: box.servo(anywhere(random, 1.0) if jumps else goal)


def any_shape(random: Random, near: Array, spread: float, speed: float | None = None) -> Shape:
    """A plane only if it has a `speed` [m/s], which is that of an obstacle."""
    center, size = near + random.normal(size=3) * spread, random.uniform(0.01, 0.15, 3)
    moving = {} if speed is None else {"velocity": random.normal(size=3) * speed}
    shapes = [
        Sphere(center, size[0], **moving),
        Capsule(center, center + random.normal(size=3) * 0.1, size[0] / 2, **moving),
        Box(center, size, anywhere(random, 1.0).quat_xyzw, **moving),
        Plane(center, random.normal(size=3), **moving),
    ]
    return shapes[random.integers(3 if speed is None else 4)]


def clear_shapes(trial: Trial) -> None:
    trial.set_obstacles([])
    for arm in sides(trial):
        arm.set_held_object([])


def _lying_perception(arm: Side, random: Random) -> Send:
    """Obstacles on and in the arm, which jump about or stay, at velocities that mean nothing."""
    count, speed, jumps = random.choice([1, 8, 64]), random.choice([0, 0.3, 3]), random.random()
    goal, obstacles = shifted(arm.state().pose, random.normal(size=3) * 0.2), []

    def send() -> None:
        if not obstacles or random.random() < jumps**3:
            obstacles[:] = [any_shape(random, goal.position, 0.2, speed) for _ in range(count)]
        arm.set_obstacles(obstacles, wait=False)
        arm.servo(goal)

    return send


def _changing_hands(arm: Side, random: Random) -> Send:
    """What is held, and what may touch, change while the tool is sent anywhere."""
    goal, prefix = anywhere(random, 0.5), arm.prefix

    def send() -> None:
        arm.servo(goal)
        if random.random() < 0.1:
            arm.set_held_object([any_shape(random, np.zeros(3), 0.05)])
            arm.allow_contact(f"{prefix}held", "table", bool(random.integers(2)))

    return send


SHAPES = _lying_perception, _changing_hands
JOINTS = _beyond_the_ends, _joint_jumps, _joint_lies, _wild_joint_chunks, _hasty_trajectories
TORQUES = own_torques, extra_torques
TASKS = _sharp_waypoints, _axes_and_postures, _links_anywhere, grasps
WEIGHINGS = (_weighings,)
