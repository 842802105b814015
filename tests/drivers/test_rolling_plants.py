"""The plants of a rolling base, against each other, the wheels' map and Newton's laws."""

import numpy as np
import pytest
from msgspec.structs import replace

from controlsvc.config.simulation import Surface
from controlsvc.errors import ControlError
from controlsvc.mechanics import WheeledBase, pose_after
from controlsvc.robot import build_description, build_model, carried_by, load_robot
from controlsvc_drivers.plant import Flaws, Payload, flaws_of, make_plant
from controlsvc_drivers.sensor.simulated import SimulatedSensor
from tests.drivers.bases import CORNERS, WHEELS, base_robot

ENGINES = pytest.mark.parametrize("engine", ["sim", "mujoco"])
KINDS = pytest.mark.parametrize("kind", WHEELS)
PERIOD = 0.004
_OMNI = [(wheel["position"], wheel["heading_rad"]) for wheel in WHEELS["omni"].values()]
MAPS = {
    "differential": lambda: WheeledBase.differential(0.5, 0.05),
    "omni": lambda: WheeledBase.omni(*zip(*_OMNI, strict=True), 0.05),
    "mecanum": lambda: WheeledBase.mecanum(0.5, 0.44, 0.05),
    "casters": lambda: WheeledBase.casters([*CORNERS.values()], 0.05, 0.02, -0.004, 0.44),
}


def held_at_home(engine, robot, flaws=None):
    """With the drives on, and the arm's springs holding it."""
    plant, wheels = make_plant(engine, robot, flaws or Flaws()), len(robot.wheels)
    plant.q[:] = plant.position[:] = plant.robot.per_joint("home")
    plant.stiffness[wheels:], plant.damping[wheels:], plant.powered = 80.0, 2.0, True
    return plant


def drive(plant, kind, wrench, seconds):
    """Share `wrench` among the wheels. Returns where odometry says that the base has gone."""
    wheels, pose = MAPS[kind](), np.zeros(3)
    own, heading = slice(wheels.motor_count), 0.3 * (kind == "casters")
    for _ in range(round(seconds / PERIOD)):
        before = plant.q[own] + heading
        plant.torque[own] = wheels.torques(wrench, before)
        plant.advance(PERIOD)
        after = plant.q[own] + heading
        pose = pose_after(pose, wheels.odometry(after - before, (after + before) / 2).twist, 1.0)
    return pose


@KINDS
def test_both_engines_roll_alike_and_as_the_map_says(tmp_path, kind):
    robot, ends = base_robot(tmp_path, kind), []
    wrench = (-20.0, 0.0 if kind == "differential" else 14.0, 3.0)
    for engine, within in ("sim", 1e-4), ("mujoco", 1e-3):
        plant = held_at_home(engine, robot)
        plant.position[-6], plant.torque_cap[-6] = 1.0, 1.0  # the arm swings, and pushes the base
        believed = drive(plant, kind, wrench, 1.0)
        assert believed == pytest.approx(plant.base_coordinates, abs=within)
        assert plant.slip < within
        assert plant.base_tilt < 1e-4
        ends.append([*plant.base_coordinates, *plant.base_twist, *plant.tool_pose("arm").position])
    assert np.abs(ends[0][:3]).max() > 0.2
    assert ends[1] == pytest.approx(ends[0], abs=0.005)


@ENGINES
def test_an_unpowered_base_is_pushed_and_coasts_while_its_arm_rests(tmp_path, engine):
    robot = base_robot(tmp_path, "differential")
    plant = make_plant(engine, robot, Flaws())
    plant.place_base((1.0, 2.0, 7.0))
    heading, rest = np.array([np.cos(7.0), np.sin(7.0)]), plant.q[2:].copy()
    mass = build_model(robot).mass_matrix(robot.per_joint("rest"))[0, 0] + 2 * 0.003 / 0.05**2
    friction = 2 * 0.05 / 0.05
    plant.external_wrench[:2] = 0.9 * friction * heading
    plant.advance(0.5)
    assert plant.base_coordinates == pytest.approx((1, 2, 7), abs=2e-5)
    plant.external_wrench[:2] = 20 * heading
    plant.advance(0.5)
    speed = (20 - friction) / mass * 0.5
    assert plant.base_twist == pytest.approx((speed, 0, 0), abs=1e-3)
    plant.external_wrench[:] = 0
    plant.payload = Payload()  # the model is made anew, and the base keeps its state
    plant.advance(1.0)
    assert plant.base_twist[0] == pytest.approx(speed - friction / mass, abs=1e-3)
    assert (plant.q[2:] == rest).all()
    plant.held = True
    plant.advance(0.1)
    assert not plant.base_twist.any()


@ENGINES
@pytest.mark.parametrize("name", ["rough", "geared"])
def test_flawed_wheels_make_odometry_drift(tmp_path, engine, name):
    robot = base_robot(tmp_path, "differential")
    plant = held_at_home(engine, robot, flaws_of(robot, name))
    believed = drive(plant, "differential", (25.0, 0.0, 0.0), 1.0)
    left, right = 0.05 * plant.link_q[:2] * plant.flaws.wheel_radius_scale
    assert believed[0] > 0.15
    assert plant.base_coordinates[2] == pytest.approx((right - left) / 0.5, abs=1e-4)
    assert abs(plant.base_coordinates[2] - believed[2]) > 1e-3
    assert plant.play[:2].any() == (name == "geared")


def test_on_mujoco_a_base_slides_and_tips(tmp_path):
    plant = held_at_home("mujoco", base_robot(tmp_path, "differential"))
    plant.torque[:2] = 12.0
    plant.advance(0.05)
    assert plant.slip > 0.5
    plant.torque[:2], plant.external_wrench[3] = 0.0, 120.0
    plant.advance(0.3)
    assert plant.base_tilt > 0.1


@ENGINES
def test_a_wall_stops_the_tool_and_so_the_base(engine):
    plant = held_at_home(engine, load_robot("yam_mobile"))
    wall = plant.tool_pose("arm").position[0] + 0.02
    plant.surfaces = [Surface(point=(wall, 0, 0), normal=(-1, 0, 0)), Surface(point=(0, 0, 0.1))]
    plant.external_wrench[0], plant.damping[:8] = 20.0, 0.2
    plant.advance(2.0)
    assert plant.tool_pose("arm").position[0] == pytest.approx(wall, abs=1e-4)
    assert plant.tools[1].contact_force[0] == pytest.approx(-20, abs=5.0)  # but for friction
    assert abs(plant.base_pose.position[2]) < 1e-4


@ENGINES
def test_a_force_sensor_feels_the_bases_acceleration_whichever_way_it_faces(tmp_path, engine):
    robot = base_robot(tmp_path, "differential", arm={"sensors": {"wrist": {"frame": "link6"}}})
    flaws = {"noise_n": 0.0, "drift_n_s": 0.0, "delay_s": 0.0}
    robot.settings.sensors["arm_wrist"] = replace(
        robot.settings.sensors["arm_wrist"],
        simulation=replace(robot.settings.sensors["arm_wrist"].simulation, **flaws),
    )
    plant = held_at_home(engine, robot)
    plant.tools[1].payload = Payload(mass_kg=1.0)
    plant.stiffness[2:], plant.damping[2:] = 1e5, 300.0
    plant.place_base((0.0, 0.0, 2.0))
    sensor, felt = SimulatedSensor(plant.robot, "arm_wrist", plant), []
    for phase, torque in enumerate((0.0, 1.0)):
        plant.torque[:2] = torque
        for tick in range(100):
            speed = plant.base_twist[0]
            plant.advance(PERIOD)
            reading = sensor.measure((100 * phase + tick) * PERIOD)
        felt.append(np.array(reading[0][:3]))
    mass = 1.0 + carried_by(robot.settings.sensors["arm_wrist"], build_description(robot)).mass
    acceleration = (plant.base_twist[0] - speed) / PERIOD
    assert acceleration > 0.9
    assert np.linalg.norm(felt[1] - felt[0]) == pytest.approx(mass * acceleration, rel=0.02)


def test_what_cannot_be_simulated_is_refused_by_name(tmp_path):
    with pytest.raises(ControlError, match="cannot carry a closed chain"):
        base_robot(tmp_path, "mecanum", arm={"robot": "delta"})
    robot = load_robot("yam_mobile")
    with pytest.raises(ControlError, match="cannot be put in a scene"):
        make_plant("mujoco", robot, Flaws(), "cube")
    with pytest.raises(ControlError, match="wheel_radius_scale must be 4 numbers"):
        make_plant("sim", robot, Flaws(wheel_radius_scale=(1.0, 1.0)))
    with pytest.raises(ControlError, match="no arm 'base'"):
        make_plant("sim", robot, Flaws()).tool_pose("base")
