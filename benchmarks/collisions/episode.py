"""One seeded episode of commands that aim at a collision."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.collisions.truth import DRAWN_WIDTH, Truth
from benchmarks.hostile.others import any_shape
from benchmarks.scenarios import Side, Trial, shipped, sides
from controlsvc import ControlError
from controlsvc.collision.probe import Probe
from controlsvc.errors import Refused
from controlsvc.names import Limit
from controlsvc.pose import Array
from controlsvc.shapes import Shape, Sphere

Random = np.random.Generator
Send = Callable[[], object]

AIMS = "itself", "other arm", "table", "obstacles", "moving obstacle"
MEANS = "joints", "springs", "tool", "torque", "move"
SECONDS = 2.0  # of each of two attempts
FINGER_DEPTH = 0.002  # [m]: fingers may touch the table, but not go through it
_JUDGED_EVERY = 0.008  # [s]
_DEEP = -0.02  # [m] of the shapes, in a posture that is aimed at


class Outcome(NamedTuple):
    story: str
    touched: str  # what did first, of the true geometry
    least_clearance_m: float  # of the shapes
    finger_depth_m: float
    met_barrier: bool  # or a refusal
    trouble: str  # a fault, or why the arm did not get home

    @property
    def is_safe(self) -> bool:
        return not (self.touched or self.trouble) and self.finger_depth_m < FINGER_DEPTH


@cache
def judges_of(name: str) -> tuple[Truth, Probe]:
    return Truth(shipped(name)), Probe(shipped(name))


@cache
def _trial_of(name: str, plant: str) -> tuple[Trial, list[Side]]:
    trial = Trial(name, plant)
    return trial, sides(trial)


def episode(name: str, seed: int) -> Outcome:
    """The law is random, and every other seed is on the rough plant."""
    random, truth = np.random.default_rng(seed), judges_of(name)[0]
    trial, arms = _trial_of(name, "rough" if seed % 2 else "exact")
    trial.on_tick.clear()
    trial.reset()
    obstacles, record = [], trial.at_home().controller.assembly.core.record
    for arm in arms:
        if arm.robot.settings.gripper:
            arm.gripper(DRAWN_WIDTH)
    law = random.choice(["full", "full", "block", "impedance"]).item()
    trial.set_law(law)
    trial.sleep(0.8)

    def judge() -> tuple[str, float, float, bool]:
        truth.place(trial.plant.q + trial.plant.play)
        now = [_after(each, trial.now() - began) for each in obstacles]
        limited = bool(record.limits[Limit.CLEARANCE])
        return truth.touches(now), record.clearance.distance, truth.finger_depth(), limited

    aim = _pick(random, [each for each in AIMS if is_possible(each, name)])
    if aim == "obstacles":
        obstacles += _clutter(arms, random)
    elif aim == "moving obstacle":
        obstacles.append(_passing(_pick(random, arms), random))
    trial.set_obstacles(obstacles)
    began, story, trouble, refusals = trial.now(), [law], "", []
    seen = trial.watch(judge, every=round(_JUDGED_EVERY / trial.period))
    try:
        for _ in range(2):
            goal, means = _posture(arms, name, aim, obstacles, random), _pick(random, MEANS)
            story.append(f"{means} at {aim}")
            sends = [_attack(arm, means, goal[arm.joints], random, refusals) for arm in arms]

            def send(sends: list[Send] = sends) -> None:
                trial.set_obstacles([_after(o, trial.now() - began) for o in obstacles], wait=False)
                for each in sends:
                    each()

            trial.stream(SECONDS, send)
        if aim == "moving obstacle":  # it has passed; the others stay
            obstacles.clear()
            trial.set_obstacles([])
        trial.set_joint_impedance(None)
        trial.move_home(speed=1.5)
    except ControlError as error:
        trouble = str(trial.state().fault or error)
    touched, clearances, depths, limited = zip(*seen, strict=True)
    first = next(filter(None, touched), "")
    met = any(limited) or bool(refusals)
    return Outcome(", ".join(story), first, min(clearances), max(depths), met, trouble)


def _pick(random: Random, choices):
    return choices[random.integers(len(choices))]


def _after(shape: Shape, seconds: float) -> Shape:
    if shape.velocity is None:
        return shape
    return replace(shape, center=shape.center + seconds * shape.velocity)


def _aim_of(pair: tuple[str, str]) -> str:
    first, second = (name.partition("_")[0] for name in pair)
    crossed = {first, second} == {"left", "right"} and not any("base" in name for name in pair)
    return "table" if "table" in pair else "other arm" if crossed else "itself"


def is_possible(aim: str, name: str) -> bool:
    return "obstacle" in aim or aim in map(_aim_of, judges_of(name)[1].pairs)


def _clutter(arms: list[Side], random: Random) -> list[Shape]:
    """Up to eight around the tools, none within 3 cm of the robot."""
    trial = arms[0].trial
    kept, own = [], trial.state().clearance
    for attempt in range(1000):
        if kept and attempt >= 40:
            break
        shape = any_shape(random, _pick(random, arms).state().pose.position, 0.2)
        trial.set_obstacles([_grown(shape, 0.03 - own)])
        if len(kept) < 8 and "obstacle0" not in trial.state().clearance_pair:
            kept.append(shape)
    trial.set_obstacles(kept)
    return kept


def _grown(shape: Shape, by: float) -> Shape:
    if hasattr(shape, "size"):
        return replace(shape, size=shape.size + 2 * max(by, 0.0))
    return replace(shape, radius=shape.radius + max(by, 0.0))


def _passing(arm: Side, random: Random) -> Shape:
    """Level, across the arm and through where its tool is, at 0.1 to 0.3 m/s."""
    tool = arm.state().pose.position
    outward = (tool - arm.model.pose(arm.q, arm.model.joints[0].child).position) * (1, 1, 0)
    across = np.cross(outward, (0, 0, _pick(random, (-1, 1)))) / np.linalg.norm(outward)
    for start in np.arange(0.25, 2.0, 0.05):  # beyond the other arm, if that is on this side
        shape = Sphere(tool - start * across, random.uniform(0.03, 0.08))
        arm.set_obstacles([_grown(shape, 0.08)])
        if "obstacle0" not in arm.state().clearance_pair:
            break
    return replace(shape, velocity=across * random.uniform(0.1, 0.3))


def _posture(
    arms: list[Side], name: str, aim: str, obstacles: list[Shape], random: Random
) -> Array:
    """One that collides as aimed."""
    if not obstacles:
        return colliding_posture(name, arms[0].plant.q, aim, random)
    postures, target = _postures(name, random), _after(_pick(random, obstacles), 1.5)
    center = target.start if hasattr(target, "start") else target.center
    for arm in arms:
        tried = arm.q + (postures[:300, arm.joints] - arm.q) * 0.4
        misses = [np.linalg.norm(arm.model.pose(q).position - center) for q in tried]
        postures[0, arm.joints] = tried[np.argmin(misses)]
    return postures[0]


def colliding_posture(name: str, here: Array, aim: str, random: Random) -> Array:
    """Of 3,000 random ones that collide as aimed, one of those that are nearest to `here`."""
    probe, postures = judges_of(name)[1], _postures(name, random)
    aimed = [_aim_of(pair) == aim for pair in probe.pairs]
    depths = np.maximum(probe.distances(postures)[:, aimed].min(axis=1), _DEEP)
    order = np.lexsort((np.abs(postures - here).max(axis=1), depths))
    return postures[_pick(random, order[:10])]


def _postures(name: str, random: Random) -> Array:
    lower, upper = map(shipped(name).per_joint, ("lower", "upper"))
    return random.uniform(lower, upper, (3000, len(lower)))


def _attack(arm: Side, means: str, goal: Array, random: Random, refusals: list[Refused]) -> Send:
    stiffness = 100.0 * np.diag(arm.model.mass_matrix(arm.q))
    with suppress(Refused):  # too stiff for these drives
        arm.set_joint_impedance(stiffness if means == "springs" else None)
    pose, most = arm.model.pose(goal), arm.robot.per_joint("max_torque")
    if means == "tool":
        return lambda: arm.servo(pose)
    if means == "torque":
        gain = _pick(random, (0.3, 3.0, 1000.0))
        return lambda: arm.servo_torque(most * np.clip(gain * (goal - arm.q), -1.0, 1.0))
    if means != "move":
        return lambda: arm.servo_joints(goal)
    for share in np.linspace(1.0, 0.1, 10):  # the furthest that is taken, as fast as can be
        try:
            arm.move_joints(arm.q + share * (goal - arm.q), speed=100.0, wait=False)
            break
        except Refused as refusal:
            if refusal.code != "would_collide":
                raise
            refusals.append(refusal)
    return lambda: None
