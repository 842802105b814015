"""The shipped robots, against values that Pinocchio 4.1 gave for their makers' figures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from controlsvc.robot import build_model, load_robot, shipped_robots
from controlsvc.testing import Lockstep

# Lines: q; tool position; tool x axis; tool z axis; gravity torque; diagonal of H without armature.
CHECK_VALUES = {
    ("panda", "home"): """
        0 -0.785398163397 0 -2.356194490192 0 1.570796326795 0.785398163397
        0.306891 0.000000 0.486882
        1.000000 0.000000 0.000000
        0.000000 0.000000 -1.000000
        0.000000 -3.987816 -0.644000 22.021021 0.633846 2.278165 0.000000
        0.53005 1.55353 0.984402 0.956112 0.0433815 0.0542572 0.00668415
    """,
    ("panda", "second"): """
        0.3 -0.99 0.25 -2.01 -0.4 1.87 1.29
        0.242879 0.142912 0.786022
        0.527543 0.056437 0.847652
        0.844426 -0.144024 -0.515947
        0.000000 7.217792 -6.539579 16.635878 0.017361 2.330422 -0.026633
        0.489982 2.0487 1.35112 0.994925 0.034495 0.0548132 0.00668415
    """,
    ("openarm", "home"): """
        0.2 0.35 0 1.4 0 0 0
        0.442063 -0.251366 0.510255
        -0.017330 0.337905 0.941021
        0.997526 -0.058282 0.039299
        5.385571 2.639155 1.359698 3.934868 -0.064945 -0.176563 0.501169
        0.256088 0.184602 0.0956416 0.0973507 0.00111899 0.00575033 0.00521054
    """,
    ("openarm", "second"): """
        0.5 0.15 0.25 1.75 -0.4 0.3 0.5
        0.361301 -0.177087 0.793317
        -0.806907 0.465053 0.364181
        0.528530 0.293163 0.796688
        6.165481 1.515906 0.108579 3.031211 0.127074 -0.193013 0.190145
        0.191536 0.117105 0.0896454 0.0936482 0.00244863 0.00455818 0.00521054
    """,
    ("openarm_left", "home"): """
        -0.2 -0.35 0 1.4 0 0 0
        0.442063 0.251366 0.510255
        -0.017330 -0.337905 0.941021
        0.997526 0.058282 0.039299
        -5.387381 -2.614696 -1.364976 3.934868 0.064945 0.176563 -0.501169
        0.256476 0.184602 0.0956416 0.0973507 0.00111899 0.00575033 0.00521054
    """,
    ("openarm_left", "second"): """
        -0.5 -0.15 -0.25 1.75 0.4 -0.3 -0.5
        0.361301 0.177087 0.793317
        -0.806907 -0.465053 0.364181
        0.528530 -0.293163 0.796688
        -6.173094 -1.493570 -0.121782 3.031211 -0.127074 0.193013 -0.190145
        0.191717 0.117098 0.0896412 0.0936527 0.00244773 0.00455818 0.00521054
    """,
    ("openarm2_bimanual/left", "home"): """
        -0.2 -0.35 0 1.4 0 0 0
        0.416152 0.250335 0.507888
        -0.017330 -0.337909 0.941019
        0.997526 0.058281 0.039299
        -5.651944 -2.648846 -1.452893 4.121615 -0.055083 0.494551 0.179037
        0.268735 0.191944 0.0990852 0.101074 0.000792694 0.00446679 0.00437675
    """,
    ("openarm2_bimanual/left", "second"): """
        -0.5 -0.15 -0.25 1.75 0.4 -0.3 -0.5
        0.419346 0.221765 0.677681
        -0.217294 -0.460906 0.860435
        0.975254 -0.065685 0.211105
        -6.749067 -1.588363 -0.158111 3.423798 -0.176063 0.363501 0.254239
        0.217981 0.136973 0.0959888 0.0962291 0.00210542 0.00334946 0.00437675
    """,
    ("openarm2_bimanual/right", "home"): """
        0.2 0.35 0 1.4 0 0 0
        0.416152 -0.250335 0.507888
        -0.017330 0.337909 0.941019
        0.997526 -0.058281 0.039299
        5.650046 2.674490 1.447359 4.121615 0.055083 -0.494551 -0.179037
        0.268345 0.191944 0.0990852 0.101074 0.000792694 0.00446679 0.00437675
    """,
    ("openarm2_bimanual/right", "second"): """
        0.5 0.15 0.25 1.75 -0.4 0.3 0.5
        0.419346 -0.221765 0.677681
        -0.217294 0.460906 0.860435
        0.975254 0.065685 0.211105
        6.741086 1.611781 0.144268 3.423798 0.176063 -0.363501 -0.254239
        0.217775 0.137015 0.0959888 0.0962291 0.00210542 0.00334946 0.00437675
    """,
    ("yam", "home"): """
        0 1.3 1.2 -0.5 0 0
        0.400776 0.000000 0.265178
        -0.564642 0.000000 -0.825336
        0.825336 0.000000 -0.564642
        0.000000 -4.353242 6.609372 1.442894 0.000685 -0.001116
        0.154641 0.353763 0.218658 0.0222741 0.00487489 0.000478015
    """,
    ("yam", "second"): """
        0.3 1.1 1.45 -0.15 -0.4 0.3
        0.301469 0.162674 0.535015
        -0.006869 0.282793 -0.959156
        0.747302 0.638792 0.182987
        0.000000 -1.862250 5.689389 1.446956 0.039458 -0.001339
        0.0822666 0.479204 0.226601 0.0210334 0.00488251 0.000478015
    """,
    ("open_manipulator_x", "home"): """
        0 -1 0.7 0.3
        0.161721 0.000000 0.202499
        1.000000 0.000000 0.000000
        0.000000 0.000000 1.000000
        0.000000 0.021536 -0.345575 -0.063737
        0.0021421 0.00724146 0.00558879 0.00038271
    """,
    ("open_manipulator_x", "second"): """
        0.3 -1.2 0.95 0.65
        0.131985 0.037116 0.126862
        0.879923 0.272192 -0.389418
        0.372026 0.115081 0.921061
        0.000000 0.075941 -0.349443 -0.063585
        0.0022648 0.00489724 0.00543028 0.00038271
    """,
    ("puma560", "home"): """
        0 -0.785398163397 3.14159265359 0 0.785398163397 0
        0.625931 0.150100 0.629435
        -1.000000 0.000000 0.000000
        0.000000 0.000000 -1.000000
        0.000000 -33.207177 -6.154048 0.000000 0.000000 0.000000
        2.90418 2.1037 0.335429 0.00174108 0.00064216 4e-05
    """,
    ("puma560", "second"): """
        0.3 -0.99 3.39 0.35 0.39 0.3
        0.492878 0.317197 0.675625
        -0.919288 0.323362 -0.224380
        0.306724 0.231341 -0.923256
        0.000000 -27.190827 -5.904276 0.002488 -0.008660 0.000000
        2.47473 1.92095 0.335998 0.00166922 0.00064216 4e-05
    """,
}


# For each group of these: the robot that it is, and where that stands.
PAIRS = {
    "yam_bimanual": {"left": ("yam", (0, 0.305, 0)), "right": ("yam", (0, -0.305, 0))},
    "openarm_bimanual": {"left": ("openarm_left", (0, 0, 0)), "right": ("openarm", (0, 0, 0))},
}


def check_values(name, posture):
    return (np.array(s.split(), float) for s in CHECK_VALUES[name, posture].strip().splitlines())


def test_every_shipped_robot_has_check_values():
    checked = {name.partition("/")[0] for name, _ in CHECK_VALUES}
    assert checked | {*PAIRS, "delta", "yam_mobile", "yam_teleop"} == set(shipped_robots())


@pytest.mark.parametrize(("name", "posture"), CHECK_VALUES)
def test_model_gives_the_check_values(name, posture):
    q, position, x_axis, z_axis, gravity, diagonal = check_values(name, posture)
    name, _, group = name.partition("/")
    whole = load_robot(name)
    robot = whole.alone(next(found for found in whole.groups if found.name == group))
    model = build_model(robot)
    if posture == "home":
        assert_allclose(robot.per_joint("home"), q)
    assert_allclose(model.pose(q).position, position, atol=1e-6)
    assert_allclose(model.pose(q).rotation[:, [0, 2]].T, [x_axis, z_axis], atol=1e-6)
    assert_allclose(model.gravity_torque(q), gravity, atol=1e-6)
    assert_allclose(np.diag(model.mass_matrix(q)) - robot.per_joint("armature"), diagonal, 1e-5)


@pytest.mark.parametrize("name", PAIRS)
def test_a_pair_gives_the_check_values_of_its_arms(name):
    robot = load_robot(name)
    arms = [list(check_values(arm, "second")) for arm, _ in PAIRS[name].values()]
    model, q = build_model(robot), np.concatenate([values[0] for values in arms])
    assert [group.name for group in robot.groups] == list(PAIRS[name])
    assert_allclose(model.gravity_torque(q), np.concatenate([v[4] for v in arms]), atol=1e-6)
    for group, values, (_, base) in zip(robot.groups, arms, PAIRS[name].values(), strict=True):
        assert_allclose(model.pose(q, group.tool).position, values[1] + base, atol=1e-6)


def test_the_yam_leader_carries_the_handle_and_cannot_reach_its_follower():
    robot = load_robot("yam_teleop")
    q, *_, gravity, _ = check_values("yam", "second")
    # MuJoCo's, for i2rt's own model of the arm with the handle.
    with_handle = [0, -0.919332, 4.236019, 0.88696, 0.026922, 0.039375]
    torques = build_model(robot).gravity_torque(np.tile(q, 2))
    assert_allclose(torques, [*with_handle, *gravity], atol=2e-4)
    model, random = build_model(load_robot("yam")), np.random.default_rng(0)
    postures = random.uniform(robot.per_joint("lower"), robot.per_joint("upper"), (3000, 12))
    reach = max(np.hypot(*model.pose(q[:6]).position[:2]) for q in postures)
    assert np.hypot(*robot.groups[0].base.position[:2]) > 2 * reach + 0.1


@pytest.mark.parametrize(
    ("name", "version", "opening"),
    [("openarm_bimanual", "1.0", [-1, -1]), ("openarm2_bimanual", "2.0", [1, -1])],
)
def test_openarms_have_the_makers_sides_buses_and_stops(name, version, opening):
    robot = load_robot(name)
    assert [group.variant for group in robot.groups] == [
        f"OpenArm {version}, left arm",
        f"OpenArm {version}, right arm",
    ]
    assert [np.sign(group.gripper.open_rad) for group in robot.groups] == opening
    devices = [robot.settings.buses[joint.drive.bus].device for joint in robot.joints]
    assert devices == ["can1"] * 7 + ["can0"] * 7
    stops = np.degrees([(joint.lower, joint.upper) for joint in robot.joints])
    others = [(-90, 90), (0, 140), (-90, 90), (-45, 45), (-90, 90)]
    expected = [(-200, 80), (-190, 10), *others, (-80, 200), (-10, 190), *others]
    assert_allclose(stops, expected, atol=0.01)


@pytest.mark.parametrize("name", shipped_robots())
def test_robot_loads_without_warnings_and_can_hold_itself_for_good(name):
    robot = load_robot(name)
    assert robot.warnings == ()
    assert not robot.simulation_only
    for pose in ("home", "rest"):
        needed = build_model(robot).gravity_torque(robot.per_joint(pose))
        assert (np.abs(needed) < robot.per_joint("rated_torque")).all()


@pytest.mark.parametrize("name", ["openarm_left", "openarm2_bimanual", *PAIRS, "yam_teleop"])
def test_robot_goes_from_rest_to_home_and_back(name):
    arm = Lockstep(name, plant="rough")
    arm.enable()
    arm.move_home(1.0)
    assert_allclose(arm.plant.q, arm.robot.per_joint("home"), atol=0.02)
    arm.move_home(1.0, rest=True)
    arm.disable()
    assert_allclose(arm.plant.q, arm.robot.per_joint("rest"), atol=0.05)
