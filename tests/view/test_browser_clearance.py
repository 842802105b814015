"""Shapes, obstacles and the nearest pair, through a real browser."""

import math
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from controlsvc import Client
from controlsvc.config.files import update_robot_file
from controlsvc.shapes import Box, Capsule, Plane, Sphere
from tests.service.live import ROOT, running, take_home, until
from tests.view.browser import Page, chromium, started

_INSTANCES = """(ending) => {
    const {nodeRefFromName: nodes, camera} = __viserMutable, found = [];
    for (const name of Object.keys(nodes).filter((name) => name.endsWith(ending)))
        nodes[name]?.traverse((part) => {
            for (let i = 0; i < (part.instancesCount ?? 0); i++) {
                const place = camera.position.clone().setFromMatrixPosition(part.getMatrixAt(i));
                found.push(nodes[""].worldToLocal(part.localToWorld(place)).toArray());
            }
        });
    return found;
}"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robot")
    path = shutil.copy(ROOT / "robots/yam_bimanual/robot.toml", folder)
    update_robot_file(path, {("limits", "max_stall_s"): 0.5})
    with (
        chromium() as browser,
        running(folder, path) as daemon,
        started("view", "--endpoint", daemon.endpoint, "--port=0", "--no-browser") as viewer,
        Client(daemon.endpoint) as robot,
    ):
        url = viewer.stdout.readline().split()[-1].decode()
        page = Page(browser, url)
        take_home(robot)
        yield robot, page
        assert not page.errors
        assert all(each.startswith((url, "blob:", "data:")) for each in page.requests)


def wait_for(page, ending, places):
    """Until the instances in the nodes whose names have `ending` are drawn at `places`."""

    def are_drawn():
        found = page.tab.evaluate(_INSTANCES, ending)
        return len(found) == len(places) and np.allclose(found, places, atol=2e-3)

    until(are_drawn, ending)


def test_obstacles_are_drawn_where_the_loop_has_them(served):
    robot, page = served
    for step in range(100):
        robot.set_obstacles([Sphere((2, 0.1 * i, 0.01 * step), 0.02) for i in range(64)])
    wait_for(page, "/obstacles/domes", [(2, 0.1 * (i // 2), 0.99) for i in range(128)])
    robot.set_obstacles(
        [
            Capsule((1, 0, 0), (1, 0.2, 0.3), 0.05),
            Box((1, 0.4, 0.2), (0.1, 0.2, 0.3), velocity=(0.2, 0, 0)),
            Plane((-0.7, 9, 9), (1, 0, 0)),
        ]
    )
    wait_for(page, "/obstacles/domes", [(1, 0.2, 0.3), (1, 0, 0)])
    wait_for(page, "/obstacles/cubes", [(1.1, 0.4, 0.2), (-0.7, 0, 0)])
    robot.set_obstacles([])
    wait_for(page, "/obstacles/cubes", [])


def test_a_held_shape_is_drawn_at_its_own_tool(served):
    robot, page = served
    arm = robot.group("right")
    arm.set_held_object([Box((0, 0, 0), (0.02, 0.02, 0.1))])
    wait_for(page, "/held1/cubes", [arm.state().pose.position])
    arm.set_held_object([])
    wait_for(page, "/held1/cubes", [])


def test_the_nearest_pair_is_drawn_and_named(served):
    robot, page = served
    robot.set_obstacles([Sphere(robot.state().pose.position + np.array([0, 0, -0.04]), 0.03)])
    expect(page.fact("Clearance")).to_contain_text("obstacle0")

    def is_drawn():
        ends = (page.position(f"/nearest/pair/end{i}") for i in range(2))
        return max(map(math.dist, ends, robot.state().clearance_points)) < 1e-3

    until(is_drawn, "the pair")
    assert page.shows("/nearest/pair")
    robot.set_obstacles([])


def test_a_checkbox_hides_the_shapes(served):
    _, page = served
    names = page.tab.evaluate("Object.keys(__viserMutable.nodeRefFromName)")
    nodes = [name for name in names if name.endswith("/shapes0")]
    assert len(nodes) > 10
    assert all(map(page.shows, nodes))
    page.turn_to("Show")
    page.tab.get_by_label("Shapes").uncheck()
    until(lambda: not any(map(page.shows, nodes)), "the shapes to go")
