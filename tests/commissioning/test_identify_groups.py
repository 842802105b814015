"""`identify` on one group of a robot that has several."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import tomli
from numpy.testing import assert_allclose

from controlsvc.commissioning.changes import Change, placed
from controlsvc.commissioning.excitation import plan_tour
from controlsvc.commissioning.identification import Identified
from controlsvc.config.files import update_robot_file
from controlsvc.config.schema import Payload
from controlsvc.driver import DriverOptions
from controlsvc.robot import build_model, load_robot, shipped_robots
from controlsvc_drivers.plant import Flaws, flaws_of, make_plant
from controlsvc_drivers.sim import SimDriver
from tests.cli.shell import controlsvc
from tests.commissioning.rig import LockstepDaemon, copy_of
from tests.drivers.arms import torso_robot

QUICKLY = "--legs", 8, "--yes", "--json"
TRUTH = Flaws(mass_scale=1.2, armature_scale=1.3, coulomb=0.16, viscous=0.05)


@pytest.fixture
def pair(tmp_path):
    """Two arms from one file of the user's own. The right one stands on a box, and is turned."""
    copy_of("open_manipulator_x", tmp_path)
    path = tmp_path / "pair.toml"
    path.write_text(
        """format = 1
name = "pair"

[groups.left]  # by the window
robot = "open_manipulator_x/robot.toml"
base = { position = [0.0, 0.3, 0.0] }
buses.arm.device = "/dev/left"

[groups.right]
robot = "open_manipulator_x/robot.toml"
base = { position = [0.0, -0.3, 0.5], quat_xyzw = [0.0, 0.0, 1.0, 0.0] }
buses.arm.device = "/dev/right"
"""
    )
    return path


def serve(path, monkeypatch, flaws=TRUTH):
    robot = load_robot(path)
    driver = SimDriver(robot, DriverOptions(lockstep=True), flaws=flaws)
    return LockstepDaemon(robot, driver).serve(monkeypatch)


def tour_of(path, index, span=0.7):
    robot = load_robot(path)
    return plan_tour(robot, robot.groups[index], span=span, speed=0.8, legs=24)


def test_without_a_known_group_nothing_moves(pair, monkeypatch):
    robot = serve(pair, monkeypatch)
    assert "Name one with --group" in controlsvc("identify", pair, "--yes", status=2).words
    assert "left" in controlsvc("identify", pair, "--yes", "--group=lft", status=2).words
    assert (
        "Work on a copy" in controlsvc("identify", "yam_bimanual", "--group=left", status=2).words
    )
    assert robot.state().mode == "disabled"


def test_one_group_is_fitted_into_its_own_table_while_the_other_holds(pair, monkeypatch):
    included = pair.parent / "open_manipulator_x/robot.toml"
    robot, old, seen = serve(pair, monkeypatch), load_robot(pair), []
    robot.on_tick.append(lambda: seen.append(robot.plant.q.copy()))
    result = controlsvc("identify", pair, "--group=right", *QUICKLY)
    assert "hold: left" in result.words
    assert np.ptp(seen, axis=0)[:4].max() < 0.01
    assert np.ptp(seen, axis=0)[4:].min() > 0.5
    assert robot.state().mode == "disabled"

    assert included.read_bytes() == shipped_robots()["open_manipulator_x"].read_bytes()
    assert "# by the window" in pair.read_text()
    groups, new = tomli.loads(pair.read_text())["groups"], load_robot(pair)
    assert groups["right"]["joints"]["joint2"]["coulomb"] == pytest.approx(0.16, rel=0.05)
    assert new.joints[:4] == old.joints[:4]
    assert_allclose(new.per_joint("coulomb")[4:], 0.16, rtol=0.05)
    q = [1.0, 0.3, -0.4, 0.5] * 2
    true_torque = build_model(old).gravity_torque(q) * np.repeat([1.0, 1.2], 4)
    assert_allclose(build_model(new).gravity_torque(q), true_torque, atol=0.02)


def test_a_payload_becomes_its_groups_alone(pair, monkeypatch):
    robot = serve(pair, monkeypatch, Flaws())
    robot.plant.tools[1].payload = Payload(mass_kg=0.1)
    controlsvc("identify", pair, "--group=right", "--payload", *QUICKLY)
    masses = [group.payload.mass_kg for group in load_robot(pair).groups]
    assert masses == pytest.approx([0, 0.1], abs=0.005)
    assert "before_fit" not in pair.read_text()


def test_an_arm_on_a_shared_torso_is_fitted_and_the_torso_is_not(tmp_path, monkeypatch):
    old = torso_robot(tmp_path)
    robot, seen = serve(old.source, monkeypatch), []
    robot.plant.tools[0].payload = Payload(mass_kg=0.15)  # it loads the torso, unknown to the file
    robot.on_tick.append(lambda: seen.append(robot.plant.q[:2].copy()))
    result = controlsvc("identify", old.source, "--group=right", *QUICKLY)
    assert "The shared joints (waist, back) go to home" in result.words
    assert np.ptp(seen, axis=0).max() < 0.1
    assert result.json["joint_names"] == ["right1", "right2", "right3"]
    assert any("joints.back" in line for line in result.json["unobserved"])

    new, own = load_robot(old.source), slice(5, 8)
    assert (new.joints[:5], new.joints[8:]) == (old.joints[:5], old.joints[8:])
    assert set(new.settings.links) <= {"right1", "right2", "right3"}
    assert_allclose(new.per_joint("coulomb")[own], 0.16, rtol=0.05)
    q = old.per_joint("home") + 0.4
    found, given = (build_model(each).gravity_torque(q)[own] for each in (new, old))
    assert_allclose(found, 1.2 * given, atol=0.02)


def test_a_tour_keeps_to_its_groups_walls_where_the_group_stands(pair):
    lower, upper = [0.1, -0.08, 0.12], [0.24, 0.08, 0.28]
    walls = {"lower": lower, "upper": upper}
    update_robot_file(pair, {("groups", "right", "limits", "workspace"): walls})
    box = tour_of(pair, 1).tool_box
    assert (box[0] > [-0.24, -0.38, 0.62]).all()
    assert (box[1] < [-0.1, -0.22, 0.78]).all()
    assert np.ptp(box, axis=0).min() > 0.05


def test_a_tour_keeps_away_from_a_group_that_holds(pair):
    heedless = tour_of(pair, 0, span=1.5)
    update_robot_file(pair, {("groups", "right", "base"): {"position": [0.0, 0.1, 0.0]}})
    robot = load_robot(pair)
    model, held = build_model(robot), robot.per_joint("home")[4:]

    def nearest(tour):
        """[m] between the tools, which are 0.2 m apart at home."""
        way = np.concatenate([np.linspace(*ends, 20) for ends in pairwise(tour.postures)])
        poses = ([model.pose([*q, *held], group.tool) for group in robot.groups] for q in way)
        return min(left.distance_to(right) for left, right in poses)

    assert nearest(heedless) < 0.08
    assert nearest(tour_of(pair, 0, span=1.5)) > 0.11


def write(path, index, figure, *, real_arm=False):
    """Write as a fit would that found `figure` for a joint's friction and a link's mass."""
    robot = load_robot(path)
    group = robot.groups[index]
    joint, link = robot.alone(group).joint_names[-1], f"{group.name}_link3".removeprefix("_")
    keys = ("joints", joint, "coulomb"), ("links", link, "mass_kg")
    changes = placed([Change(key, 0, figure) for key in keys], robot, group)
    fields = dict.fromkeys(Identified.__struct_fields__) | {"changes": changes, "group": group.name}
    Identified(**fields).write(Path(robot.source), real_arm=real_arm)


def coasting(path):
    """(2, 4): how each rough arm moves under a torque. Every mass and friction shows."""
    robot = load_robot(path)
    plant = make_plant("sim", robot, flaws_of(robot, "rough"))
    plant.q[:], plant.torque[:], plant.powered = robot.per_joint("home"), 0.5, True
    plant.advance(0.1)
    return plant.qd.reshape(2, -1)


@pytest.mark.parametrize("included_was_fitted", [False, True])
def test_only_a_real_fit_changes_the_rough_plant_and_only_its_group(pair, included_was_fitted):
    before = coasting(pair)
    if included_was_fitted:
        write(pair.parent / "open_manipulator_x", 0, 0.25)
    for index in 0, 1, 0:
        write(pair, index, 0.3)
        assert_allclose(coasting(pair), before, rtol=1e-6)
    write(pair, 1, 0.35, real_arm=True)
    left, right = coasting(pair)
    assert_allclose(left, before[0], rtol=1e-6)
    assert not np.allclose(right, before[1], rtol=0.05)
    write(pair, 0, 0.35, real_arm=True)
    assert_allclose(coasting(pair), [right, right], rtol=1e-6)
    assert ("before_fit" in pair.read_text()) == included_was_fitted


def test_a_figure_that_the_top_level_overrides_is_changed_there(pair):
    update_robot_file(pair, {("joints", "left_joint4", "coulomb"): 0.01})
    write(pair, 0, 0.3)
    assert load_robot(pair).joints[3].coulomb == 0.3
