"""Gears on both engines, against closed-form answers and against each other."""

import math

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose

from benchmarks.scenarios import shipped
from controlsvc import ControlError
from controlsvc.robot import build_model, load_robot
from controlsvc_drivers.plant import Flaws, Payload, Surface, flaws_of, make_plant

ROTOR, LINK, STIFFNESS, PLAY = 0.032, 0.2, 2250.0, 0.003

# Two wheels on one upright axis, so gravity does nothing. The second one's inertia is its own.
WHEELS = """<robot name="wheels"><link name="base"/>
<link name="first"><inertial><mass value="1"/>
<inertia ixx="1" iyy="1" izz="{0}" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="a" type="revolute"><parent link="base"/><child link="first"/><axis xyz="0 0 1"/>
<limit lower="-100" upper="100" effort="9" velocity="3"/></joint>{1}</robot>"""
SECOND = """<link name="second"><inertial><mass value="1"/>
<inertia ixx="1" iyy="1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="b" type="revolute"><parent link="first"/><child link="second"/><axis xyz="0 0 1"/>
<limit lower="-100" upper="100" effort="9" velocity="3"/></joint>"""
HEAD = 'format = 1\nname = "wheels"\nbrakes = true\n'
DIFFERENTIAL = '[[transmissions]]\njoints = ["a", "b"]\nmatrix = [[1, 1], [1, -1]]\n'


@pytest.fixture
def wheel(engine, tmp_path):
    def make(keys=f"armature = {ROTOR}", link=LINK, second="", plant="exact", **flaws):
        (tmp_path / "robot.urdf").write_text(WHEELS.format(link, second))
        (tmp_path / "robot.toml").write_text(f"{HEAD}[joints.a]\n{keys}")
        robot = load_robot(tmp_path)
        made = make_plant(engine, robot, replace(flaws_of(robot, plant), **flaws))
        made.powered = True
        return made

    return make


def trace(plant, seconds, measure, step=0.001):
    values = []
    for _ in range(round(seconds / step)):
        plant.advance(step)
        values.append(measure())
    return np.array(values)


def lean(plant, load):
    """Bring a wheel to rest, with its drive holding `load` [N m]."""
    plant.stiffness[:], plant.damping[:] = 500.0, 20.0
    for share in np.linspace(0, 1, 200):
        plant.external_torque[:], plant.torque[:] = -share * load, share * load
        plant.advance(0.005)
    plant.advance(4.0)
    plant.stiffness[:] = plant.damping[:] = 0.0


@pytest.mark.parametrize("scale", [1 / 3, 1, 3])
def test_rotor_rings_at_its_frequency_and_damping(wheel, scale):
    plant = wheel(link=1.9, gear_stiffness=scale * STIFFNESS)
    plant.torque[:] = 1.0
    twist = trace(plant, 0.2, lambda: -plant.play[0], 0.0001)
    inertia = ROTOR * 1.9 / (ROTOR + 1.9)
    swing = twist - inertia / ROTOR / (scale * STIFFNESS)
    peaks = np.flatnonzero((swing[1:-1] > swing[:-2]) & (swing[1:-1] >= swing[2:])) + 1
    period = 2 * math.pi * math.sqrt(inertia / (scale * STIFFNESS))
    assert np.diff(peaks).mean() * 0.0001 == pytest.approx(period, rel=0.01)
    assert math.log(swing[peaks[0]] / swing[peaks[3]]) / (6 * math.pi) == pytest.approx(
        0.03, rel=0.05
    )


@pytest.mark.parametrize("load", [-9.0, 0.5, 9.0])
def test_link_lags_by_half_the_play_and_the_twist(wheel, load):
    plant = wheel(gear_stiffness=STIFFNESS, backlash=PLAY)
    lean(plant, load)
    assert -plant.play[0] == pytest.approx(math.copysign(PLAY / 2, load) + load / STIFFNESS, 1e-3)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("flaws", "up", "down"),
    [
        # M4: |motor - 5| = 0.3 + (k0 + k1) (motor + 5), with k0 + k1 = 0.142.
        (
            {"plant": "geared", "cogging": 0.0, "torque_gain": 1.0},
            (5.3 + 0.71) / 0.858,
            (4.7 - 0.71) / 1.142,
        ),
        ({"gear_stiffness": STIFFNESS, "load_friction": 0.2}, 6.3, 3.7),
        ({"load_friction": 0.2}, 6.3, 3.7),
        ({"torque_gain": 0.95}, 5.3 / 0.95, 4.7 / 0.95),
    ],
)
def test_loaded_rotor_sticks_up_to_its_breakaway_torque(wheel, engine, flaws, up, down, way):
    plant = wheel(f"armature = {ROTOR}\ncoulomb = 0.3", **flaws)
    lean(plant, 5.0)
    edge, start = up if way > 0 else down, plant.q[0]
    plant.torque[:] = edge - way * 0.02
    plant.advance(0.5)
    assert abs(plant.q[0] - start) <= (0.0 if engine == "sim" else 1e-5)
    assert plant.applied_torque[0] == pytest.approx(plant.torque[0])
    plant.torque[:] = edge + way * 0.02
    plant.advance(0.5)
    assert way * (plant.q[0] - start) > 0.005


@pytest.mark.parametrize("speed", [0.5, 5.0])
def test_load_friction_fades_with_speed_as_in_m4(wheel, speed):
    plant = wheel(plant="geared", cogging=0.0, torque_gain=1.0, coulomb=0.3, viscous=0.1)
    plant.external_torque[:], plant.velocity[:], plant.damping[:] = -5.0, speed, 20.0
    plant.advance(3.0)
    qd, motor = plant.qd[0], plant.applied_torque[0]
    share = 0.068 + 0.074 * math.exp(-((qd / 2.56) ** 0.76))
    assert motor == pytest.approx(5.3 + 0.1 * qd + share * (motor + 5), rel=1e-3)


def test_cogging_is_a_sine_of_the_rotors_position(wheel):
    plant = wheel(cogging=0.045, cogging_pitch=0.02)
    for place in 0.005, 0.012, 0.035:
        plant.q[:] = plant.position[:] = place
        plant.stiffness[:], plant.damping[:] = 2000.0, 40.0
        plant.advance(0.5)
        expected = -0.045 * math.sin(2 * math.pi * plant.q[0] / 0.02)
        assert plant.applied_torque[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("link", [1e-9, 1e-5, 1e-3, LINK])
@pytest.mark.parametrize("stiffness", [0.0, 3 * STIFFNESS])
def test_rattle_gains_no_energy(wheel, link, stiffness):
    plant = wheel(link=link, gear_stiffness=stiffness, backlash=PLAY)
    plant.torque[:] = 3.0
    plant.advance(0.01)
    plant.torque[:] = 0.0
    speeds = trace(plant, 1.0, lambda: (plant.qd[0], plant.link_qd[0]))
    rattle = np.abs(np.diff(speeds))
    assert rattle[-200:].max() <= rattle[:200].max() + 1e-9
    assert rattle[-200:].max() < 0.3
    assert speeds[-1] @ (ROTOR, link) == pytest.approx(0.03, rel=1e-3)  # the momentum


def test_drive_cap_bounds_the_torque_that_is_asked(wheel):
    plant = wheel(torque_gain=1.05)
    plant.velocity[:], plant.damping[:], plant.torque_cap[:] = 100.0, 5.0, 2.0
    plant.advance(0.5)
    assert plant.applied_torque[0] == pytest.approx(2.0)
    assert plant.qd[0] == pytest.approx(0.5 * 2.1 / (ROTOR + LINK), rel=1e-3)


def test_joint_without_armature_gets_a_rotor(wheel):
    plant = wheel("", plant="geared", coulomb=0.0, viscous=0.0, cogging=0.0, torque_gain=1.0)
    plant.torque[:] = 1.0
    plant.advance(0.002)  # still within the play
    assert plant.qd[0] == pytest.approx(0.002 * 0.87 / (6e-4 * 9), rel=0.02)


def test_exact_plant_has_the_gears_that_its_file_declares(wheel):
    plant = wheel(f"backlash = {PLAY}\ngear_stiffness = 1000\nload_friction = 0.2\narmature = 0.03")
    plant.external_torque[:], plant.velocity[:], plant.damping[:] = -5.0, 2.0, 20.0
    plant.advance(3.0)
    assert plant.applied_torque[0] == pytest.approx(6.0, rel=1e-3)
    assert plant.play[0] == pytest.approx(-PLAY / 2 - 0.005, rel=1e-3)


def test_coupled_motors_have_their_own_inertia(wheel):
    plant = wheel(f"{DIFFERENTIAL}armature = [0.05, 0.01]", second=SECOND)
    plant.torque[:] = 1.0, -0.3
    plant.advance(0.5)
    mass = np.add([[0.3, 0.1], [0.1, 0.1]], [[0.06, 0.04], [0.04, 0.06]])  # links, Rᵀ diag R
    assert_allclose(plant.qd, 0.5 * np.linalg.solve(mass, plant.torque), rtol=2e-3)


def test_coupled_motors_stick_and_slip_each_by_itself(wheel):
    keys = "armature = [0.05, 0.01]\ncoulomb = [0.2, 0.5]\nviscous = [1.0, 2.0]"
    plant = wheel(DIFFERENTIAL + keys, second=SECOND)
    ratios = np.array([[1, 1], [1, -1]])
    for torques, speeds in ((0.45, 0.45), (0.25, 0.0)), ((0.1, -0.9), (0.0, -0.2)):
        plant.torque[:] = ratios.T @ torques
        plant.advance(3.0)
        assert_allclose(ratios @ plant.qd, speeds, atol=1e-4)


def test_motors_that_cannot_be_simulated_are_refused(wheel):
    with pytest.raises(ControlError, match="motors of a, c cannot be simulated"):
        wheel(DIFFERENTIAL.replace('"b"', '"c"') + "coulomb = [1, 1]", second=SECOND)
    with pytest.raises(ControlError, match=r"motors of a, b .* has an inverse"):
        wheel(DIFFERENTIAL.replace("-1", "1") + "coulomb = [1, 1]", second=SECOND)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gear_stiffness", -1.0),
        ("backlash", (0.1, 0.1)),
        ("cogging_pitch", 0.0),
        ("load_friction_motor_share", 1.5),
        ("delay_periods", 0.5),
    ],
)
def test_senseless_flaw_is_refused_by_name(name, value):
    with pytest.raises(ControlError, match=f"Flaws.{name} must be"):
        make_plant("sim", shipped("yam"), Flaws(**{name: value}))


def holding(engine, name, scene=None, **flaws):
    """A geared arm at home, whose drives hold it there with the right torque."""
    robot = shipped(name)
    chosen = replace(flaws_of(robot, "geared"), mass_scale=1.0, torque_gain=1.0, **flaws)
    plant = make_plant(engine, robot, chosen, scene)
    plant.q[:] = plant.position[:] = robot.per_joint("home")
    plant.powered = True
    plant.torque[:] = build_model(robot).gravity_torque(plant.link_q)
    plant.stiffness[:] = 10 * robot.per_joint("rated_torque")
    plant.damping[:] = 0.5 * robot.per_joint("rated_torque")
    return plant


def assert_hangs_still(plant):
    start = plant.link_q
    assert np.abs(plant.play).max() > 0.002
    assert np.abs(trace(plant, 0.1, lambda: plant.link_q) - start).max() < 2e-5


@pytest.mark.parametrize("name", ["yam", "openarm", "yam_bimanual"])
def test_placed_arm_hangs_on_its_gears_from_the_start(engine, name):
    assert_hangs_still(holding(engine, name))


def test_placed_arm_hangs_on_its_gears_in_a_scene():
    plant = holding("mujoco", "yam", "table.xml")
    assert_allclose(plant.play[1:4], holding("sim", "yam").play[1:4], atol=2e-5)
    assert_hangs_still(plant)


def test_arm_that_was_held_while_it_moved_is_let_go_at_rest(engine):
    plant = holding(engine, "yam")
    plant.position += 0.3
    plant.advance(0.02)
    plant.held = True
    plant.advance(0.01)
    plant.payload = Payload(mass_kg=0.5)
    plant.position[:] = plant.q
    loaded = build_model(plant.robot).with_payload(0.5, (0, 0, 0), plant.robot.groups[0].tool)
    plant.torque[:], plant.held = loaded.gravity_torque(plant.link_q), False
    assert_hangs_still(plant)


def test_placing_one_arm_leaves_the_others_gears_alone(engine):
    plant = holding(engine, "yam_bimanual")
    plant.external_torque[6] = 1.0
    plant.advance(0.2)
    before = plant.play.copy()
    plant.q[1] += 0.3
    assert (plant.play[6:] == before[6:]).all()
    assert plant.play[1] != before[1]


def test_surface_stops_the_links_tool_and_not_the_encoders(engine):
    plant = holding(engine, "yam", coulomb=0.0, load_friction=0.0, load_friction_stribeck=0.0)
    model = build_model(plant.robot)
    start = model.pose(plant.link_q).position
    plant.surfaces = [Surface(point=tuple(start), friction=0.3)]
    plant.torque += model.jacobian(plant.link_q).T @ (0, 0, -20, 0, 0, 0)
    plant.stiffness[:] = 0.0
    plant.advance(1.0)
    forces = trace(plant, 0.2, plant.contact_force.copy)
    assert forces.mean(axis=0)[2] == pytest.approx(20, abs=0.5)
    assert model.pose(plant.link_q).position[2] == pytest.approx(start[2], abs=2e-5)
    assert model.pose(plant.q).position[2] < start[2] - 5e-4


@pytest.mark.parametrize("name", ["yam", "openarm", "panda", "open_manipulator_x"])
def test_engines_agree_on_a_geared_arm(name):
    model = build_model(shipped(name))

    def swing(engine):
        plant = holding(engine, name)
        home, ticks = plant.q.copy(), iter(range(2000))

        def step():
            plant.position[:] = home + 0.2 * math.sin(0.004 * next(ticks))
            return *plant.q, *model.pose(plant.link_q).position

        return trace(plant, 2.0, step)

    ours, theirs = swing("sim"), swing("mujoco")
    assert np.ptp(ours[:, :-3], axis=0).min() > 0.2
    assert np.sqrt(np.mean((ours - theirs) ** 2, axis=0)).max() < 5e-5  # rad, and the tool's m
