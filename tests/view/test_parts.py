"""The viewer without a browser."""

import dataclasses
import socket
from urllib.parse import urlsplit

import msgspec
import numpy as np
import pinocchio as pin
import pytest
import trimesh
import viser
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

import controlsvc.view
from benchmarks.reference import PANDA, WORLD_AXES
from controlsvc import Pose
from controlsvc.config.files import update_robot_file
from controlsvc.link.description import describe_model
from controlsvc.protocol.description import RobotModel
from controlsvc.protocol.state import Fault, GripperState
from controlsvc.testing import Lockstep
from controlsvc.view.marks import TRAIL_POINTS
from controlsvc.view.meshes import MeshFinder
from controlsvc.view.readout import alarms, cautions
from controlsvc.view.scene import Scene
from controlsvc.view.server import Server
from tests.cli import shell
from tests.closed_chains.five_bar import SAMPLE
from tests.drivers.arms import torso_robot
from tests.service.live import ROOT


@pytest.fixture(scope="module")
def server():
    server = Server("127.0.0.1", 0, insecure=False)
    yield server
    server.stop()


@pytest.fixture(scope="module")
def panda():
    with Lockstep("panda") as arm:
        return arm.describe(), arm.state()


def scene_of(server, robot, urdf=ROOT / "robots/panda/robot.urdf", source=None):
    server.scene.reset()
    model = RobotModel(urdf=urdf.read_bytes(), source=str(source or urdf), armature=(0.0,) * 7)
    return Scene(server.scene, robot, model, ())


def nodes(server, kind):
    return [node for node in server.scene._handle_from_node_name.values() if type(node) is kind]


def axes_of(node):
    return Pose(quat_xyzw=np.roll(node.wxyz, -1)).rotation


def test_the_ellipsoid_is_pinocchios_operational_inertia_at_the_controlled_point(server, panda):
    robot, state = panda
    model = pin.buildModelFromUrdf(str(ROOT / "robots/panda/robot.urdf"))
    tool, offset = model.frames[model.getFrameId("tool")], np.array([0.05, 0.0, 0.1])
    placement = tool.placement * pin.SE3(np.eye(3), offset)
    tip = model.addFrame(pin.Frame("tip", tool.parentJoint, placement, pin.FrameType.OP_FRAME))
    data = model.createData()
    jacobian = pin.computeFrameJacobian(model, data, state.q, tip, WORLD_AXES)[:3]
    expected = np.linalg.inv(jacobian @ np.linalg.solve(pin.crba(model, data, state.q), jacobian.T))

    scene = scene_of(server, robot)
    scene.update(dataclasses.replace(state, pose=state.pose @ Pose(position=offset)))
    ellipsoid = server.scene.get_handle_by_name("/inertia/ellipsoid")
    drawn = axes_of(ellipsoid) @ np.diag(np.square(ellipsoid.scale)) @ axes_of(ellipsoid).T
    assert scene.marks[""].masses == pytest.approx(np.linalg.eigvalsh(expected))
    assert scene.marks[""].masses[-1] * drawn == pytest.approx(expected, abs=0.02)


def test_the_force_the_trail_and_the_workspace_are_drawn(server, panda):
    robot, state = panda
    box = {"lower": (0.1, -0.2, 0.0), "upper": (0.6, 0.2, 0.7)}
    robot = msgspec.structs.replace(
        robot, limits=robot.limits | {"workspace": box, "radius_m": 0.8}
    )
    scene, find = scene_of(server, robot), server.scene.get_handle_by_name
    edges = find("/workspace/walls").points
    assert np.linalg.norm(edges[:12, 0] - edges[:12, 1], axis=1).sum() == pytest.approx(4 * 1.6)
    assert np.hypot(edges[12:, :, 0], edges[12:, :, 1]) == pytest.approx(0.8)

    scene.update(state)
    assert not find("/force/arrow").visible
    scene.update(dataclasses.replace(state, external_wrench=np.array([-6.0, 0, -8, 0, 0, 0])))
    assert find("/force/arrow").visible
    assert axes_of(find("/force/arrow"))[:, 2] == pytest.approx([-0.6, 0, -0.8])

    for step in range(TRAIL_POINTS + 10):
        scene.update(dataclasses.replace(state, pose=Pose(position=[0.01 * step, 0, 0])))
    scene.update(dataclasses.replace(state, q=np.full(7, np.nan)))
    assert len(find("/trail/line").points) == TRAIL_POINTS - 1
    assert find("/trail/line").points[-1, 1] == pytest.approx([0.01 * step, 0, 0])
    scene.update(dataclasses.replace(state, time=state.time + 10))
    assert not len(find("/trail/line").points)


def test_a_closed_chain_is_drawn_closed_and_survives_readings_that_are_not(server):
    with Lockstep(SAMPLE) as arm:
        state, model = arm.state(), describe_model(arm.robot)
        server.scene.reset()
        scene = Scene(server.scene, arm.describe(), model, ())
    ends = [scene._links[name] for name in ("left_end", "right_end")]
    at_home = ends[0].position.copy()
    scene.update(dataclasses.replace(state, q=np.array([0.1, 0.8])))
    assert np.linalg.norm(ends[0].position - ends[1].position) < 1e-6
    assert np.linalg.norm(ends[0].position - at_home) > 0.05
    scene.update(dataclasses.replace(state, q=np.array([1.3, 1.3])))
    assert np.linalg.norm(ends[0].position - ends[1].position) > 0.01


def test_each_group_of_a_tree_has_its_own_inertia_walls_and_alarms(server, tmp_path):
    source = torso_robot(tmp_path).source
    base = {"position": [0.0, 1.0, 0.2], "quat_xyzw": [0.0, 0.0, 1.0, 0.0]}
    limits = {"radius_m": 0.8, "table": {"point": [0.0, 0.0, -0.1]}}
    update_robot_file(
        source, {("groups", "apart", "base"): base, ("groups", "apart", "limits"): limits}
    )
    with Lockstep(source) as arm:
        robot, state, urdf = arm.describe(), arm.state(), arm.robot.urdf
    server.scene.reset()
    scene = Scene(
        server.scene, robot, RobotModel(urdf=urdf, source=source, armature=(0.0,) * 11), ()
    )
    scene.update(state)
    find = server.scene.get_handle_by_name

    model = pin.buildModelFromXML(urdf.decode())
    data, q = model.createData(), state.q[[robot.joint_names.index(n) for n in model.names[1:]]]
    for i, group in enumerate(arm.robot.groups):
        offset = pin.SE3(np.eye(3), np.array(group.tool_offset.position))
        pin.computeJointJacobians(model, data, q)
        joint = model.getJointId(group.tool)
        jacobian = pin.getFrameJacobian(model, data, joint, offset, WORLD_AXES)[:3]
        tip = (data.oMi[joint] * offset).translation
        mobility = jacobian @ np.linalg.solve(pin.crba(model, data, q), jacobian.T)
        assert 1 / scene.marks[group.name].masses[::-1] == pytest.approx(
            np.linalg.eigvalsh(mobility)
        )
        assert find(f"/group{i}/inertia/ellipsoid").position == pytest.approx(tip)

    walls = find("/group2/workspace/walls")
    assert walls.position == pytest.approx(base["position"])
    assert axes_of(walls)[:, 0] == pytest.approx([-1, 0, 0])
    (grid,) = nodes(server, viser.GridHandle)
    assert grid.position == pytest.approx([0, 1, 0.1])
    jammed = dataclasses.replace(
        state.group("right"), gripper=GripperState(width=0, force=0, error="jam")
    )
    state = dataclasses.replace(state, groups=state.groups | {"right": jammed})
    assert alarms(state) == ["Drive errors: jam in the gripper of right"]


def test_a_makers_meshes_are_used_where_found_and_rods_stand_in_elsewhere(server, panda, tmp_path):
    names = tuple(f"panda_joint{number}" for number in range(1, 8))
    robot = msgspec.structs.replace(panda[0], joint_names=names, tool="panda_hand")
    assert not scene_of(server, robot, PANDA).meshes.missing
    assert len(nodes(server, viser.GlbHandle)) >= 11
    assert all("nearest" in rod.name for rod in nodes(server, viser.CylinderHandle))

    scene = scene_of(server, robot, PANDA, source=tmp_path / "elsewhere.urdf")
    assert len(scene.meshes.missing) == 10
    assert len(nodes(server, viser.CylinderHandle)) >= 5


def test_meshes_are_found_as_packages_really_lie(tmp_path, monkeypatch):
    for folder in ("arm-main/meshes", "install/share/hand/meshes", "given"):
        (tmp_path / folder).mkdir(parents=True)
        trimesh.creation.box().export(tmp_path / folder / f"{folder[0]}.STL")
    (tmp_path / "given/broken.dae").write_text("<COLLADA")
    (tmp_path / "robot.toml").write_text('urdf = "arm-main/urdf/arm.urdf"', "utf-8-sig")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    finder = MeshFinder(str(tmp_path / "robot.toml"), [tmp_path / "given"])
    found = ["../meshes/a.STL", "package://arm/meshes/a.STL", "package://hand/meshes/i.STL"]
    (tmp_path / "arm-main/urdf").mkdir()
    for name in (*found, "g.STL", f"file://{tmp_path}/given/g.STL"):
        assert finder.load(name)[0].volume == pytest.approx(1.0), name
    bad = ["broken.dae", "none.stl", "../../robot.toml", "x" * 5000 + ".stl"]
    assert not any(finder.load(name) for name in bad)
    assert finder.missing == bad


def test_every_warning_is_passed_on_even_one_from_a_later_daemon(panda):
    state = panda[1]
    assert alarms(state) == cautions(state) == []
    words = {"code": "new_code", "message": "It broke.", "remedy": "Mend it."}
    state = dataclasses.replace(
        state,
        mode="lowering",
        fault=Fault(joint=None, value=0, limit=0, time=0, **words),
        limits=("table", "new_limit:joint2"),
        drive_errors={"joint3": "undervoltage"},
        gripper=GripperState(width=0, force=0, error="jammed"),
    )
    said = " ".join(alarms(state) + cautions(state))
    for word in (*words.values(), *state.limits, "joint3", "undervoltage", "jammed", "lowered"):
        assert word in said


@pytest.mark.parametrize(
    ("host", "origin", "admitted"),
    [
        ("127.0.0.1:{port}", "http://127.0.0.1:{port}", True),
        ("localhost:9000", "http://localhost:9000", True),  # through a tunnel
        ("127.0.0.1:{port}", "http://site.test", False),
        ("127.0.0.1:{port}", "http://127.0.0.1:9000", False),
        ("site.test:{port}", "http://site.test:{port}", False),
        ("127.0.0.1:{port}", "null", False),
    ],
)
def test_only_the_viewers_own_page_hears_anything(server, host, origin, admitted):
    """The names are only headers: the socket always goes to this test's server."""
    port = urlsplit(server.url).port
    options = {"origin": origin.format(port=port), "subprotocols": [f"viser-v{viser.__version__}"]}
    with socket.create_connection(("127.0.0.1", port)) as line:
        try:
            uri = f"ws://{host.format(port=port)}"
            with connect(uri, sock=line, max_size=None, close_timeout=0, **options) as connection:
                heard = bool(connection.recv(timeout=30))
        except (WebSocketException, ConnectionError):
            heard = False
    assert heard == admitted


def test_a_bad_start_says_why(monkeypatch, tmp_path):
    def unavailable(*_, **__):
        raise OSError("Cannot assign requested address")

    monkeypatch.setattr(socket, "create_server", unavailable)
    view = ["view", f"--endpoint=ipc://{tmp_path}/none", "--port=0"]
    assert "--insecure" in shell.controlsvc(*view, "--host=0.0.0.0", status=2).words
    assert "Cannot listen" in shell.controlsvc(*view, status=2).words
    monkeypatch.setattr(controlsvc.view, "find_spec", lambda _: None)
    for arguments in (view, ["demo", "--view"]):
        assert "[view]" in shell.controlsvc(*arguments, status=1).words
