"""Links collide, and a test can read and set what is in the scene."""

import numpy as np
import pytest
import trimesh

from controlsvc import Pose
from controlsvc.config.shapes import LinkCapsule, LinkShapes
from controlsvc.errors import InvalidInput, ModelError
from controlsvc.robot import load_robot
from controlsvc_drivers.plant import Payload
from tests.scenes.building import hold, plant_in, scene_file, with_shapes

THINGS = """
<body name="ball" pos="1 0 1"><freejoint/><geom size="0.01" mass="0.1"/></body>
<body name="ghost" mocap="true" pos="2 0 0"><geom size="0.01"/></body>
<body name="shelf" pos="3 0 0" euler="0 0 90">
  <body name="book" pos="0 1 0"><geom size="0.01"/></body>
  <body name="lid"><joint/><geom size="0.01"/></body>
</body>
"""
SOMEWHERE = Pose.from_rotation_vector(position=[1, 2, 3], rotation_vector=[0.3, -0.5, 0.7])
STICK = """<robot name="stick"><link name="base"/>
<joint name="turn" type="revolute"><parent link="base"/><child link="stick"/><axis xyz="0 0 1"/>
  <limit lower="-3" upper="3" effort="7" velocity="2"/></joint>
<link name="stick">{}<inertial><mass value="1"/><origin xyz="0.1 0 0"/>
  <inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial></link></robot>"""


def drawn(tag, geometry, at="0.3 0 0"):
    return f'<{tag}><origin xyz="{at}"/><geometry>{geometry}</geometry></{tag}>'


def stick(folder, geometry):
    (folder / "stick.urdf").write_text(STICK.format(geometry))
    return load_robot(folder / "stick.urdf", tool="stick")


def reach(folder, robot):
    """[m] along x of the stick's far end, as the scene sees it."""
    plant = plant_in(scene_file(folder, THINGS), robot)
    plant.q[:] = 0.0
    return 1.99 - plant.scene.distance("stick", "ghost")


@pytest.mark.parametrize("state", ["off", "held", "on"])
def test_a_thrown_body_flies_whatever_the_robot_does(tmp_path, state):
    plant = plant_in(scene_file(tmp_path, THINGS))
    plant.powered, plant.held = state == "on", state == "held"
    ball, start, twist = plant.scene.body("ball"), plant.q.copy(), [1, 0, 2, 0.5, 0, 0]
    ball.pose, ball.twist = SOMEWHERE, twist
    assert ball.twist == pytest.approx(twist)
    plant.advance(0.2)
    assert ball.pose.position == pytest.approx([1.2, 2, 3.4 - 9.81 * 0.02], abs=1e-6)
    assert (ball.pose @ SOMEWHERE.inverse()).rotation_vector == pytest.approx([0.1, 0, 0], abs=1e-6)
    assert state == "on" or (plant.q == start).all()


@pytest.mark.parametrize("name", ["ball", "ghost", "book"])
def test_a_body_stays_where_it_is_put_through_a_rebuild_until_a_reset(tmp_path, name):
    plant = plant_in(scene_file(tmp_path, THINGS))
    body = plant.scene.body(name)
    start, body.pose = body.pose, SOMEWHERE
    plant.payload = Payload(mass_kg=0.1)
    assert body.pose.matrix == pytest.approx(SOMEWHERE.matrix)
    plant.scene.reset()
    assert body.pose == start


def test_a_fixed_body_collides_where_it_is_put(tmp_path):
    plant = plant_in(scene_file(tmp_path, THINGS))
    plant.scene.body("book").pose = Pose(position=[1, 0, 0.979])
    plant.advance(0.5)
    assert plant.scene.force("book") == pytest.approx([0, 0, -0.981], abs=1e-3)
    plant.payload = Payload(mass_kg=0.1)
    (contact,) = plant.scene.contacts("ball")
    assert (contact.first, contact.second, *contact.normal) == ("ball", "book", 0, 0, 1)
    assert contact.depth == pytest.approx(-plant.scene.distance("ball", "book"), abs=1e-9)


def test_what_cannot_be_set_or_found_is_refused(tmp_path):
    scene = plant_in(scene_file(tmp_path, THINGS)).scene
    for name in "lid", "link2", "world":
        with pytest.raises(InvalidInput, match="not free"):
            scene.body(name).pose = SOMEWHERE
    with pytest.raises(InvalidInput, match="not free"):
        scene.body("book").twist = np.zeros(6)
    for look_up in scene.body, scene.contacts:
        with pytest.raises(InvalidInput, match="Did you mean ball"):
            look_up("bal")


def test_a_link_is_stopped_by_a_post_with_the_force_that_its_torque_gives(tmp_path):
    robot = stick(tmp_path, drawn("visual", '<box size="0.4 0.02 0.02"/>'))
    post = '<geom name="post" type="capsule" size=".01 .1" pos=".4 .021 0" friction="0"/>'
    plant = plant_in(scene_file(tmp_path, post), robot)
    plant.powered, plant.torque[0], plant.q[0] = True, 4.0, 0.0
    plant.advance(0.5)
    assert plant.q[0] == pytest.approx(0.0025, abs=1e-4)
    assert plant.scene.force("stick", "post")[1] == pytest.approx(-10, abs=0.04)  # some is friction


def test_a_turret_turns_although_it_is_drawn_into_the_floor(tmp_path):
    robot = stick(tmp_path, drawn("visual", '<box size="0.4 0.02 0.02"/>'))
    plant = plant_in(scene_file(tmp_path, '<body><geom type="box" size="1 1 .001"/></body>'), robot)
    hold(plant, 1.0)
    plant.advance(1.0)
    assert (plant.q[0], plant.scene.contacts()) == (pytest.approx(1.0, abs=1e-3), [])


@pytest.mark.parametrize(
    ("robot", "goal"),
    [
        ("yam", [0, 0.3, 0.05, -1.6, 0, 0]),
        ("yam_bimanual", [-1.5, 1.3, 1.2, -0.5, 0, 0, 1.5, 1.3, 1.2, -0.5, 0, 0]),
    ],
)
def test_links_stop_each_other(tmp_path, robot, goal):
    plant = plant_in(scene_file(tmp_path), robot)
    scene, home = plant.scene, plant.robot.per_joint("home")
    plant.q[:] = goal
    assert scene.distance(scene.links, scene.links) < -0.01
    plant.q[:] = home
    pushes = []
    for share in np.linspace(0, 1, 500):
        hold(plant, home + share * (goal - home), stiffness=60)
        plant.advance(0.004)
        assert scene.distance(scene.links, scene.links) > -0.001
        pushes += [np.linalg.norm(contact.force) for contact in scene.contacts()]
    assert max(pushes) > 5


def test_collisions_come_before_visuals_and_those_before_shapes(tmp_path):
    visual = drawn("visual", '<sphere radius="0.1"/>')
    collision = drawn("collision", '<cylinder radius="0.05" length="0.2"/>')
    shapes = LinkShapes(capsules=(LinkCapsule(start=(0.5, 0, 0), end=(0, 0.1, 0.2), radius=0.02),))
    for geometry, far in (visual + collision, 0.35), (visual, 0.4), ("", 0.52):
        robot = with_shapes(stick(tmp_path, geometry), stick=shapes)
        assert reach(tmp_path, robot) == pytest.approx(far, abs=1e-6)


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae"])
def test_a_mesh_is_found_in_its_package_and_scaled(tmp_path, suffix):
    mesh = f'<mesh filename="package://mine/meshes/block.{suffix}" scale="-0.001 0.001 0.001"/>'
    robot = stick(tmp_path, drawn("collision", mesh))
    with pytest.raises(ModelError, match="ROS_PACKAGE_PATH"):
        reach(tmp_path, robot)
    path = tmp_path / "meshes" / f"block.{suffix}"
    path.parent.mkdir()
    path.write_text("no mesh")
    with pytest.raises(ModelError, match="Export it again"):
        reach(tmp_path, robot)
    trimesh.creation.box(bounds=[[-70, -10, -10], [10, 10, 10]]).export(path)
    assert reach(tmp_path, robot) == pytest.approx(0.37, abs=1e-5)
