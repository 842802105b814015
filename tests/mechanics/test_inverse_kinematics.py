from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from benchmarks.reference import EXAMPLES
from controlsvc import Model, Pose
from controlsvc.errors import InvalidInput, ModelError
from controlsvc.mechanics import (
    Description,
    Serial321,
    Unreachable,
    inverse_kinematics,
    is_reachable,
)
from controlsvc.robot import build_model, load_robot
from tests.mechanics.arms import (
    SPATIAL_Q,
    planar_arm,
    random_arm,
    spatial_arm,
    spatial_description,
    to_6_decimals,
)


@pytest.fixture(scope="module")
def puma():
    return build_model(load_robot("puma560"))


@pytest.fixture(scope="module")
def panda():
    return build_model(load_robot("panda"))


def miss(model, q, pose, frame=None):
    reached = model.pose(q, frame)
    return max(reached.distance_to(pose), reached.angle_to(pose))


def apart(a, b):
    return abs(np.angle(np.exp(1j * (a - b)))).max()


def checked_solutions(model, solver, q, tolerance=1e-9):
    """The solutions of q's pose: each reaches it and has its label, and q is among them."""
    pose = model.pose(q)
    solutions = solver.solve(pose, near=q)
    assert apart(solutions[0].q, q) < 1e-6
    assert len({solution.configuration for solution in solutions}) == len(solutions)
    for solution in solutions:
        assert miss(model, solution.q, pose) < tolerance
        assert solution.singular or solver.configuration(solution.q) == solution.configuration
    return solutions


def test_serial321_gives_all_eight_solutions_of_1000_puma_poses(puma):
    solver = Serial321(puma)
    for q in np.random.default_rng(0).uniform(*puma.position_limits, (1000, 6)):
        assert len(checked_solutions(puma, solver, q)) == 8


def test_the_pumas_geometry_is_recognised(puma):
    solver = Serial321(puma)
    found = [
        solver.base_offset,
        solver.shoulder_offset,
        solver.upper_arm,
        solver.forearm,
        solver.eccentricity,
    ]
    assert found == pytest.approx([0, -0.1501, 0.4318, 0.4331, -0.0203], abs=1e-12)
    assert (
        solver.configuration(load_robot("puma560").per_joint("home")).name
        == "forward, elbow up, flip"
    )


def test_the_spatial_arm_has_the_worked_solutions():
    model = spatial_arm()
    assert np.linalg.det(model.jacobian(SPATIAL_Q)) == to_6_decimals(-0.077110)
    solver, pose = Serial321(model), model.pose(SPATIAL_Q)
    found = {solution.configuration: solution.q for solution in solver.solve(pose)}
    worked = {
        (1, 1): SPATIAL_Q,
        (1, -1): [0.3, 1.378748, -1, 0.296434, 1.867453, 0.175511],
        (-1, 1): [-2.841593, -1.378748, 1, -2.845159, 1.867453, 0.175511],
        (-1, -1): [-2.841593, -0.5, -1, -2.741593, 0.8, -0.2],
    }
    for arm, q in worked.items():
        assert found[(*arm, 1)] == to_6_decimals(q)
        flipped = np.multiply(q, [1, 1, 1, 1, -1, 1]) + np.pi * np.array([0, 0, 0, 1, 0, 1])
        assert apart(found[(*arm, -1)], flipped) < 1e-6
    [only] = solver.solve(pose, configuration=(1, -1, 1))
    assert (only.q == found[1, -1, 1]).all()


@pytest.mark.parametrize("seed", range(12))
def test_any_offsets_zeros_signs_base_and_tool_are_recognised(seed):
    rng = np.random.default_rng(seed)
    plain = spatial_description(*rng.uniform(-0.15, 0.15, 3))
    joints = [
        replace(
            joint,
            origin=joint.child_pose(rng.uniform(-3, 3)),
            axis=tuple(rng.choice([-1, 1]) * np.array(joint.axis)),
        )
        for joint in plain.joints.values()
    ]
    base, tool = (
        Pose.from_rotation_vector(position=p, rotation_vector=r)
        for p, r in rng.normal(size=(2, 2, 3))
    )
    model = spatial_arm(Description(plain.links.values(), joints), base=base, tool_offset=tool)
    solver = Serial321(model)
    counts = {len(checked_solutions(model, solver, q)) for q in rng.uniform(-3, 3, (10, 6))}
    assert counts <= {4, 8}


def test_right_angles_rounded_to_four_places_still_give_exact_solutions():
    model = Model.from_urdf(load_robot("puma560").urdf.replace(b"1.570796326795", b"1.5708"))
    solver = Serial321(model)
    for q in np.random.default_rng(1).uniform(-0.4, 0.4, (10, 6)) + np.array(
        [0, -0.8, 3, 0, 0.8, 0]
    ):
        assert len(checked_solutions(model, solver, q)) == 8


@pytest.mark.parametrize(
    ("q", "singular"),
    [
        ([0.3, 0.5, 1, 0.4, 0, -0.2], ("wrist",)),
        ([0.3, 0.5, 1, 0.4, np.pi, -0.2], ("wrist",)),
        ([0.3, 0.5, 0, 0.4, 0.8, -0.2], ("elbow",)),
        ([0.3, 0.5, np.pi, 0.4, 0.8, -0.2], ("elbow",)),
        ([0.3, -np.arctan(0.8), np.pi / 2, 0.4, 0.8, -0.2], ("shoulder",)),
        ([0.3, 0, 0, 0.4, 0, -0.2], ("shoulder", "elbow", "wrist")),
    ],
)
def test_singularities_are_flagged_and_a_free_angle_keeps_the_callers_value(q, singular):
    model = spatial_arm()
    solver = Serial321(model)
    solutions = checked_solutions(model, solver, np.array(q))
    assert solutions[0].singular == solver.singularities(q) == singular
    assert all(apart(a.q, b.q) > 1e-3 for a, b in product(solutions, repeat=2) if a is not b)


def test_out_of_reach_has_no_solutions_and_limits_filter_the_rest(puma):
    solver, q = Serial321(puma), np.array([0.3, -0.99, 3.39, 0.35, 0.39, 4.0])
    assert solver.solve(Pose(position=(2, 0, 0.6))) == solver.solve(Pose(position=(0, 0, 1))) == []
    legal = solver.solve(puma.pose(q), near=q, within_limits=True)
    assert legal[0].q == pytest.approx(q)
    assert len(legal) < 8
    assert all(puma.within_limits(solution.q) for solution in legal)


def test_other_arms_are_refused_by_the_rule_that_they_break(panda):
    with pytest.raises(ModelError, match="six joints"):
        Serial321(panda)
    with pytest.raises(ModelError, match="axes 3 and 4"):
        Serial321(Model.from_urdf(EXAMPLES / "ur_description/urdf/ur5_robot.urdf"))


def test_numerical_solver_reaches_995_of_1000_panda_poses_within_limits(panda):
    solved = 0
    for goal in np.random.default_rng(0).uniform(*panda.position_limits, (1000, 7)):
        pose = panda.pose(goal)
        try:
            q = inverse_kinematics(panda, pose)
        except Unreachable:
            continue
        assert panda.within_limits(q)
        assert miss(panda, q, pose) < 2e-9
        solved += 1
    assert solved >= 995


def test_a_target_out_of_reach_says_so_and_gives_the_closest_posture():
    model, far = planar_arm(), Pose(position=(0, 3, 0))
    with pytest.raises(Unreachable, match="off by 1 m") as raised:
        inverse_kinematics(model, far, axes="x y", restarts=3)
    assert model.pose(raised.value.closest).position == pytest.approx([0, 2, 0], abs=0.02)
    assert not is_reachable(model, far, "x y")
    assert is_reachable(model, Pose(position=(0, 1.9, 0)), "x y")


@pytest.mark.parametrize("stop", [{"max_steps": 2}, {"timeout": 1e-9}])
def test_the_search_stops_on_steps_or_time(panda, stop):
    with pytest.raises(Unreachable, match=next(iter(stop))):
        inverse_kinematics(panda, Pose(position=(0.4, 0.2, 0.3)), **stop)


def test_weights_settle_which_joints_move_and_which_rows_give(panda):
    start = load_robot("panda").per_joint("home")
    target = Pose(position=(0, 0.1, 0)) @ panda.pose(start)
    plain, stiff = (
        inverse_kinematics(panda, target, start, joint_weights=[w] + [1] * 6, restarts=0)
        for w in (1, 1e4)
    )
    assert abs(stiff[0]) < 0.05 * abs(plain[0]) < 0.02
    with pytest.raises(Unreachable) as raised:
        inverse_kinematics(
            planar_arm(), Pose(position=(1.5, 3, 0)), axes="x y", task_weights=[100, 1]
        )
    assert planar_arm().pose(raised.value.closest).position[0] == pytest.approx(1.5, abs=0.05)


def test_a_hyper_redundant_chain_spreads_the_motion_over_its_joints():
    model, _, rng = random_arm(100)
    start = rng.uniform(-1, 1, 100)
    target = Pose(position=(0.3, -0.2, 0.2)) @ model.pose(start)
    q = inverse_kinematics(model, target, start, restarts=0)
    assert miss(model, q, target) < 2e-9
    assert abs(q - start).max() < 0.05


def test_both_hands_of_a_tree_are_placed_at_once():
    hands = ["left_gripper", "right_gripper"]
    model = Model.from_urdf(
        EXAMPLES / "baxter_description/urdf/baxter.urdf", hands[0], branches=hands
    )
    goal = np.random.default_rng(0).uniform(*model.position_limits) / 2
    q = inverse_kinematics(model, {hand: model.pose(goal, hand) for hand in hands})
    assert max(miss(model, q, model.pose(goal, hand), hand) for hand in hands) < 2e-9


@pytest.mark.parametrize(
    "arguments",
    [
        {"target": [0, 0, 1]},
        {"start": [0]},
        {"joint_weights": [1, -1]},
        {"tolerance": 0},
        {"restarts": -1},
    ],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(InvalidInput, match=next(iter(arguments))):
        inverse_kinematics(planar_arm(), **{"target": Pose()} | arguments)
