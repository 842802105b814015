"""The drawing's URDF is read here by Pinocchio, whose parser is ROS's."""

import msgspec
import numpy as np
import pinocchio as pin
import pytest
from msgspec.structs import replace

from controlsvc.config.hardware import GripperSettings
from controlsvc.config.shapes import LinkCapsule, LinkShapes, LinkSphere, ShapeSettings
from controlsvc.drawing import Drawing
from controlsvc.link.description import describe
from controlsvc.mechanics import read_urdf
from controlsvc.protocol.description import RobotModel
from controlsvc.robot import load_robot, shipped_robots
from controlsvc.testing import Lockstep
from tests.scenes.test_bodies import STICK
from tests.scenes.test_fingers import HANDS


def drawing_of(robot):
    shapes = msgspec.to_builtins(robot.settings.shapes.links)
    return Drawing(
        describe(robot), RobotModel(urdf=robot.urdf, source="", armature=(), shapes=shapes)
    )


def links_by_transforms(drawing, positions):
    steps = [
        *zip(drawing.frames, drawing.poses(positions), strict=True),
        *zip(drawing.fixed_frames, drawing.fixed_poses, strict=True),
    ]
    parents = {child: (parent, pin.XYZQUATToSE3(pose)) for (parent, child), pose in steps}
    assert len(parents) == len(steps)

    def placed(link):
        return (
            pin.SE3.Identity()
            if link == drawing.root
            else placed(parents[link][0]) * parents[link][1]
        )

    return {link: placed(link) for link in (drawing.root, *parents)}


def links_by_urdf(urdf, positions):
    model = pin.buildModelFromXML(urdf)
    assert sorted(model.names[1:]) == sorted(positions)
    data, q = model.createData(), np.array([positions[name] for name in model.names[1:]])
    pin.framesForwardKinematics(model, data, pin.integrate(model, pin.neutral(model), q))
    bodies = enumerate(model.frames)
    return {f.name: data.oMf[i].copy() for i, f in bodies if f.type == pin.FrameType.BODY}


def stick_with(folder, hand="", **settings):
    urdf = folder / "hand.urdf"
    urdf.write_text(STICK.format("").replace("</robot>", f"{hand}</robot>"))
    robot = load_robot(urdf, tool="stick")
    settings.setdefault("gripper", GripperSettings(max_width_m=0.08, max_force_n=20.0))
    return replace(robot, settings=replace(robot.settings, **settings))


@pytest.mark.parametrize("name", shipped_robots())
def test_the_transforms_put_every_link_where_the_urdf_and_the_joints_do(name):
    robot = load_robot(name)
    drawing, rng = drawing_of(robot), np.random.default_rng(0)
    assert drawing.joint_names[: len(robot.joints)] == robot.joint_names
    positions = drawing.positions(rng.uniform(-4, 4, len(robot.joints)), [0.03, 0.05])
    ours = links_by_transforms(drawing, positions)
    theirs = links_by_urdf(drawing.urdf, dict(zip(drawing.joint_names, positions, strict=True)))
    assert ours.keys() == theirs.keys()
    for link, pose in ours.items():
        assert pose.homogeneous == pytest.approx(theirs[link].homogeneous, abs=1e-9), link


def test_each_arms_fingers_stand_as_far_apart_as_its_gripper_says():
    with Lockstep("yam_bimanual") as robot:
        robot.enable()
        robot.group("left").gripper(0.02)
        robot.group("right").gripper(0.07)
        robot.sleep(1.5)
        drawing, state = drawing_of(robot.robot), robot.state()
    links = links_by_transforms(drawing, drawing.positions_of(state))
    for side, width in ("left", 0.02), ("right", 0.07):
        first, second = (links[f"{side}_tool_finger{i}"].translation for i in (1, 2))
        assert np.linalg.norm(first - second) == pytest.approx(width, abs=1e-3)
        assert (first + second) / 2 == pytest.approx(state.group(side).pose.position, abs=1e-9)


def test_fingers_that_move_replace_the_still_ones_but_not_the_palm():
    robot = load_robot("yam")
    before, after = read_urdf(robot.urdf), read_urdf(drawing_of(robot).urdf.encode())
    assert [visual.size for visual in after.links["tool"].visuals] == [(0.064, 0.102, 0.029)]
    for name in before.links.keys() - {"tool"}:
        assert after.links[name].visuals == before.links[name].visuals


@pytest.mark.parametrize("hand", HANDS)
def test_a_urdfs_own_fingers_open_the_right_way(tmp_path, hand):
    robot = stick_with(tmp_path, HANDS[hand])
    drawing = drawing_of(robot)
    assert drawing.urdf.encode() == robot.urdf
    pads = {name: read_urdf(robot.urdf).links[name].collisions[0].origin.position for name in "ab"}
    for width, gap in (-1.0, 0.0), (0.0, 0.0), (0.03, 0.03), (0.08, 0.08), (1.0, 0.08):
        links = links_by_transforms(drawing, drawing.positions(np.zeros(1), [width]))
        a, b = (links[name].act(pad.copy())[1] for name, pad in pads.items())
        assert a - b - 0.01 == pytest.approx(gap, abs=1e-3)


def test_without_a_gripper_fingers_are_parked(tmp_path):
    drawing = drawing_of(stick_with(tmp_path, HANDS["hinges"], gripper=None))
    assert drawing.joint_names == ("turn", "a_finger", "b_finger")
    assert drawing.positions(np.array([0.5]), [np.nan]).tolist() == [0.5, 0, 0]


def test_round_fingers_are_drawn_where_their_shapes_are(tmp_path):
    start, end = (0.2, 0.01, 0.0), (0.3, 0.05, -0.02)
    shapes = LinkShapes(
        capsules=(LinkCapsule(start=start, end=end, radius=0.01, opening=(0, 1, 0)),),
        spheres=(LinkSphere(center=(0.3, 0, 0), radius=0.02, opening=(0, 1, 0)),),
    )
    drawing = drawing_of(stick_with(tmp_path, shapes=ShapeSettings(links={"stick": shapes})))
    *balls, rod = read_urdf(drawing.urdf.encode()).links["stick_finger1"].visuals
    assert [tuple(ball.origin.position) for ball in balls] == [(0.3, 0, 0), start, end]
    assert rod.origin.position + rod.origin.rotation[:, 2] * rod.size[1] / 2 == pytest.approx(end)


def test_a_reading_that_is_no_number_spoils_only_its_own_transform():
    drawing = drawing_of(load_robot("yam"))
    positions = drawing.positions(np.array([0, np.nan, 0, np.inf, 0, 0]), [np.nan])
    sound = np.isfinite(drawing.poses(positions)).all(axis=1)
    assert np.flatnonzero(sound).tolist() == [0, 2, 4, 5]
