"""The rest of the library, and the commands, on closed chains: each works, or refuses by name."""

import numpy as np
import pytest

from benchmarks.reference import error
from controlsvc import Pose
from controlsvc.commissioning.room import demo_share
from controlsvc.errors import InvalidInput, ModelError
from controlsvc.figure_eight import FigureEight
from controlsvc.mechanics import (
    ClosedChain,
    Contact,
    Description,
    FloatingBase,
    IndeterminateContact,
    Joint,
    Link,
    Loop,
    Serial321,
    Surface,
    Transforms,
    Unreachable,
    contact_dynamics,
    equations_of_motion,
    inverse_kinematics,
    is_reachable,
    simulate,
)
from controlsvc.robot import build_description, load_robot
from controlsvc.testing import Lockstep
from tests.cli.shell import controlsvc
from tests.mechanics.closed import EXAMPLES, ROBOTS, closed, states


def five_bar_tool(q):
    """The lower of the points where the circles about the two elbows meet."""
    sides = np.array([1, -1])
    left, right = np.c_[sides * (0.15 + 0.25 * np.sin(q)), 0.8 - 0.25 * np.cos(q)]
    across = (left - right) / 2
    drop = np.sqrt(0.35**2 / (across @ across) - 1) * np.array([across[1], -across[0]])
    return np.r_[0, right + across + drop]


def delta_tool(q):
    """The lower of the points where three spheres meet, about the elbows less the offsets."""
    turns, radii = np.radians([0, 120, 240]), 0.33 - 0.125 + 0.42 * np.cos(q)
    centers = np.c_[radii * np.cos(turns), radii * np.sin(turns), 1.49 - 0.42 * np.sin(q)]
    sides = centers[1:] - centers[0]
    normal = np.cross(*sides)
    middle = np.linalg.solve(np.vstack([sides, normal]), np.r_[(sides**2).sum(axis=1) / 2, 0])
    return centers[0] + middle - np.sqrt((1.055**2 - middle @ middle) / (normal @ normal)) * normal


def parallelogram_tool(q):
    turn, shoulder, elbow = q
    radius, height = (
        0.4 * (np.sin(shoulder) + np.cos(elbow)),
        0.4 * (np.cos(shoulder) - np.sin(elbow)),
    )
    return np.array([radius * np.cos(turn), radius * np.sin(turn), 0.22 + height])


def hexapod_legs(pose):
    """Its joints are on two circles, in pairs 120° apart, rounded to the millimetre."""
    pairs, sides = np.repeat([0, 120, 240], 2), np.tile([-1, 1], 3)

    def circle(radius, spread):
        angles = np.radians(pairs + spread * sides)
        return (radius * np.c_[np.cos(angles), np.sin(angles), np.zeros(6)]).round(3)

    tops = pose.position + circle(0.2, 45) @ pose.rotation.T
    return np.linalg.norm(tops - circle(0.3, 10) - [0, 0, 0.05], axis=1)


FORWARD = {"five_bar": five_bar_tool, "delta": delta_tool, "parallelogram": parallelogram_tool}


@pytest.mark.parametrize("name", FORWARD)
def test_forward_and_inverse_kinematics_are_the_closed_forms(name):
    model = closed(name)
    for q, _, _ in states(model, 20):
        position = FORWARD[name](q)
        assert model.pose(q).position == pytest.approx(position, abs=1e-9)
        found = inverse_kinematics(model, Pose(position=position), axes="x y z")
        assert found == pytest.approx(q, abs=1e-7)


def test_the_platforms_kinematics_are_its_legs_lengths():
    model, rng = closed("hexapod"), np.random.default_rng(0)
    for shift, turn in rng.uniform(-1, 1, (20, 2, 3)):
        position = (0, 0, 0.55) + 0.05 * shift
        pose = Pose.from_rotation_vector(position=position, rotation_vector=0.2 * turn)
        assert inverse_kinematics(model, pose) == pytest.approx(hexapod_legs(pose), abs=1e-8)
        assert model.pose(hexapod_legs(pose)).matrix == pytest.approx(pose.matrix, abs=1e-9)


def test_the_five_bars_ranges_contain_a_singularity_that_no_solution_crosses():
    model, in_line = closed("five_bar"), np.full(2, np.arcsin(0.8))
    assert (in_line < model.position_limits[1] - 0.4).all()
    assert model.singular_distance(in_line - 0.01) == pytest.approx(0.01 * 2**0.5, rel=0.05)
    near = Pose(position=five_bar_tool(in_line - 0.001))
    assert inverse_kinematics(model, near, axes="y z") == pytest.approx(in_line - 0.001, abs=1e-6)
    # The other branch has the tool here, above the elbows.
    with pytest.raises(Unreachable) as refusal:
        inverse_kinematics(model, Pose(position=(0, 0, 0.72)), axes="y z", restarts=5)
    assert model.within_limits(refusal.value.closest)


def test_what_is_beyond_a_drives_or_a_passive_joints_range_is_not_reachable():
    model = closed("hexapod")
    assert is_reachable(model, Pose(position=(0, 0, 0.68)))
    assert not is_reachable(model, Pose(position=(0, 0, 0.72)))
    aside = Pose(position=(0, 0.26, 0.47))
    legs = hexapod_legs(aside)
    assert ((model.position_limits[0] < legs) & (legs < model.position_limits[1])).all()
    assert not is_reachable(model, aside)


@pytest.mark.parametrize("name", ROBOTS)
def test_stiffnesses_are_the_slopes_of_the_loads(name):
    model, wrench = closed(name), np.array([30.0, -50.0, 40.0, 5.0, -3.0, 2.0])
    q, qd, _ = next(states(model))
    at, steps = Transforms(model, q), 1e-5 * np.eye(len(q))

    def slope(load):
        return np.transpose([load(q + step) - load(q - step) for step in steps]) / 2e-5

    pushed = slope(lambda q: model.generalized_forces(q, wrench))
    assert error(at.geometric_stiffness(wrench), pushed) < 1e-5
    assert error(at.gravity_stiffness(), slope(model.gravity_torque)) < 1e-5
    assert error(at.joint_velocity(at.tool_velocity(qd)), qd) < 1e-10


def energy(model, path):
    return [
        model.kinetic_energy(q, qd) + model.potential_energy(q)
        for q, qd in zip(path.q[::20], path.qd[::20], strict=True)
    ]


@pytest.mark.parametrize("name", ROBOTS)
def test_a_free_motion_keeps_its_energy(name):
    model = closed(name)
    q, qd, _ = next(states(model))
    path = simulate(model, q, qd, 0.1)
    assert abs(path.q[-1] - q).max() > 0.01
    assert np.ptp(energy(model, path)) < 1e-7


def test_a_crank_turns_round_and_round_and_comes_back_to_the_same_posture():
    def rod(name, length):
        return Link(name, mass=1, center=(length / 2, 0, 0), inertia=(0.001, 0.01, 0.01))

    def at(x):
        return {"origin": Pose(position=(x, 0, 0))}

    links = [
        Link("ground"),
        rod("crank", 0.1),
        rod("rod", 0.4),
        Link("end"),
        Link("piston", mass=1),
    ]
    joints = [
        Joint("crank", "continuous", parent="ground", child="crank"),
        Joint("pin", "continuous", parent="crank", child="rod", **at(0.1)),
        Joint("end", "fixed", parent="rod", child="end", **at(0.4)),
        Joint("slide", "prismatic", parent="ground", child="piston", axis=(1, 0, 0), **at(0.5)),
    ]
    loops = [Loop("end", "piston")]
    engine = ClosedChain(Description(links, joints), "piston", loops=loops, driven=["crank"])
    path = simulate(engine, [0], [30], 1.0, step=0.002)
    turned = np.interp(6 * np.pi, path.q[:, 0], path.qd[:, 0])
    assert (path.q[-1, 0] > 6 * np.pi, turned) == (True, pytest.approx(30, rel=2e-3))


def test_a_simulation_that_runs_into_a_singularity_says_so():
    model = closed("five_bar")
    with pytest.raises(InvalidInput, match="singularity") as refusal:
        simulate(model, model.assembled, [0, 0], 1.0, torque=lambda *_: [10, 10])
    assert refusal.value.code == "loop_open"


def test_a_delta_presses_on_a_table_and_slides_along_a_guide():
    model, still = closed("delta"), np.zeros(3)
    q = model.assembled
    table = Surface(point=model.pose(q).position, friction=0.5)
    press = model.gravity_torque(q) + model.generalized_forces(q, (3, 0, -10, 0, 0, 0))
    motion = contact_dynamics(model, q, still, press, table)
    assert (motion.state, motion.wrench[:3]) == ("sticking", pytest.approx([-3, 0, 10]))
    with pytest.raises(IndeterminateContact, match="cannot move along"):
        contact_dynamics(model, q, still, press, Contact())
    for contact in Contact("z"), Surface(point=table.point):
        path = simulate(model, q, still, 0.1, torque=lambda *_: [20, 0, 0], contact=contact)
        moved = delta_tool(path.q[-1]) - table.point
        assert abs(moved[2]) < 1e-5 < 0.005 < abs(moved[0])


def test_what_needs_an_open_chain_refuses_a_closed_one_by_name():
    for call in equations_of_motion, Serial321:
        with pytest.raises(ModelError, match="closed chain"):
            call(closed("parallelogram"))
    assert "closed chain" in controlsvc("equations", EXAMPLES["five_bar"], status=2).words
    with pytest.raises(ModelError, match=r"'left_end' and 'right_end'.*floating base"):
        FloatingBase(build_description(load_robot(EXAMPLES["five_bar"])))


def test_inspect_shows_the_passive_joints_and_the_way_to_a_singularity():
    report = controlsvc("inspect", EXAMPLES["five_bar"], "--q", "0.9,0.9", "--json").json
    assert report["pose"]["position"] == pytest.approx(five_bar_tool(np.full(2, 0.9)))
    elbow = 0.9 + np.arcsin((0.15 + 0.25 * np.sin(0.9)) / 0.35)
    chain = report["closed_chain"]
    assert chain["passive"] == pytest.approx({"left_elbow": elbow, "right_elbow": elbow})
    assert chain["singular_distance"] == pytest.approx(0.0273 * 2**0.5, rel=0.1)
    assert "swing1a" in controlsvc("inspect", "delta").out
    assert (
        "cannot close" in controlsvc("inspect", EXAMPLES["five_bar"], "--q", "1,1", status=2).words
    )


def test_the_demo_shrinks_a_figure_along_which_the_loops_would_not_close():
    robot = load_robot(EXAMPLES["five_bar"])
    assert demo_share(robot, robot.groups, robot.per_joint("home")) == 1
    assert demo_share(robot, robot.groups, np.zeros(2)) < 0.7  # with both legs all but straight


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_draws_the_demos_figure(name):
    robot = load_robot(EXAMPLES[name])
    assert not robot.warnings
    with Lockstep(EXAMPLES[name]) as arm:
        arm.enable()
        start = arm.state().reference_pose
        path, misses = FigureEight(start, arm.now() + 0.2, robot.settings.control.demo_scale), []
        for _ in range(300):
            arm.servo(*path.at(arm.now() + 0.1))
            arm.sleep(0.01)
            state = arm.state()
            misses.append(state.pose.distance_to(path.at(state.time).pose))
    assert robot.settings.control.demo_scale >= 0.2
    assert max(misses) < 1e-4
