"""The viewer shows a rolling base, and none of its buttons drives one."""

import numpy as np
import pytest

from controlsvc.link.description import describe_model
from controlsvc.testing import Lockstep
from controlsvc.view.driving import Button
from controlsvc.view.readout import readout
from controlsvc.view.recorded import Recorded
from controlsvc.view.scene import Scene
from tests.rolling.robots import FILES, drive
from tests.view.session import Leased, Session
from tests.view.test_parts import axes_of, server  # noqa: F401


@pytest.mark.parametrize("kind", ["casters", "differential"])
def test_the_body_the_tool_and_the_walls_are_drawn_where_they_truly_are(server, kind):  # noqa: F811
    robot = Lockstep(FILES[kind])
    robot.enable()
    drive(robot, (0.4, 0.0, 0.8), 2.0)
    server.scene.reset()
    scene = Scene(server.scene, robot.describe(), describe_model(robot.robot), ())
    scene.update(robot.state())
    own = dict.fromkeys(robot.state().groups, np.ones(3)), dict.fromkeys(robot.state().groups)
    told = readout(robot.describe(), robot.state(), *own)["facts"]["Base"]
    assert f"x {robot.plant.base_coordinates[0]:.2f}"[:-1] in told
    body, walls = robot.plant.base_pose, server.scene.get_handle_by_name("/group1/workspace/walls")
    for node, truth in (
        (scene._links["base_body"], body),
        (scene._links["arm_tool"], robot.plant.tool_pose("arm")),
        (walls, body @ robot.robot.arms[0].base.pose),
    ):
        assert node.position == pytest.approx(truth.position, abs=0.002)
        assert axes_of(node) == pytest.approx(truth.rotation, abs=0.005)


@pytest.mark.parametrize("kind", ["casters", "differential"])
def test_a_record_is_drawn_where_the_base_truly_was(server, tmp_path, kind):  # noqa: F811
    with Lockstep(FILES[kind], record=tmp_path / "run.mcap") as robot:
        robot.enable()
        drive(robot, (0.4, 0.0, 0.8), 1.5)
        description, truths = (
            robot.describe(),
            (robot.plant.base_pose, robot.plant.tool_pose("arm")),
        )
    record = Recorded(tmp_path / "run.mcap", description)
    server.scene.reset()
    scene = Scene(server.scene, description, describe_model(robot.robot), ())
    scene.update(record.state(len(record.times) - 1))
    for link, truth in zip(("base_body", "arm_tool"), truths, strict=True):
        assert scene._links[link].position == pytest.approx(truth.position, abs=0.004)
        assert axes_of(scene._links[link]) == pytest.approx(truth.rotation, abs=0.01)


def test_the_buttons_move_the_arm_and_leave_the_base():
    robot = Leased("yam_mobile")
    robot.reset([1.0, -1.0, 2.0, 0.0, 1.0, 1.0, -0.3, 0.0, 0.0])
    session = Session(robot)
    session.run(0.2)
    session.press(Button.TAKE)
    session.press(Button.HOME)
    session.run(1.5)
    session.jog("joint", 0, step=2, group="base")
    session.press(Button.FREEDRIVE, "base")
    assert robot.state().mode == "hold"
    assert robot.plant.q[8:] == pytest.approx(robot.describe().home[3:], abs=0.005)
    assert robot.plant.base_coordinates == pytest.approx(np.array([1.0, -1.0, 2.0]), abs=0.002)


def test_on_a_turned_base_a_step_is_along_its_axes_and_a_drag_ends_at_the_handle():
    robot = Leased("yam_mobile")
    robot.reset([1.0, -1.0, 2.0, 0.0, 1.0, 1.0, -0.3, 0.0, 0.0])
    session = Session(robot)
    session.press(Button.TAKE)
    session.run(0.2)
    start = robot.plant.tool_pose("arm").position
    session.jog("base", 0, step=2, group="arm")
    session.run(1.5)
    way = robot.plant.tool_pose("arm").position - start
    assert way == pytest.approx(0.05 * robot.plant.base_pose.rotation[:, 0], abs=0.002)
    session.drag(-0.05, group="arm")
    session.run(1.5)
    dragged = robot.plant.tool_pose("arm").position - start - way
    assert dragged == pytest.approx([0, -0.05, 0], abs=0.002)
