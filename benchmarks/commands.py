"""How well joint streams, trajectories, waypoints, torques and added tasks do, on the true plant.

python -m benchmarks.commands [FIRST_SEED]
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.box import BoxTrial, facing
from benchmarks.scenarios import Trial, shifted
from controlsvc import Pose
from controlsvc.client.tasks import Grasp
from controlsvc.pose import Array

Wave = Callable[[float | Array], tuple[Array, Array, Array]]
WAVE_S = 4.0


def wave(arm: Trial, seed: int, size: float = 0.25) -> Wave:
    """From rest at the arm's pose and back in WAVE_S: q, q̇ and q̈ at a time, or a row for each.

    Each joint goes out by half to all of `size` [rad] and back, once, twice or three times.
    """
    random, start = np.random.default_rng(seed), arm.state().q
    heights = size * random.uniform(0.5, 1.0, len(start)) * random.choice([-1, 1], len(start))
    rates = 2 * np.pi / WAVE_S * random.integers(1, 4, len(start))

    def at(time: float | Array) -> tuple[Array, Array, Array]:
        within = np.clip(time, 0.0, WAVE_S)
        phase, half = np.multiply.outer(within, rates), heights / 2
        moving = np.expand_dims(within == time, -1)
        acceleration = half * rates**2 * np.cos(phase) * moving
        return start + half * (1 - np.cos(phase)), half * rates * np.sin(phase), acceleration

    return at


def _seen(arm: Trial, run: Callable[[], object]) -> tuple[Array, Array]:
    """The times and the true joint positions while `run` runs."""
    rows = arm.watch(lambda: (arm.now(), *(arm.plant.q + arm.plant.play)), every=2)
    run()
    arm.on_tick.pop()
    return np.array(rows)[:, 0], np.array(rows)[:, 1:]


def _rms(errors: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(errors**2, axis=0)))


def streamed_spline(arm: Trial, seed: int) -> Array:
    """(n,) [rad] RMS, for timed setpoints at 100 Hz."""
    at, began = wave(arm, seed), arm.now() + 0.05

    def send() -> None:
        arm.servo_joints(*at(arm.now() + 0.05 - began), time=arm.now() + 0.05)

    times, q = _seen(arm, lambda: arm.stream(WAVE_S, send))
    return _rms(q - at(times - began)[0])


def trajectory(arm: Trial, seed: int, points: int = 201) -> Array:
    """(n,) [rad] RMS, for positions alone."""
    at, began, knots = wave(arm, seed), arm.now(), np.linspace(0.0, WAVE_S, points)
    times, q = _seen(arm, lambda: arm.follow_trajectory(knots, at(knots)[0]))
    return _rms(q - at(times - began)[0])


class Following(NamedTuple):
    lag: float  # in send intervals, by which the true joints fit the path best
    largest_step: float  # of the reference's velocity in a tick, of what its limit allows


def positions_alone(arm: Trial, seed: int, rate_hz: float = 30.0) -> Following:
    at, began = wave(arm, seed), arm.now()
    reference = arm.controller.assembly.trees[0].joint_reference
    velocities = arm.watch(reference.qd.copy)
    times, q = _seen(
        arm, lambda: arm.stream(WAVE_S, lambda: arm.servo_joints(at(arm.now() - began)[0]), rate_hz)
    )
    arm.on_tick.pop()
    lags = np.linspace(0.0, 3.0, 301)
    misfits = [np.square(q - at(times - began - lag / rate_hz)[0]).sum() for lag in lags]
    steps = (
        np.abs(np.diff(velocities, axis=0)) / arm.period / arm.robot.per_joint("max_acceleration")
    )
    return Following(float(lags[np.argmin(misfits)]), float(steps.max()))


def late_chunks(arm: Trial, seed: int) -> float:
    """[m] RMS of the tool, for ten chunks a second, of points 20 ms apart, that come 0.1 s late."""
    at, began = wave(arm, seed), arm.now() + 0.1

    def send() -> None:
        times = arm.now() - 0.1 + 0.02 * np.arange(1, 26)
        arm.servo_joint_chunk(times, at(times - began)[0])

    times, q = _seen(arm, lambda: arm.stream(WAVE_S, send, 10.0))
    pairs = zip(q[::5], at(times[::5] - began)[0], strict=True)
    return float(
        _rms(np.array([arm.model.pose(a).distance_to(arm.model.pose(b)) for a, b in pairs]))
    )


class Square(NamedTuple):
    off_edges_m: float
    off_corners_m: float  # the furthest that it passes one
    slowest_m_s: float  # from 1 cm after its start to 1 cm before its end


def square(arm: Trial, blend: float = 0.01, side: float = 0.1) -> Square:
    start = arm.state().reference_pose
    offsets = side * np.array([(0, 0, 0), (0, -1, 0), (0, -1, 1), (0, 0, 1), (0, 0, 0)])
    seen = arm.watch(lambda: (*arm.true_pose().position, *arm.true_twist()[:3]), every=2)
    arm.move_through([shifted(start, offset) for offset in offsets[1:]], blend=blend)
    arm.on_tick.pop()
    path, speeds = (
        np.array(seen)[:, :3] - start.position,
        np.linalg.norm(np.array(seen)[:, 3:], axis=1),
    )
    legs, ways = np.diff(offsets, axis=0), path[:, None] - offsets[:-1]
    along = np.clip((ways * legs).sum(axis=2) / side**2, 0.0, 1.0)
    off_edges = np.linalg.norm(ways - along[..., None] * legs, axis=2).min(axis=1)
    off_corners = np.linalg.norm(ways, axis=2).min(axis=0)
    under_way = speeds[np.linalg.norm(path, axis=1) > 0.01]
    return Square(float(off_edges.max()), float(off_corners.max()), float(under_way.min()))


def own_spring(arm: Trial, stiffness: Array) -> Callable[[], None]:
    """A user's Cartesian spring about the present pose, from the state and the public model."""
    goal, posture = arm.state().reference_pose, arm.state().q
    inertia = np.diag(arm.model.operational_space(posture).inertia)
    damping = np.sqrt(stiffness * inertia)

    def send() -> None:
        state = arm.state()
        error = (
            *goal.position - state.pose.position,
            *(goal @ state.pose.inverse()).rotation_vector,
        )
        space = arm.model.operational_space(state.q)
        tau = arm.model.jacobian(state.q).T @ (stiffness * error - damping * state.twist)
        spare = arm.model.mass_matrix(state.q) @ (25.0 * (posture - state.q) - 10.0 * state.qd)
        arm.servo_torque(tau + space.null_projector @ spare)

    return send


def spring_give(arm: Trial, own: bool, force: Array) -> float:
    """[m] that a spring of 200 N/m gives along a `force` (3,) [N] that builds up over 2 s."""
    stiffness, start, began = np.repeat((200.0, 3.0), 3), arm.true_pose().position, arm.now()
    law = own_spring(arm, stiffness) if own else arm.set_impedance(stiffness)

    def step() -> None:
        arm.plant.external_wrench[:3] = force * min((arm.now() - began) / 2.0, 1.0)
        if law:
            law()

    arm.stream(4.0, step, 250.0)
    return float((arm.true_pose().position - start) @ force / np.linalg.norm(force))


class Elbow(NamedTuple):
    moved_m: float
    tool_m: float  # the furthest that it strayed


def elbow(arm: Trial, link: str, distance: float = 0.1) -> Elbow:
    """Move `link` by `distance` to the side, to a point that the spare joint can reach."""
    q = arm.state().q
    start, tool = arm.model.pose(q, link), arm.true_pose()
    way = np.linalg.svd(arm.model.jacobian(q))[2][-1]
    while arm.model.pose(q, link).distance_to(start) < distance:
        spare = np.linalg.svd(arm.model.jacobian(q))[2][-1]
        way = spare * np.sign(spare @ way)
        q = q + 0.001 * way
    strayed = arm.watch(lambda: arm.true_pose().distance_to(tool), every=2)
    arm.add_task(link).move_to(arm.model.pose(q, link))
    arm.sleep(0.5)
    arm.on_tick.pop()
    return Elbow(arm.model.pose(arm.plant.link_q, link).distance_to(start), max(strayed))


def grasping(trial: BoxTrial, squeeze: float, clearance: float = 0.002) -> Grasp:
    """Have the arms take a 1 kg box off its stand."""
    facing(trial).put_box(mass=1.0, clearance=clearance)
    box = trial.grasp("left", "right", squeeze=squeeze)
    trial.sleep(0.3)
    trial.let_go()
    trial.sleep(0.5)
    return box


class Carry(NamedTuple):
    least_n: float  # of the true squeeze, at either pad
    most_n: float
    off_circle_m: float  # the furthest that the box was from its place


def carry(trial: BoxTrial, squeeze: float, plane: str = "yz", radius: float = 0.1) -> Carry:
    """Take the box round a circle about where it was picked up, in 6 s, from rest to rest."""
    box, axes = grasping(trial, squeeze), np.eye(3)[["xyz".index(axis) for axis in plane]]
    box.move_to(Pose(position=radius * axes[1]), relative_to="base")
    start, true_start, began = box.state().reference_pose, trial.box_pose(), trial.now() + 0.05

    def offset(time: float) -> Array:
        share = np.clip((time - began) / 6.0, 0.0, 1.0)
        angle = 2 * np.pi * share - np.sin(2 * np.pi * share)
        return np.asarray(radius * np.array([np.sin(angle), np.cos(angle) - 1]) @ axes)

    def look() -> tuple[float, ...]:
        place = shifted(true_start, offset(trial.now()))
        return *trial.squeeze(), trial.box_pose().distance_to(place)

    seen = trial.watch(look)
    trial.stream(
        6.3, lambda: box.servo(shifted(start, offset(trial.now() + 0.05)), time=trial.now() + 0.05)
    )
    forces, off = np.array(seen)[:, :2], np.array(seen)[:, 2]
    return Carry(float(forces.min()), float(forces.max()), float(off.max()))


def _mrad(errors: list[Array]) -> str:
    return f"{1e3 * np.max(errors):.2f} mrad"


def _of_each_arm(name: str, driver: str, seeds: range) -> list[str]:
    def arm() -> Trial:
        return Trial(name, "rough", driver).at_home()

    drawn = square(arm())
    gives = [[spring_give(arm(), own, 10.0 * way) for own in (False, True)] for way in np.eye(3)]
    return [
        f"`{name}`",
        _mrad([streamed_spline(arm(), seed) for seed in seeds]),
        _mrad([trajectory(arm(), seed) for seed in seeds]),
        f"{max(positions_alone(arm(), seed).lag for seed in seeds):.2f}",
        f"{1e3 * max(late_chunks(arm(), seed) for seed in seeds):.2f} mm",
        f"{1e3 * drawn.off_edges_m:.1f} mm, {drawn.slowest_m_s:.2f} m/s",
        ", ".join(f"{own / built_in - 1:+.0%}" for built_in, own in gives),
    ]


def main(first_seed: int = 0) -> None:
    print("| Robot | Spline | Trajectory | Lag | Late chunks | Square | Own spring |")
    print("|---" * 7 + "|")
    for name, driver in ("panda", "mujoco"), ("openarm", "emulated"), ("yam", "emulated"):
        print("|", " | ".join(_of_each_arm(name, driver, range(first_seed, first_seed + 5))), "|")
    for plant in "exact", "rough":
        moved, tool = 1e3 * np.array(elbow(Trial("panda", plant).at_home(), "link4"))
        print(f"On the {plant} Panda the elbow moves {moved:.1f} mm, and the tool {tool:.3f} mm.")
    print("| Squeeze | True squeeze | Off its path |\n|---|---|---|")
    for squeeze in 10.0, 20.0:
        carries = [
            carry(BoxTrial(driver="emulated", base_error=error), squeeze, plane)
            for plane, error in zip(("yz", "xz", "xy"), 0.003 * np.eye(3), strict=True)
        ]
        least, (_, most, off) = min(each.least_n for each in carries), np.max(carries, axis=0)
        print(f"| {squeeze:g} N | {least:.1f} to {most:.1f} N | {1e3 * off:.1f} mm |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
