"""The shapes and the nearest pair, without a browser."""

import dataclasses

import msgspec
import numpy as np
import pytest
import viser

from controlsvc import Client, Pose
from controlsvc.errors import Refused
from controlsvc.protocol.description import RobotModel, Surroundings
from controlsvc.robot import load_robot
from controlsvc.shapes import Box, Capsule, Sphere
from controlsvc.testing import Lockstep
from controlsvc.view.scene import Scene
from controlsvc.view.server import Server
from controlsvc.view.solids import Solids


@pytest.fixture
def api():
    server = Server("127.0.0.1", 0, insecure=False)
    yield server.scene
    server.stop()


@pytest.fixture(scope="module")
def arms():
    with Lockstep("yam_bimanual") as arm:
        return arm.describe(), arm.state()


def scene_of(api, robot, **fields):
    urdf = load_robot("yam_bimanual").urdf
    return Scene(api, robot, RobotModel(urdf=urdf, source="", armature=(0.0,) * 12, **fields), ())


def drawn_points(api):
    points = []
    for node in api._handle_from_node_name.values():
        if isinstance(node, viser.BatchedMeshHandle):
            rows = node.batched_wxyzs, node.batched_positions, node.batched_scales
            for wxyz, position, scale in zip(*rows, strict=True):
                rotation = Pose(quat_xyzw=np.roll(wxyz, -1)).rotation
                points.append(position + (node.vertices * scale) @ rotation.T)
    return np.concatenate(points)


@pytest.mark.parametrize(
    ("shape", "lower", "upper"),
    [
        (Sphere((1, 2, 3), 0.1), (0.9, 1.9, 2.9), (1.1, 2.1, 3.1)),
        (Capsule((0, 1, 2), (1, 0, 0), 0.1), (-0.1, -0.1, -0.1), (1.1, 1.1, 2.1)),
        (Box((1, 0, 0), (2, 4, 6), (0.5, 0.5, 0.5, 0.5)), (-2, -1, -2), (4, 1, 2)),
    ],
)
def test_a_shape_is_drawn_at_its_size(api, shape, lower, upper):
    Solids(api, "/solids", (0, 0, 0), 0.5).show([shape])
    points = drawn_points(api)
    assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx([*lower, *upper], abs=0.004)


def test_a_finger_follows_its_own_gripper(api, arms):
    robot, state = arms
    ball = {"center": (0, 0, 0), "radius": 0.01, "opening": (0, 0.5, 0)}
    scene = scene_of(api, robot, shapes={robot.group("left").tool: {"spheres": [ball]}})
    groups = {
        name: dataclasses.replace(own, gripper=msgspec.structs.replace(own.gripper, width=width))
        for (name, own), width in zip(state.groups.items(), (0.04, 0.01), strict=True)
    }
    scene.update(dataclasses.replace(state, groups=groups))
    assert scene.layers["Shapes"][0].position == pytest.approx([0, 0.02, 0])


def test_the_pair_is_red_only_while_the_barrier_acts_on_it(api, arms):
    scene = scene_of(api, arms[0])
    near = {"clearance": 0.02, "clearance_pair": ("a", "ü"), "clearance_points": np.eye(3)[:2]}
    pair, line, label = (
        api.get_handle_by_name(f"/nearest/pair{end}") for end in ("", "/line", "/label")
    )
    for limit, red in ("clearance:a:c", False), ("clearance:a:ü", True), ("table", False):
        scene.update(dataclasses.replace(arms[1], limits=(limit,), **near))
        assert (pair.visible, line.color[0] > 200, label.text) == (True, red, "20 mm, a to ?")
    scene.update(dataclasses.replace(arms[1], **dict.fromkeys(near)))
    assert not pair.visible


def test_an_older_daemon_has_no_shapes_to_draw(api, arms, monkeypatch, tmp_path):
    def refuse(message):
        raise Refused(f"There is no op {message['op']}.", code="unknown_op")

    with Client(f"ipc://{tmp_path}/none") as client:
        monkeypatch.setattr(client._session, "ask", refuse)
        assert client.surroundings() == Surroundings()
    assert "Shapes" not in scene_of(api, arms[0]).layers
