import numpy as np
import pinocchio
import pytest

from benchmarks.shapes import Meshes, clear_postures, example, refused_share
from controlsvc.collision.probe import Probe
from controlsvc.robot import load_robot, shipped_robots
from tests.commissioning.shapes import truth

OPEN = {name: path for name, path in shipped_robots().items() if name != "delta"}  # of no loops
WITH_A_URDF = [name for name, path in OPEN.items() if path.with_suffix(".urdf").exists()]
PANDA_LINKS = {"link0": "base", "hand": "tool", "leftfinger": "tool", "rightfinger": "tool"}
# They lie against each other at a joint between them, or at a mechanical stop.
BUILT_TO_TOUCH = {"yam": [("base", "link2")], "puma560": [("link4", "link6")]}
BUILT_TO_TOUCH |= dict.fromkeys(["openarm", "openarm_left"], (("link5", "link7"),))
BUILT_TO_TOUCH["openarm2_bimanual"] = [(f"{s}_link5", f"{s}_link7") for s in ("left", "right")]


def ours(panda_link):
    name = panda_link.removeprefix("panda_")
    return PANDA_LINKS.get(name, name)


def drawn(name):
    urdf = shipped_robots()[name].with_suffix(".urdf")
    return Meshes(urdf, len(load_robot(name).joints), pinocchio.VISUAL)


@pytest.mark.parametrize("name", WITH_A_URDF)
def test_shapes_enclose_what_the_urdf_draws(name):
    links, urdf = load_robot(name).settings.shapes.links, drawn(name)
    parts, poses = truth.parts(urdf.model, urdf.geometry, pinocchio.neutral(urdf.model))
    assert len(parts) >= len(links)
    for link, points in parts:
        # Fingers are drawn at one of these widths.
        gaps = [truth.left_out(points, links[link], poses[link], w) for w in (0.008, 0.02, 0.024)]
        assert min(gaps) < truth.TOLERANCE, link


@pytest.mark.parametrize("width", [0.0, 0.03, 0.08])
def test_the_pandas_shapes_enclose_frankas_meshes(width):
    links, meshes = load_robot("panda").settings.shapes.links, Meshes(example("panda"), 7)
    parts, poses = truth.parts(meshes.model, meshes.geometry, np.r_[np.zeros(7), [width / 2] * 2])
    assert len(parts) == 17
    for link, points in parts:
        pose = poses["panda_hand_tcp" if ours(link) == "tool" else link]
        assert truth.left_out(points, links[ours(link)], pose, width) < truth.TOLERANCE, link


@pytest.mark.parametrize("name", OPEN)
def test_home_is_well_clear(name):
    robot = load_robot(name)
    assert (
        Probe(robot).distances(robot.per_joint("home")).min() > 2 * robot.settings.shapes.margin_m
    )


@pytest.mark.parametrize("name", WITH_A_URDF)
def test_drawn_links_that_are_ignored_never_meet(name):
    robot, urdf = load_robot(name), drawn(name)
    ignored = truth.ignored_pairs(robot) - set(map(frozenset, BUILT_TO_TOUCH.get(name, ())))
    pairs = [i for i, pair in enumerate(urdf.pairs) if frozenset(pair) in ignored]
    assert pairs
    for q in truth.postures_to_the_limits(robot, 1000, seed=5):
        assert [urdf.pairs[pairs[i]] for i in np.flatnonzero(urdf.within(q, 0.0, pairs))] == []


def test_the_pandas_ignored_meshes_never_meet():
    robot, meshes = load_robot("panda"), Meshes(example("panda"), 7)
    ignored = truth.ignored_pairs(robot)
    pairs = [i for i, pair in enumerate(meshes.pairs) if frozenset(map(ours, pair)) in ignored]
    assert pairs
    for q in truth.postures_to_the_limits(robot, 2000, seed=5):
        assert not meshes.within(q, 0.0, pairs, fingers=0.04).any()


def test_the_pandas_shapes_refuse_few_postures_that_its_meshes_find_clear():
    robot = load_robot("panda")
    clear = clear_postures(robot, example("panda"), 600, seed=41)
    assert len(clear) > 300
    assert refused_share(robot, clear) < 0.05
