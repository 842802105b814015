"""`controlsvc view` on two arms, through a real browser."""

import math
import shutil
from itertools import takewhile

import numpy as np
import pytest
from playwright.sync_api import expect

from controlsvc import Client, Pose
from controlsvc.config.files import update_robot_file
from tests.service.live import ROOT, running, take_home, until
from tests.view.browser import Page, chromium, started


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A daemon that puts up with the stalls of drawing without a graphics card, and its page."""
    folder = tmp_path_factory.mktemp("robot")
    path = shutil.copy(ROOT / "robots/yam_bimanual/robot.toml", folder)
    update_robot_file(path, {("limits", "max_stall_s"): 0.5})
    with (
        chromium() as browser,
        running(folder, path) as daemon,
        started("view", "--endpoint", daemon.endpoint, "--port=0", "--no-browser") as viewer,
    ):
        yield daemon, Page(browser, viewer.stdout.readline().split()[-1].decode())


@pytest.fixture
def robot(served):
    with Client(served[0].endpoint) as robot:
        take_home(robot)
        yield robot


@pytest.fixture
def page(served, robot):
    page = served[1]
    expect(page.button("Take control")).to_be_enabled()
    expect(page.fact("Mode")).to_have_text("hold")
    catch_up(page, robot)
    yield page
    page.tab.mouse.up()
    assert not page.errors


def catch_up(page, robot):
    def has_caught_up():
        return all(
            math.dist(page.position(f"/group{i}/inertia/ellipsoid"), own.pose.position) < 1e-4
            for i, own in enumerate(robot.state().groups.values())
        )

    until(has_caught_up, "the scene to follow")


def test_each_group_has_its_own_target_and_readout(page, robot):
    right, left = robot.group("right"), robot.group("left").state().reference_pose
    goal = Pose(position=[0.3, -0.25, 0.3], quat_xyzw=right.state().pose.quat_xyzw)
    right.move_to(goal)
    catch_up(page, robot)
    assert page.position("/group0/target") == pytest.approx(left.position, abs=1e-3)
    assert page.position("/group1/target") == pytest.approx(goal.position, abs=1e-3)
    for name, pose in ("left", left), ("right", goal):

        def is_read(name=name, pose=pose):
            return math.dist(page.figures(f"{name} Position"), 1e3 * pose.position) < 3

        until(is_read, f"the readout of {name}")
    page.turn_to("Show")
    page.tab.get_by_label("Target").uncheck()
    until(lambda: not (page.shows("/group0/target") or page.shows("/group1/target")))
    page.tab.get_by_label("Target").check()


@pytest.mark.parametrize(("index", "name", "other"), [(0, "left", "right"), (1, "right", "left")])
def test_each_handle_moves_its_own_arm_slowly(page, robot, index, name, other):
    robot.release()
    page.take_control()
    arm, still = robot.group(name), robot.group(other).state().pose
    with page.bare(), robot.subscribe() as states:
        page.lead(arm, 0.05, group=index, grip=0.1)
        until(lambda: robot.state().mode == "hold", "the stream to end")
        last = robot.state().tick
        seen = list(takewhile(lambda state: state.tick < last, states))
    assert 0.02 < max(np.linalg.norm(state.group(name).twist[:3]) for state in seen) < 0.25
    assert max(state.group(other).pose.distance_to(still) for state in seen) < 0.002
    page.button("Release control").click()
    until(lambda: robot.daemon().lease_holder is None, "the release")
