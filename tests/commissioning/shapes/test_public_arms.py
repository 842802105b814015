"""What `init` writes for arms with meshes, against coal."""

import numpy as np
import pinocchio
import pytest

from benchmarks.shapes import Meshes, clear_postures, example, refused_share
from controlsvc.robot import load_robot
from tests.cli.shell import controlsvc
from tests.commissioning.shapes import truth


@pytest.fixture(scope="module", params=["panda", "ur5_robot", "xarm7"])
def arm(request, tmp_path_factory):
    folder, urdf = tmp_path_factory.mktemp("arm"), example(request.param)
    controlsvc("init", urdf, "-o", folder)
    robot = load_robot(folder)
    return robot, urdf, Meshes(urdf, len(robot.joints))


def test_shapes_enclose_the_meshes_wherever_the_fingers_are(arm):
    robot, _, meshes = arm
    links, model = robot.settings.shapes.links, meshes.model
    parked, opened = pinocchio.neutral(model), pinocchio.neutral(model)
    opened[meshes.count :] = model.upperPositionLimit[meshes.count :]
    poses = truth.parts(model, meshes.geometry, parked)[1]
    for q in parked, opened:
        for link, points in truth.parts(model, meshes.geometry, q)[0]:
            assert truth.left_out(points, links[link], poses[link]) < truth.TOLERANCE, link
    assert sum(len(shapes.each) for shapes in links.values()) < 30


def test_ignored_pairs_never_meet(arm):
    robot, _, meshes = arm
    ignored = truth.ignored_pairs(robot)
    pairs = [i for i, pair in enumerate(meshes.pairs) if frozenset(pair) in ignored]
    assert pairs
    for q in truth.postures_to_the_limits(robot, 1500, seed=7):
        met = meshes.within(q, 0.0, pairs, fingers=0.04)
        assert [meshes.pairs[pairs[i]] for i in np.flatnonzero(met)] == []


def test_few_clear_postures_are_refused(arm):
    robot, urdf, _ = arm
    clear = clear_postures(robot, urdf, 600, seed=43)
    assert len(clear) > 100
    assert refused_share(robot, clear) < 0.05


def test_home_is_clear_of_the_arm_and_of_the_floor(arm):
    robot, _, meshes = arm
    home = robot.per_joint("home")
    assert robot.settings.limits.table.point == (0, 0, 0)
    assert not meshes.within(home, 0.01).any()
    assert meshes.heights(home)[1:].min() > 0.02  # the first link stands on the base
    assert meshes.heights(robot.per_joint("rest")).min() > 0


def test_without_shapes_the_home_still_keeps_the_elbow_above_the_floor(tmp_path):
    urdf = example("ur5_robot")
    meshes = Meshes(urdf, 6)
    assert meshes.heights(load_robot(urdf).per_joint("home")).min() < 0
    assert controlsvc("init", urdf, "-o", tmp_path, "--no-shapes", "--json").json["shapes"] == 0
    assert meshes.heights(load_robot(tmp_path).per_joint("home")).min() > 0
