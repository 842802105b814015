import io
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.reference import EXAMPLES
from controlsvc import ControlError
from controlsvc.commissioning.excitation import Leg, plan_tour
from controlsvc.commissioning.identification import identify, measure
from controlsvc.config.files import update_robot_file
from controlsvc.driver import DriverOptions
from controlsvc.robot import build_model, load_robot, shipped_robots
from controlsvc.service.launch import launch
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Flaws, Surface, flaws_of, make_plant
from controlsvc_drivers.sim import SimDriver
from tests.cli.shell import controlsvc, run
from tests.commissioning.rig import LockstepDaemon, copy_of

OMX = "open_manipulator_x"
TRUTH = Flaws(mass_scale=1.2, armature_scale=1.3, coulomb=0.16, viscous=0.05, position_step=0.0015)


@pytest.fixture
def path(tmp_path):
    return copy_of(OMX, tmp_path)


@pytest.fixture(scope="module")
def measured():
    robot = load_robot(OMX)
    tour = plan_tour(robot, span=0.7, speed=0.8, legs=12)
    arm = Lockstep(robot, SimDriver(robot, DriverOptions(lockstep=True), flaws=TRUTH))
    return robot, tour, measure(arm, robot, tour, lambda _: None)


def found(result, figure):
    return [change.new for change in result.changes if change.key[-1] == figure]


@pytest.mark.parametrize("name", shipped_robots())
def test_tour_keeps_within_span_limits_rated_torque_and_the_box_that_it_announces(name):
    whole = load_robot(name)
    robot = whole.alone(group := whole.groups[-1])
    tour, model = plan_tour(whole, group, span=1.5, speed=2.0, legs=12), build_model(robot)
    assert tour.speed <= robot.per_joint("max_velocity").min() / 2
    for q in np.concatenate([np.linspace(*ends, 20) for ends in pairwise(tour.postures)]):
        assert (np.abs(q - robot.per_joint("home")) <= 1.5).all()
        assert (robot.per_joint("lower") + 0.1 <= q).all()
        assert (q <= robot.per_joint("upper") - 0.1).all()
        assert (np.abs(model.gravity_torque(q)) < robot.per_joint("rated_torque")).all()
        tool = model.pose(q).position
        assert tool[2] > 0.05
        assert_allclose(tool.clip(*tour.tool_box), tool, atol=0.01)


def test_tour_stays_inside_the_workspace_or_says_that_there_is_no_room(path):
    lower, upper = [0.1, -0.08, 0.12], [0.24, 0.08, 0.28]
    update_robot_file(path, {("limits", "workspace"): {"lower": lower, "upper": upper}})
    box = plan_tour(load_robot(path), span=0.7, speed=0.8, legs=8).tool_box
    assert (box[0] > lower).all()
    assert (box[1] < upper).all()
    update_robot_file(path, {("limits", "workspace", "upper"): [0.162, 0.001, 0.203]})
    update_robot_file(path, {("limits", "workspace", "lower"): [0.16, -0.001, 0.2]})
    with pytest.raises(ControlError, match="smaller --span"):
        plan_tour(load_robot(path), span=0.7, speed=0.8, legs=8)


def test_fit_finds_friction_armature_and_gravity_and_names_what_it_cannot(measured, path):
    result = identify(*measured, payload=False)
    assert_allclose(found(result, "coulomb"), 0.16, rtol=0.03)
    assert_allclose(found(result, "viscous"), 0.05, atol=0.01)
    assert_allclose(found(result, "armature"), 0.13, rtol=0.03)
    assert not result.objections
    assert "links.link1: its weight loads no joint" in result.unobserved
    result.write(path)
    elsewhere = [1.0, 0.3, -0.4, 0.5]
    true_torque = 1.2 * build_model(load_robot(OMX)).gravity_torque(elsewhere)
    assert_allclose(build_model(load_robot(path)).gravity_torque(elsewhere), true_torque, atol=0.02)


def coasting(robot, engine):
    """How the rough plant moves under a torque: every mass, armature and friction shows."""
    plant = make_plant(engine, robot, flaws_of(robot, "rough"))
    plant.q[:], plant.torque[:], plant.powered = robot.per_joint("home"), 0.5, True
    plant.advance(0.1)
    return plant.qd


@pytest.mark.parametrize("engine", ["sim", "mujoco"])
@pytest.mark.parametrize(
    "edits",
    [
        {},
        {("links", "link3", "mass_kg"): 0.3, ("simulation", "rough", "armature_scale"): 1.5},
        {("joints", f"joint{i}", key): 0 for i in (1, 2, 3, 4) for key in ("coulomb", "viscous")},
    ],
    ids=["shipped", "own masses", "no friction"],
)
def test_fits_leave_the_rough_plant_alone_unless_they_are_of_the_real_arm(
    measured, path, engine, edits
):
    update_robot_file(path, edits)
    result, before = identify(*measured, payload=False), coasting(load_robot(path), engine)
    for _ in range(2):
        result.write(path)
        assert_allclose(coasting(load_robot(path), engine), before, rtol=1e-9)
    result.write(path, real_arm=True)
    assert "before_fit" not in path.read_text()
    assert not np.allclose(coasting(load_robot(path), engine), before, rtol=0.05)


def test_fit_of_the_rough_plant_carries_that_plants_weight(tmp_path, monkeypatch):
    path = copy_of("yam", tmp_path)
    LockstepDaemon(path, plant="rough").serve(monkeypatch)
    assert run("identify", path, "--legs", 8, "--yes", "--json").json["written"]
    arm = Lockstep(path, plant="rough")
    arm.enable()
    arm.move_home(1.5)
    arm.freedrive()
    arm.sleep(1.0)
    assert_allclose(arm.plant.q, arm.robot.per_joint("home"), atol=0.01)


def test_tour_gets_past_friction_that_uses_up_the_contact_cap_and_finds_it(tmp_path, monkeypatch):
    path = copy_of("yam", tmp_path)
    LockstepDaemon(path, plant="geared").serve(monkeypatch)
    assert controlsvc("identify", path, "--legs", 8, "--yes", "--json").json["written"]
    assert_allclose(load_robot(path).per_joint("load_friction")[1:4], 0.26, atol=0.05)


def test_joint_that_never_moved_is_named_and_keeps_its_figures(measured):
    robot, tour, legs = measured
    jammed = [replace(leg, q=leg.q * (0, 1, 1, 1)) for leg in legs]
    result = identify(robot, tour, jammed, payload=False)
    assert {f"joints.joint1.{key}" for key in ("coulomb", "viscous", "armature")} < {
        *result.unobserved
    }
    assert not [change for change in result.changes if "joint1" in change.key]


def test_impossible_torques_give_physical_figures_and_an_objection(measured, path):
    robot, tour, legs = measured
    result = identify(
        robot, tour, [replace(leg, torque=-leg.torque) for leg in legs], payload=False
    )
    assert "torque_scale" in result.objections[-1]
    assert min(found(result, "mass_kg")) > 0.02
    assert np.abs(found(result, "center_m")).max() < 0.2
    result.write(path)
    assert np.linalg.eigvalsh(build_model(load_robot(path)).mass_matrix([0, 0, 0, 0])).min() > 0


def test_stalls_in_the_readings_do_not_bias_the_fit(measured):
    robot, tour, legs = measured
    heard = [leg.time % 1.0 > 0.2 for leg in legs]
    gappy = [Leg(leg.time[k], leg.q[k], leg.torque[k]) for leg, k in zip(legs, heard, strict=True)]
    result = identify(robot, tour, gappy, payload=False)
    assert_allclose(found(result, "coulomb"), 0.16, rtol=0.05)
    sparse = [Leg(leg.time[::20], leg.q[::20], leg.torque[::20]) for leg in legs]
    with pytest.raises(ControlError, match="daemon's machine"):
        identify(robot, tour, sparse, payload=False)


@pytest.mark.parametrize("answer", ["no\n", "\n", ""])
def test_nothing_moves_without_a_yes(path, monkeypatch, answer):
    arm = LockstepDaemon(path).serve(monkeypatch)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    code, _, err = run("identify", path, "--legs", 4)
    assert (code, arm.state().mode, arm.now()) == (1, "disabled", arm.period)
    assert "Collisions are checked only for the robot's shapes" in " ".join(err.split())


def test_true_file_and_empty_gripper_are_left_alone(path, monkeypatch):
    before = path.read_bytes()
    LockstepDaemon(path).serve(monkeypatch)
    code, out, _ = run("identify", path, "--legs", 4, "--yes", "--payload")
    assert (code, path.read_bytes()) == (0, before)
    assert "no better than the file" in out


@pytest.mark.parametrize(
    ("robot", "words"),
    [
        (OMX, "Work on a copy"),
        (shipped_robots()[OMX].with_suffix(".urdf"), "controlsvc init"),
        ("copy", "whose URDF or joints are not those of"),
    ],
)
def test_wrong_file_is_refused_before_anything_moves(path, monkeypatch, robot, words):
    arm = LockstepDaemon("yam").serve(monkeypatch)
    code, _, err = run("identify", path if robot == "copy" else robot, "--yes")
    assert (code, arm.state().mode) == (2, "disabled")
    assert words in err


def interrupt(arm):
    raise KeyboardInterrupt


def put_a_floor_under(arm):
    arm.plant.surfaces = [Surface(point=tuple(arm.state().pose.position), friction=2.0)]


@pytest.mark.parametrize(
    ("event", "code"),
    [
        (LockstepDaemon.stop, 1),
        (interrupt, 130),
        (put_a_floor_under, 1),
        (lambda arm: arm.plant.external_wrench.fill(30), 1),
    ],
    ids=["stop", "ctrl-c", "obstacle", "collision"],
)
def test_trouble_on_the_tour_stops_the_arm_and_writes_nothing(path, monkeypatch, event, code):
    arm, before = LockstepDaemon(path).serve(monkeypatch), path.read_bytes()
    arm.on_tick.append(lambda: arm.state().tick == 1000 and event(arm))
    assert run("identify", path, "--legs", 8, "--yes")[0] == code
    assert arm.state().stopped or arm.state().fault
    assert path.read_bytes() == before


def test_fit_that_cannot_be_believed_is_not_written(path, monkeypatch):
    arm, before = LockstepDaemon(path).serve(monkeypatch), path.read_bytes()

    def tug_on_the_cable():
        arm.plant.external_torque[0] = 0.6 * np.sin(3 * arm.now())

    arm.enable()
    arm.on_tick.append(tug_on_the_cable)
    code, _, err = run("identify", path, "--legs", 8, "--yes")
    assert (code, path.read_bytes()) == (1, before)
    assert "misses the torque of 'joint1'" in err


def test_arm_with_only_a_urdf_and_heavy_friction_is_identified(tmp_path, monkeypatch):
    run("init", EXAMPLES / "ur_description/urdf/ur5_robot.urdf", "-o", tmp_path)
    LockstepDaemon(tmp_path, plant="rough").serve(monkeypatch)
    result = controlsvc("identify", tmp_path, "--legs", 8, "--yes", "--json").json
    assert result["total_error_after"] < 0.2 * result["total_error_before"]


def test_through_a_live_daemon(tmp_path):
    path = copy_of("panda", tmp_path)
    update_robot_file(path, {("limits", "max_stall_s"): 5.0})
    Lockstep(path)  # so that the daemon has nothing left to compile
    with launch(str(path), "--plant", "rough") as daemon:
        options = ["--legs", 8, "--span", 0.5, "--endpoint", daemon.endpoint, "--yes", "--json"]
        result = controlsvc("identify", path, *options).json
    assert result["mode"] == "disabled"
    assert result["total_error_after"] < result["total_error_before"]
    assert Path(result["backup"]).exists()
    assert load_robot(path).per_joint("coulomb").any()
