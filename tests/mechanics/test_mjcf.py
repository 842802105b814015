"""An MJCF gives the model that MuJoCo makes of the same file."""

import re
import shlex
import sys
from pathlib import Path

import mujoco
import numpy as np
import pinocchio as pin
import pytest
import trimesh
from numpy.testing import assert_allclose

from controlsvc import Model
from controlsvc.errors import ModelError
from controlsvc.loading.meshes import MeshPaths
from controlsvc.mechanics import read_urdf
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.urdf import urdf_bytes
from tests.mechanics.mjcf import ARM, JOINTS, write_arm, write_scene

BALL = '<geom size="0.05"/>'


@pytest.fixture
def small(tmp_path):
    """Writes a body `one` with a hinge `first`, and `inside` it; and `after` the bodies."""

    def write(inside=BALL, after="", joint=""):
        body = f'<body name="one"><joint name="first" {joint}/>{inside}</body>'
        return write_arm(tmp_path, f"<mujoco><worldbody>{body}</worldbody>{after}</mujoco>")

    return write


def in_mujoco(path):
    model = mujoco.MjModel.from_xml_path(str(path))
    return model, mujoco.MjData(model)


@pytest.mark.parametrize("write", [write_arm, write_scene])
def test_dynamics_and_frames_are_mujocos(tmp_path, write):
    path = write(tmp_path)
    ours, (model, data) = Model.from_urdf(path), in_mujoco(path)
    assert (ours.joint_names, ours.tool) == (JOINTS, "attachment_site")
    first = model.joint("pan")
    places, dofs = first.qposadr + np.arange(6), first.dofadr + np.arange(6)
    data.joint("b").qpos = 0.003  # where the equality has it, with its leader at zero
    mass = np.zeros((model.nv, model.nv))
    for q, qd in np.random.default_rng(0).uniform(-2, 2, (5, 2, 6)):
        data.qpos[places], data.qvel[dofs] = q, qd
        mujoco.mj_forward(model, data)
        mujoco.mj_fullM(model, data, mass)
        assert_allclose(ours.mass_matrix(q), mass[np.ix_(dofs, dofs)], atol=1e-11)
        assert_allclose(ours.bias_forces(q, qd), data.qfrc_bias[dofs], atol=1e-11)
        frames = {None: data.site("attachment_site"), "hand_site": data.site("hand")}
        frames |= {name: data.body(name) for name in ("shoulder", "forearm", "hand", "pad_b")}
        for name, theirs in frames.items():
            assert_allclose(ours.pose(q, name).position, theirs.xpos, atol=1e-12)
            assert_allclose(ours.pose(q, name).rotation.ravel(), theirs.xmat, atol=1e-12)


def test_options_go_before_the_files_figures(tmp_path):
    model = Model.from_urdf(write_scene(tmp_path), "hand", armature=0, gravity=(0, 0, -1))
    assert (model.tool, model.gravity, model.armature.any()) == ("hand", (0, 0, -1), False)


def test_ranges_are_in_radians_and_an_unlimited_hinge_is_continuous(tmp_path):
    joints = read_urdf(write_arm(tmp_path)).joints
    assert joints["pan"].range == pytest.approx(np.radians([-120, 150]))
    assert (joints["reach"].kind, joints["reach"].range) == ("prismatic", (0, 0.2))
    assert joints["joint5"].kind == "continuous"


def test_another_reader_takes_the_urdf(tmp_path):
    model = pin.buildModelFromXML(urdf_bytes(write_arm(tmp_path)).decode())
    assert tuple(model.names[1:7]) == JOINTS


@pytest.mark.parametrize(
    ("actuators", "joint", "limit"),
    [
        ("", "", None),
        ('<motor gear="30"/>', "", None),
        ('<motor gear="-30" ctrlrange="-2 2"/>', "", 60),
        ('<motor gear="30" ctrlrange="-2 3" forcerange="-1.5 4"/>', "", 45),
        ('<motor gear="30" ctrlrange="-2 2"/>', 'actuatorfrcrange="-20 20"', 20),
        ('<general gainprm="7" dyntype="filter" dynprm="0.1" ctrlrange="-2 2"/>', "", 14),
        ('<general dyntype="integrator" ctrlrange="-2 2"/>', "", None),
        ('<position kp="50" ctrlrange="-3 3"/>', "", None),
        ('<velocity kv="5" ctrlrange="-3 3"/>', "", None),
        ('<position kp="50" ctrlrange="-3 3" gear="2" forcerange="-9 9"/>', "", 18),
        ('<position kp="50" ctrlrange="-3 3"/>', 'actuatorfrcrange="-8 8"', 8),
        ('<position forcerange="-9 9"/><velocity forcerange="-9 9"/>', "", 9),
        ('<motor gear="4" ctrlrange="0 1"/><motor gear="-5" ctrlrange="0 1"/>', "", 4),
        ('<motor ctrlrange="0 1"/>', "", None),
    ],
)
def test_torque_limit_is_what_the_actuators_give_both_ways(small, actuators, joint, limit):
    actuators = actuators.replace("/>", ' joint="first"/>')
    path = small(after=f"<actuator>{actuators}</actuator>", joint=joint)
    assert read_urdf(path).joints["first"].max_torque == limit


def test_a_scene_keeps_the_arm_and_its_foot_and_nothing_else(tmp_path):
    alone, in_scene = read_urdf(write_arm(tmp_path / "a")), read_urdf(write_scene(tmp_path / "b"))
    assert list(in_scene.links) == list(alone.links)
    (foot,) = in_scene.links["world"].collisions
    assert (foot.shape, foot.size) == ("cylinder", (0.08, 0.08))
    assert_allclose(foot.origin.position, (0.1, 0, 0.04))


def vertices(shape, source):
    points = trimesh.load_mesh(MeshPaths(str(source)).find(shape.mesh)).vertices
    return points * shape.size @ shape.origin.rotation.T + shape.origin.position


def mujocos_vertices(path, geom=0):
    model, data = in_mujoco(path)
    mujoco.mj_kinematics(model, data)
    mesh = model.mesh(model.geom_dataid[geom])
    points = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
    return points @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]


MESH_GEOM = '<geom type="mesh" mesh="block" pos="0.1 0.2 0.3" euler="10 20 30"/>'


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        'scale="0.1 -0.2 0.3"',
        'scale="2 2 2" refpos="1 2 3" refquat="1 2 3 4"',
        'scale="1 2 3" refpos="1 2 3" refquat="1 1 1 1"',
    ],
)
def test_a_meshs_file_lands_where_mujoco_has_its_vertices(small, attributes):
    path = small(MESH_GEOM, f'<asset><mesh file="meshes/block.stl" {attributes}/></asset>')
    link = read_urdf(path).links["one"]
    for (shape,) in link.visuals, link.collisions:
        gaps = np.linalg.norm(vertices(shape, path)[:, None] - mujocos_vertices(path), axis=2)
        assert gaps.min(axis=0).max() < 1e-5


@pytest.mark.parametrize(
    "mesh",
    [
        'vertex="0 0 0  1 0 0  0 2 0  0 0 3  1 1 1"',
        'file="meshes/block.stl" scale="1 2 3" refquat="1 2 3 4"',
    ],
)
def test_a_mesh_that_urdf_cannot_name_becomes_a_box_around_it(small, mesh):
    path = small(MESH_GEOM, f'<asset><mesh name="block" {mesh}/></asset>')
    (box,) = read_urdf(path).links["one"].collisions
    inside = (mujocos_vertices(path) - box.origin.position) @ box.origin.rotation
    assert box.shape == "box"
    assert_allclose(2 * abs(inside).max(axis=0), box.size, atol=1e-5)


def test_an_attached_model_keeps_its_own_meshes_and_home(tmp_path):
    write_arm(tmp_path / "part")
    path = write_arm(
        tmp_path,
        """<mujoco><asset><model name="part" file="part/arm.xml"/></asset>
        <worldbody><attach model="part" body="shoulder" prefix="left/"/></worldbody></mujoco>""",
    )
    description = read_urdf(path)
    assert description.links["left/forearm"].collisions[0].mesh == "part/meshes/block.stl"
    assert description.joints["left/elbow"].mjcf.home == 1.1


def depth(shape, points):
    """How far `points` are inside a sphere or a cylinder."""
    local = (points - shape.origin.position) @ shape.origin.rotation
    if shape.shape == "sphere":
        return shape.size[0] - np.linalg.norm(local, axis=1)
    radial = np.linalg.norm(local[:, :2], axis=1)
    return np.minimum(shape.size[0] - radial, shape.size[1] / 2 - abs(local[:, 2]))


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        ("capsule", "0.02 0.1"),
        ("ellipsoid", "0.1 0.02 0.03"),
        ("ellipsoid", "0.02 0.1 0.03"),
        ("ellipsoid", "0.03 0.02 0.1"),
        ("ellipsoid", "0.05 0.05 0.01"),
    ],
)
def test_capsules_and_ellipsoids_are_enclosed_and_touched(small, kind, size):
    path = small(f'<geom type="{kind}" size="{size}" pos="0.1 0.2 0.3" euler="10 20 30"/>')
    model, data = in_mujoco(path)
    mujoco.mj_kinematics(model, data)
    ball, size = trimesh.creation.icosphere().vertices, model.geom_size[0]
    surface = ball * size
    if kind == "capsule":
        surface = ball * size[0] + np.sign(ball) * (0, 0, size[1])
    surface = surface @ data.geom_xmat[0].reshape(3, 3).T + data.geom_xpos[0]
    depths = np.max([depth(s, surface) for s in read_urdf(path).links["one"].collisions], axis=0)
    assert depths.min() == pytest.approx(0, abs=1e-12)


def test_geoms_are_drawn_and_collide_as_in_mujoco(small):
    path = small(
        """<geom size="1" contype="0" conaffinity="0" group="2" material="red"/>
        <geom size="2" group="3"/>
        <geom name="paired" size="3" contype="0" conaffinity="0" rgba="0 0 0 0"/>
        <body name="two"><geom name="hidden" size="4" group="3"/></body>""",
        """<asset><material name="red" rgba="1 0 0 1"/></asset>
        <contact><pair geom1="paired" geom2="hidden"/></contact>""",
    )
    links = read_urdf(path).links
    assert [(shape.size, shape.rgba) for shape in links["one"].visuals] == [((1,), (1, 0, 0, 1))]
    assert [shape.size for shape in links["one"].collisions] == [(2,), (3,)]
    assert [shape.size for shape in links["two"].visuals] == [(4,)]


def second(joint):
    return f'{BALL}<body name="two" pos="1 0 0"><joint name="second" {joint}/>{BALL}</body>'


TENDON = '<tendon><fixed name="t" {}><joint joint="second" coef="1"/></fixed></tendon>'


@pytest.mark.parametrize(
    ("joint", "after", "words"),
    [
        ('type="ball"', "", "'second'.*ball joint.*three hinges"),
        ("", '<joint joint1="second" joint2="first" polycoef="0 1 1 0 0"/>', "a straight line"),
        ("", 2 * '<joint joint1="second" joint2="first"/>', "'second'.*Only one <equality>"),
        ("", '<joint joint1="second"/>', "'second'.*locks it"),
        ("", '<tendon tendon1="t"/>', "'second'.*holds its tendon"),
    ],
)
def test_what_is_not_modelled_is_refused_only_on_the_way_to_the_tool(small, joint, after, words):
    path = small(second(joint), after and f"{TENDON.format('')}<equality>{after}</equality>")
    with pytest.raises(ModelError, match=words):
        Chain(read_urdf(path), "two")
    assert [joint.name for joint in Chain(read_urdf(path), "one").joints] == ["first"]


def test_an_equality_that_is_off_closes_no_chain(small):
    path = small(second(""), '<equality><weld body1="two" active="false"/></equality>')
    assert len(Chain(read_urdf(path), "two").joints) == 2


def test_a_floating_base_is_refused(tmp_path):
    body = f'<body name="trunk"><freejoint name="root"/>{second("")}</body>'
    path = write_arm(tmp_path, f"<mujoco><worldbody>{body}</worldbody></mujoco>")
    with pytest.raises(ModelError, match=r"'root'.*free joint.*Remove it"):
        Chain(read_urdf(path))


@pytest.mark.parametrize(
    ("joint", "after", "words"),
    [
        ('stiffness="2"', "", "a spring"),
        ("", TENDON.format('damping="1"'), "a tendon"),
        ("", '<actuator><motor joint="first"/></actuator>', "no actuator"),
    ],
)
def test_what_is_left_out_is_told(small, joint, after, words):
    description = read_urdf(small(second(joint), after))
    (warning,) = Chain(description, "two").warnings
    assert f"['second'] {words}" in warning
    assert not Chain(description, "one").warnings


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: ('<?xml version="1.0" encoding="UTF-8"?>\n' + text).encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "header": lambda text: f'\n\n<?xml version="1.0"?>\n<!-- a <robot> -- b -->\n{text}'.encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_are_read_as_people_save_them(tmp_path, save):
    text = ARM.replace("forearm", "épaule")
    plain = urdf_bytes(write_arm(tmp_path / "é b", text))
    (tmp_path / "é b" / "ARM.MJCF").write_bytes(save(text))
    assert urdf_bytes(tmp_path / "é b" / "ARM.MJCF") == plain
    assert "épaule" in read_urdf(plain).links


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("</worldbody>", "", "Make it valid XML"),
        ("<joint axis", "<jiont axis", "'jiont', line 20. Correct that"),
        ("block.stl", "blok.stl", "meshes/blok.stl.*correct its path"),
        ("<asset>", '<include file="gone.xml"/><asset>', "gone.xml.*correct its path"),
        ("<asset>", '<include file="old.xml"/><asset>', "save that file as UTF-8"),
        ('mass="0.4"', 'mass="-1"', "'hand'.*Correct that"),
        ('pos="-0.2 0 0"', 'pos="nan 0 0"', "nan"),
    ],
)
def test_a_broken_file_is_refused_with_its_name_and_leaves_no_trace(
    tmp_path, monkeypatch, capfd, old, new, words
):
    path = write_arm(tmp_path, ARM.replace(old, new))
    other = f'<mujoco><worldbody><body name="é"><joint/>{BALL}</body></worldbody></mujoco>'
    (tmp_path / "old.xml").write_text(other, encoding="cp1252")
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.iterdir())
    with pytest.raises(ModelError, match=f"arm.xml.*{words}"):
        read_urdf(path)
    assert set(tmp_path.iterdir()) == before
    assert capfd.readouterr() == ("", "")


def test_bytes_are_never_given_to_mujoco():
    """They come from records and daemons too, and MJCF can name any file."""
    with pytest.raises(ModelError, match="give its path"):
        read_urdf(ARM.encode())


def test_without_mujoco_the_error_has_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(ModelError) as refusal:
        read_urdf(write_arm(tmp_path))
    command = shlex.split(refusal.value.message.partition("Install it: ")[2])
    assert refusal.value.code == "missing_extra"
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert (Path(re.fullmatch(r"(.*)\[mujoco]", command[-1])[1]) / "pyproject.toml").is_file()
