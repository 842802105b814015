"""`[[loops]]` in a robot file, and what is made from one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from controlsvc import ControlError
from controlsvc.commissioning.changes import changed
from controlsvc.commissioning.excitation import plan_tour
from controlsvc.commissioning.identification import identify, measure
from controlsvc.config.files import update_robot_file
from controlsvc.drawing import Drawing
from controlsvc.driver import DriverOptions
from controlsvc.link.description import describe, describe_model
from controlsvc.mechanics import read_urdf
from controlsvc.robot import build_model, load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.hardware.calibration import describe_move
from controlsvc_drivers.mujoco import MujocoDriver
from controlsvc_drivers.plant import Flaws
from tests.cli.shell import controlsvc
from tests.closed_chains.five_bar import SAMPLE, copied, edited, five_bar
from tests.commissioning.rig import copy_of


def test_the_stored_sample_opens_with_its_driven_joints():
    assert five_bar().joint_names == ("left", "right")


def test_the_delta_has_the_published_figures():
    """Alikoc et al., 2023. With level arms, each rod spans 0.33 + 0.42 - 0.125 m."""
    model = build_model(load_robot("delta"))
    drop = np.sqrt(1.055**2 - 0.625**2)
    assert_allclose(model.pose(np.zeros(3)).position, (0, 0, 1.49 - drop), atol=1e-9)
    arm = read_urdf(load_robot("delta").urdf).links["arm1"]
    assert arm.inertia[1, 1] + arm.mass * arm.center[0] ** 2 == pytest.approx(0.208218, abs=1e-5)
    # As the arms begin to turn, the elbows and the platform sink alike.
    held = 3.47 * 0.17224 + 0.42 * (0.226 + 2 * 0.525 + 2.916 / 3)
    assert_allclose(model.gravity_torque(np.zeros(3)), -9.81 * held, rtol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ('"right_end"]', '"right_edn"]', "bad_robot_file", "no such link. Did you mean right_end"),
        ('"ball"', '"slider"', "bad_robot_file", "ball"),
        ('"right_end"]', '"left_end"]', "bad_model", "No moving joint is on the loop"),
        ("left_elbow =", "left_elbo =", "bad_robot_file", "no such moving joint"),
        ("[joints.right]", "[joints.left_elbow]\n[joints.right]", "too_many_drives", "would fight"),
        ("home = [0.45, 0.45]", "home = [1.3, 1.3]", "bad_robot_file", "cannot close on the way"),
        ("home = [0.45, 0.45]", "home = [0.9, 0.9]", "bad_robot_file", "parallel singularity"),
        ("brakes = true", "rest = [0.9, 0.9]", "bad_robot_file", r"(?s)rest.*parallel singularity"),
        ("[control]", "[shapes.links.tool]\n[control]", "bad_robot_file", "cannot be checked"),
    ],
)
def test_a_mistake_is_refused_by_name(tmp_path, old, new, code, words):
    with pytest.raises(ControlError, match=words) as refusal:
        load_robot(edited(tmp_path, old, new))
    assert refusal.value.code == code


def test_too_few_drives_are_refused_with_the_joints_that_could_move(tmp_path):
    path = copied(tmp_path)
    path.write_text(path.read_text(encoding="utf-8").partition("[joints.right]")[0], "utf-8")
    with pytest.raises(ControlError, match=r"'right'.* can still move") as refusal:
        load_robot(path)
    assert refusal.value.code == "too_few_drives"


def test_a_loop_that_cannot_close_is_refused_with_its_gap(tmp_path):
    path = copy_of("delta", tmp_path)
    update_robot_file(path, {("loops",): [{"frames": ["rod2a_end", "floor"], "kind": "fixed"}]})
    update_robot_file(path, {("tool",): "rod2a_end", ("home",): [0.0]})
    with pytest.raises(ControlError, match=r"'rod2a_end' and 'floor' cannot close.* mm") as refusal:
        load_robot(path)
    assert refusal.value.code == "loop_open"


def test_beside_joints_with_a_drive_one_without_is_passive(tmp_path):
    path = copy_of("delta", tmp_path)
    update_robot_file(path, {("joints", "swing1a", "viscous"): 0.1})
    with pytest.raises(ControlError, match="has no drive, so it is passive"):
        load_robot(path)


def test_a_drawing_has_the_rods_in_their_sockets():
    robot = load_robot("delta")
    drawing = Drawing(describe(robot), describe_model(robot))
    positions = drawing.positions(np.array([0.1, 0.9, 0.5]), [np.nan])
    poses = read_urdf(robot.urdf).link_poses(dict(zip(drawing.joint_names, positions, strict=True)))
    for rod in "1b", "2a", "2b", "3a", "3b":
        assert poses[f"rod{rod}_end"].distance_to(poses[f"socket{rod}"]) < 1e-8


def test_identify_finds_a_closed_chains_friction_and_weight():
    robot, truth = five_bar(), Flaws(mass_scale=1.2, coulomb=0.3, viscous=0.1)
    tour = plan_tour(robot, span=0.7, speed=1.0, legs=10)
    arm = Lockstep(robot, MujocoDriver(robot, DriverOptions(lockstep=True), flaws=truth))
    result = identify(robot, tour, measure(arm, robot, tour, lambda _: None), payload=False)
    fitted = changed(robot, result.changes)
    assert_allclose(fitted.per_joint("coulomb"), 0.3, rtol=0.05)
    for q in (0.2, 0.7), (0.6, 0.5):
        true = 1.2 * build_model(robot).gravity_torque(q)
        assert_allclose(build_model(fitted).gravity_torque(q), true, rtol=0.02)


def test_a_linkage_without_drives_keeps_its_tables_beside_one_with_drives(tmp_path):
    path = tmp_path / "robot.toml"
    groups = f'[groups.a]\nrobot = "{SAMPLE}"\n[groups.b]\nrobot = "delta"\n'
    path.write_text(f'format = 1\nname = "both"\n{groups}', encoding="utf-8")
    assert load_robot(path).joint_names == ("a_left", "a_right", "b_joint1", "b_joint2", "b_joint3")


def test_shapes_are_refused_and_the_file_is_left(tmp_path):
    path = copied(tmp_path)
    before = path.read_bytes()
    result = controlsvc("shapes", path, status=2)
    assert path.read_bytes() == before
    assert "closed chain cannot have shapes" in result.words


@pytest.mark.parametrize(
    ("robot", "joint", "words"),
    [
        ("delta", 0, "as seen from +y"),
        (SAMPLE, 0, "as seen from +x"),
        (SAMPLE, 1, "as seen from -x"),
    ],
)
def test_calibrate_asks_for_a_turn_about_the_joints_own_axis(robot, joint, words):
    robot = load_robot(robot)
    assert words in describe_move(robot, robot.per_joint("home"), joint, 0.3)
