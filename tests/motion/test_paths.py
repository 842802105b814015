"""Trajectories and waypoints."""

import re

import numpy as np
import pytest
import ruckig
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import commands
from benchmarks.scenarios import Trial, altered, shifted
from controlsvc import Pose
from controlsvc.control.references.moves import Line
from controlsvc.control.references.route import Route, follow_route, plan_route
from controlsvc.errors import Refused
from controlsvc.protocol.commands import FollowTrajectory
from tests.runtime.truth import holding
from tests.service.live import fails_with


def out_and_back(arm, joint, way, seconds, points=101):
    times, qs = np.linspace(0, seconds, points), np.tile(arm.state().q, (points, 1))
    qs[:, joint] += way * (1 - np.cos(2 * np.pi * times / seconds)) / 2
    return times, qs


def off_path(seen, qs):
    return max(np.abs(qs - q).max(axis=1).min() for q in seen)


@pytest.mark.parametrize(
    ("name", "driver", "points"),
    [("panda", "mujoco", 10_000), ("panda", "mujoco", 129), ("openarm", "emulated", 41)],
)
def test_a_trajectory_is_tracked_within_2_mrad_in_every_joint(name, driver, points):
    arm = holding(name, driver)
    assert commands.trajectory(arm, seed=1, points=points).max() < 0.002
    assert (arm.state().move.status, arm.state().mode) == ("arrived", "hold")


def test_progress_is_told_as_for_a_move():
    arm = Trial().at_home()
    arm.follow_trajectory(*out_and_back(arm, 0, 0.3, 2.0), wait=False)
    arm.sleep(0.5)
    state = arm.state()
    assert (state.mode, state.move.status) == ("joint", "moving")
    assert state.move.progress == pytest.approx(0.25, abs=0.01)
    assert arm.wait_for_move().move.progress == 1.0


@pytest.mark.parametrize("with_residual", [False, True])
def test_a_path_that_ruckig_timed_at_the_limits_is_taken_and_kept(with_residual):
    arm = Trial().at_home()
    each, wanted, planned = arm.robot.per_joint, ruckig.InputParameter(7), ruckig.Trajectory(7)
    wanted.current_position = arm.state().q
    wanted.target_position = arm.state().q + np.array([1.5, 0, 0, 0.3, 0, 0, 0.5])
    wanted.max_velocity, wanted.max_acceleration = each("max_velocity"), each("max_acceleration")
    wanted.max_jerk = [1e4] * 7
    ruckig.Ruckig(7).calculate(wanted, planned)
    times = np.linspace(0, planned.duration, 900)
    qs, qds, _ = np.array([planned.at_time(time) for time in times]).swapaxes(0, 1)
    seen = arm.watch(arm.plant.q.copy, every=5)
    if with_residual:
        arm.on_tick.append(lambda: arm.servo_extra_torque(np.zeros(7)))
    arm.follow_trajectory(times, qs, qds)
    assert off_path(seen, qs) < 0.005


@pytest.mark.parametrize(
    ("step", "points"), [(0.00038, 400), (1e-4, 4000), (1e-3, 400), (1e-3, 4000)]
)
def test_recorded_or_rounded_points_give_no_rough_torque(step, points):
    arm = Trial().at_home()
    times, qs = out_and_back(arm, 1, 0.3, 4.0, points)
    limits = arm.watch(lambda: arm.state().limits)
    arm.follow_trajectory(times.round(5), (qs / step).round() * step)
    assert not any(limits[3:])  # the path itself sets off with a step in acceleration


def test_sparse_points_with_a_pause_are_not_swung_through():
    arm = Trial().at_home()
    qs = arm.state().q + np.outer([0, 0.4, 0.4, 0], np.eye(7)[0])
    seen = arm.watch(lambda: arm.plant.q[0])
    arm.follow_trajectory([0, 1, 2, 3], qs)
    assert max(seen) == pytest.approx(qs[1, 0], abs=0.001)


@pytest.mark.parametrize("resting", [0, 120, 1000])
def test_steps_that_are_too_sharp_are_found_however_many_points_there_are(resting):
    arm = Trial().at_home()
    way = np.append(0.08 * np.arange(11), np.full(resting, 0.8))
    qs = arm.state().q + np.outer(way, np.eye(7)[0])
    with pytest.raises(Refused, match="max_acceleration"):
        arm.follow_trajectory(0.1 * np.arange(len(qs)), qs, np.zeros_like(qs))


def spoil(kind, times, qs):
    if kind == "elsewhere":
        qs[:, 2] += 0.05
    elif kind == "astray":
        qs[7000, 4] += 0.05
    elif kind == "beyond":
        qs[:, 3] += np.linspace(0, 1, len(qs)) ** 3 * 2.5
    elif kind == "moving at its end":
        qs[:, 6] -= np.linspace(0, 1, len(qs)) ** 2 * 3
    return times * (0.04 if kind == "fast" else 1) + 5000 * (kind == "on the clock"), qs


@pytest.mark.parametrize(
    ("kind", "code", "words"),
    [
        ("elsewhere", "wrong_start", r"Point 0 has joint3 .* 0\.02"),
        ("astray", "too_fast", r"point 7000 \(28\.003 s\) joint5 .* max_velocity is 2\.61"),
        ("fast", "too_fast", r"point \d+ .* joint1 .* max_acceleration"),
        ("beyond", "outside_limits", r"point 9\d\d\d .* joint4 .* position limits"),
        ("moving at its end", "too_fast", r"point 999\d .* joint7 .* max_acceleration"),
        ("on the clock", "bad_time", "count from its start"),
    ],
)
def test_a_bad_trajectory_is_refused_whole_with_its_point_and_limit(kind, code, words):
    arm = Trial().at_home()
    times, qs = spoil(kind, *out_and_back(arm, 0, 2.5 if kind == "fast" else 0.3, 40.0, 10_000))
    if kind == "moving at its end":
        times /= 4
    start = arm.plant.q.copy()
    with pytest.raises(Refused) as refusal:
        arm.follow_trajectory(times, qs)
    assert (refusal.value.code, bool(re.search(words, str(refusal.value)))) == (code, True), refusal
    arm.sleep(0.3)
    assert arm.plant.q == pytest.approx(start, abs=1e-4)


@pytest.mark.parametrize(
    ("limits", "words"),
    [({"tool_speed_m_s": 0.2}, "tool_speed_m_s"), ({"radius_m": 0.5}, "limits.radius_m")],
)
def test_the_tools_limits_count_too_between_the_points(limits, words):
    arm = Trial(altered("panda", limits=limits)).at_home()
    qs = arm.state().q + np.outer([0, 1], [0, 1.0, 0, 1.0, 0, 0, 0])
    with pytest.raises(Refused, match=words):
        arm.follow_trajectory([0, 1.5], qs)


def test_a_refused_one_leaves_the_running_one_whole():
    arm = Trial().at_home()
    times, qs = out_and_back(arm, 0, 0.5, 2.0, 1000)
    arm.follow_trajectory(times, qs, wait=False)
    seen = arm.watch(arm.plant.q.copy, every=10)
    for _ in range(3):
        arm.sleep(0.25)
        with fails_with("wrong_start"):
            arm.follow_trajectory(*out_and_back(arm, 2, 0.5, 2.0, 1000))
    assert arm.wait_for_move().move.status == "arrived"
    assert off_path(seen, qs) < 0.002


@pytest.mark.parametrize(
    ("first", "time", "code"), [(3, 2.0, "wrong_length"), (2, 1.0, "invalid_value")]
)
def test_pieces_out_of_order_are_refused(first, time, code):
    arm = Trial().at_home()
    q = tuple(arm.state().q)
    arm._post(FollowTrajectory(times=(0.0, 1.0), qs=(q, q), more=True))
    with fails_with(code):
        arm._post(FollowTrajectory(times=(time,), qs=(q,), first=first))


def circle(start, joints):
    """Of 0.25 rad in two joints, at up to 1.3 rad/s."""
    times = np.linspace(0, 2.4, 3000)
    angle, qs = 2 * np.pi * times / 2.4 - np.sin(2 * np.pi * times / 2.4), np.tile(start, (3000, 1))
    qs[:, joints] += 0.25 * np.transpose([np.sin(angle), 1 - np.cos(angle)])
    return times, qs


@pytest.mark.parametrize("ending", [Trial.stop, lambda arm: arm.end_lease(taken_over=True)])
@pytest.mark.parametrize("again", [False, True])
def test_a_stop_brakes_along_the_path(ending, again):
    arm = Trial(plant="rough").at_home()
    times, qs = circle(arm.state().q, [0, 3])
    arm.follow_trajectory(times, qs, wait=False)
    arm.sleep(1.2)
    seen = arm.watch(arm.plant.q.copy, every=4)
    ending(arm)
    if again:
        arm.disable()
    arm.sleep(0.4)
    assert off_path(seen, qs) < 0.002
    assert 0.03 < np.abs(seen[-1] - seen[0]).max() < 0.12
    assert (arm.state().move.status, np.abs(arm.plant.qd).max() < 0.01) == ("stopped", True)


def test_it_finishes_when_the_client_dies():
    arm = Trial().at_home()
    arm.follow_trajectory(*out_and_back(arm, 0, 0.3, 1.0), wait=False)
    arm.end_lease()
    assert arm.wait_for_move().move.status == "arrived"


@pytest.mark.parametrize("seconds", [0.4, 3.0])
def test_it_waits_for_an_arm_that_is_held_and_then_gives_up(seconds):
    arm = Trial().at_home()
    times, qs = circle(arm.state().q, [0, 3])
    arm.follow_trajectory(times, qs, wait=False)
    arm.sleep(0.4)
    seen, arm.plant.held = arm.watch(arm.plant.q.copy, every=4), True
    arm.sleep(seconds)
    arm.plant.held = False
    arm.sleep(3.0)
    assert arm.state().move.status == ("arrived" if seconds < 1 else "blocked")
    assert off_path(seen, qs) < 0.03


def test_when_one_arm_leaves_a_trajectory_of_both_the_other_brakes_along_it():
    robot = Trial("yam_bimanual").at_home()
    times, qs = circle(robot.state().q, [0, 2])
    qs[:, 6:] += qs[:, :6] - qs[0, :6]
    robot.follow_trajectory(times, qs, wait=False)
    robot.sleep(1.2)
    assert robot.plant.q[6:] - qs[0, 6:] == pytest.approx(robot.plant.q[:6] - qs[0, :6], abs=1e-3)
    seen = robot.watch(robot.plant.q[:6].copy)
    robot.group("right").freedrive()
    robot.sleep(0.5)
    assert off_path(seen, qs[:, :6]) < 0.004
    assert (robot.state().group("left").move.status, robot.state().group("left").mode) == (
        "stopped",
        "hold",
    )


def test_it_may_start_from_the_rest_pose_on_a_limit():
    arm = Trial("yam", "rough", "emulated")
    arm.enable()
    home = arm.robot.per_joint("home")
    arm.follow_trajectory([0, 2.5], [arm.state().q, home])
    assert arm.plant.q == pytest.approx(home, abs=0.005)


@pytest.mark.parametrize(
    ("name", "driver", "blend"),
    [("panda", "mujoco", 0.01), ("panda", "mujoco", 0.002), ("yam", "emulated", 0.03)],
)
def test_a_square_stays_within_its_blend_and_never_stops(name, driver, blend):
    square = commands.square(holding(name, driver), blend)
    assert square.off_edges_m < blend + 0.0005
    assert 0.1 * blend < square.off_corners_m < blend + 0.0005
    assert square.slowest_m_s > 0.02


def test_waypoints_turn_the_tool_too_and_one_beyond_a_wall_is_named():
    arm = Trial(altered("panda", limits={"radius_m": 0.5})).at_home()
    start = arm.state().pose
    poses = [shifted(start, (0, 0.1, 0), (0.3, 0, 0)), shifted(start, (0, 0.1, 0), (0.3, 0.3, 0))]
    assert arm.move_through(poses).pose.angle_to(poses[1]) < 0.005
    with pytest.raises(Refused, match=r"poses\[2\] .* limits.radius_m"):
        arm.move_through([*poses, shifted(start, (0.4, 0, 0))])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([0.0, 0.001, 0.02, 5.0]), st.integers(1, 128))
def test_any_route_is_continuous_within_the_limits_and_ends_at_its_last_pose(seed, blend, count):
    random = np.random.default_rng(seed)
    steps = random.normal(size=(count, 6)) * random.choice([0.0, 1e-4, 0.003, 0.03], (count, 1))
    poses = [shifted(Pose(), way[:3], 3 * way[3:]) for way in steps.cumsum(axis=0)]
    route, line, limits = Route(), Line(), (np.array([0.25, 1.0]), np.array([2.0, 6.0]))
    route.corners[0].rotation = np.eye(3)
    packed = np.array([(*pose.position, *pose.quat_xyzw) for pose in poses])
    plan_route(route.array, packed, True, *limits, blend)
    rows, dt = [], max(route.duration / 3000, 0.001)
    for time in np.arange(0, route.duration + 2 * dt, dt):
        follow_route(route.array, line.array, time)
        rows.append(
            (line.start.position.copy(), line.state[1, :3].copy(), line.state[2, :3].copy())
        )
    position, velocity, acceleration = np.array(rows).swapaxes(0, 1)
    assert np.linalg.norm(velocity, axis=1).max() < 0.25 + 1e-9
    assert np.linalg.norm(np.diff(position, axis=0), axis=1).max() < 0.25 * dt + 1e-9
    assert np.percentile(np.linalg.norm(acceleration, axis=1), 99) < 5.0
    assert position[-1] == pytest.approx(poses[-1].position, abs=2e-5)
    assert line.start.rotation == pytest.approx(poses[-1].rotation, abs=1e-4)
