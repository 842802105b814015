"""`[base]` in the robot file."""

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose

from controlsvc import ControlError
from controlsvc.loading.base_problems import bulk_of
from controlsvc.mechanics import read_urdf
from controlsvc.robot import Robot, build_model, driven_robot, load_robot, rolling_robot
from tests.rolling.robots import FILES, edited


@pytest.mark.parametrize("kind", FILES)
def test_drivers_get_the_motors_in_place_of_the_coordinates_and_can_get_those_back(kind):
    robot = load_robot(FILES[kind])
    driven, count = driven_robot(robot), len(robot.wheels)
    assert robot.joint_names[len(robot.coordinates) - 1] == "base_yaw"
    assert driven.joints == robot.wheels + robot.joints[len(robot.coordinates) :]
    assert driven.groups[0].joints == tuple(range(count))
    assert driven.groups[1].joints == tuple(range(count, count + 6))
    assert len(driven.settings.simulation.rough.velocity_step) == len(driven.joints)
    assert driven_robot(driven) is driven
    assert rolling_robot(driven) == robot
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(robot), type=Robot) == robot


def test_a_robot_without_a_base_is_its_own_driven_robot():
    robot = load_robot("yam_bimanual")
    assert driven_robot(robot) is robot is rolling_robot(robot)


def test_the_arm_rides_on_the_coordinates_and_alone_stands_on_the_parked_base():
    robot, yam = load_robot("yam_mobile"), load_robot("yam")
    home = yam.per_joint("home")
    x, y, z = mounted = build_model(yam).pose(home).position + np.array([0.1, 0.0, 0.3])
    assert_allclose(build_model(robot.alone(robot.arms[0])).pose(home).position, mounted)
    model, q = build_model(robot), np.r_[1.0, 2.0, np.pi / 2, home]
    assert_allclose(model.pose(q, "arm_tool").position, (1.0 - y, 2.0 + x, z))
    assert model.mass_matrix(q)[0, 0] == pytest.approx(30.0 + 4.11, abs=0.01)


def test_the_bound_on_tipping_holds_in_every_posture_and_is_not_far_off(tmp_path):
    robot, path = load_robot("yam_mobile"), tmp_path / "robot.toml"
    path.write_text("format = 1\nname = 'arm'\n" + FILES["casters"].read_text().split("\n\n")[-1])
    bound = bulk_of(msgspec.structs.replace(robot.settings.base, load_kg=0.0), load_robot(path))
    description, least = read_urdf(robot.urdf), np.inf
    masses = [link.mass for link in description.links.values()]
    ends = robot.per_joint("lower")[3:], robot.per_joint("upper")[3:]
    for posture in np.random.default_rng(0).uniform(*ends, (200, 6)):
        poses = description.link_poses(dict(zip(robot.joint_names[3:], posture, strict=True)))
        links = description.links.items()
        centers = [poses[name].position + poses[name].rotation @ x.center for name, x in links]
        center = np.average(centers, axis=0, weights=masses)
        least = min(least, 9.81 * (0.2 - 0.02 - np.abs(center[:2]).max()) / center[2])
    assert bound.mass == pytest.approx(sum(masses))
    assert 0.7 * least < bound.tipping < least


@pytest.mark.parametrize(
    ("kind", "old", "new", "told"),
    [
        ("casters", "offset_m = 0.02", "", "rear_left.offset_m is missing"),
        ("casters", "radius_m = 0.05", "radius = 0.05", "base.every_wheel.radius"),
        ("casters", 'kind = "casters"', 'kind = "omni"', 'give kind = "casters"'),
        (
            "casters",
            "steering.drive.id = 3",
            "steering.drive.id = 2",
            "front_left.steering.drive.id",
        ),
        ("casters", 'device = "can1"', 'device = "can0"', "both have id"),
        ("casters", "mass_kg = 30.0", "mass_kg = 5.0", "It would tip at rest"),
        ("casters", "[0.0, 0.0, 0.15]", "[0.0, 0.0, 0.9]", "it could tip"),
        ("casters", "friction = 0.7", "friction = 0.2", "its wheels could slide"),
        ("casters", "max_torque = 3.0", "max_torque = 0.5", "its motors are too weak"),
        ("casters", "speed_m_s = 0.5", "speed_m_s = 1.5", "rolling.max_velocity"),
        ("casters", "[groups.arm]", "[groups.base]", "has this name too"),
        ("casters", "base = { position", 'base = { kind = "omni", position', "one rolling base"),
        ("casters", 'robot = "yam"', 'robot = "yam_mobile"', "That file has a rolling base"),
        ("casters", "format = 1", "format = 1\ngravity = [0, 2, -9.6]", "level floor"),
        ("casters", "table.point", "table.normal = [1, 0, 1]\nlimits.table.point", "be level"),
        ("mecanum", "= -0.7854", "= 0.7854", "cannot drive the base"),
        ("differential", "[0.0, -0.25]", "[0.1, -0.25]", "on an axle at x = 0"),
        ("differential", "[0.0, -0.25]", "[0.0, 0.25]", "cannot drive the base"),
        ("differential", "supports =", "# supports =", "`supports`"),
        ("differential", "drive_damping = 4.0", "", "speed loop"),
    ],
)
def test_a_bad_base_is_refused_by_name(tmp_path, kind, old, new, told):
    with pytest.raises(ControlError) as caught:
        load_robot(edited(tmp_path, kind, old, new))
    assert told in caught.value.message


def test_a_base_without_a_group_is_refused(tmp_path):
    path = tmp_path / "robot.toml"
    path.write_text(FILES["mecanum"].read_text().partition("[groups.arm]")[0])
    with pytest.raises(ControlError, match="A rolling base carries groups"):
        load_robot(path)
