"""Headless Chromium, and the viewer's page as a user meets it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from controlsvc import Pose
from tests.service.live import until

expect.set_options(timeout=30_000)

_LINKED = f"{sys.prefix}/bin/chromium"  # by tools/set-up
_FLAGS = [
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Where a point in a node of the scene is drawn: in the base frame, and on the screen.
_LOCATE = """([name, point]) => {
    const {nodeRefFromName: nodes, camera, canvas} = window.__viserMutable;
    const world = nodes[name].localToWorld(camera.position.clone().set(...point));
    const {x, y} = world.clone().project(camera), box = canvas.getBoundingClientRect();
    const pixel = [box.x + box.width * (1 + x) / 2, box.y + box.height * (1 - y) / 2];
    return [nodes[""].worldToLocal(world).toArray(), pixel];
}"""
_TRAIL = """() => {
    let count = 0;
    __viserMutable.nodeRefFromName["/trail"].traverse((part) => {
        count += part.geometry?.attributes.instanceStart?.count ?? 0;
    });
    return count;
}"""


@contextmanager
def chromium():
    names = (os.environ.get("CHROMIUM", _LINKED), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.fail(
            "The viewer's tests need Chromium. Run tools/set-up, or set CHROMIUM to its path.",
            pytrace=False,
        )
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser,
    ):
        yield browser


@contextmanager
def started(*arguments, **options):
    command = [sys.executable, "-m", "controlsvc", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Page:
    def __init__(self, browser, url, size=(900, 500), detail=0.25, first="Take control"):
        """`detail` is the share of the screen's resolution that the scene is drawn at. The page
        has loaded once it shows the button `first`."""
        self.tab = browser.new_page(viewport={"width": size[0], "height": size[1]})
        self.errors, self.requests = [], []
        self.tab.on("pageerror", lambda error: self.errors.append(error))
        self.tab.on("request", lambda request: self.requests.append(request.url))
        self.tab.goto(f"{url}/?fixedDpr={detail}")
        expect(self.button(first)).to_be_visible()

    def button(self, name):
        return self.tab.get_by_role("button", name=re.compile(f"^{re.escape(name)}( Esc)?$"))

    def turn_to(self, *choices):
        """Choose a page of the panel, a group, a step or the axes."""
        for name in choices:
            self.button(name).click()

    def fact(self, label):
        return self.tab.locator(f'[data-fact="{label}"]')

    def figures(self, label):
        """The numbers in a fact."""
        return [float(each) for each in re.findall(r"-?\d+\.?\d*", self.fact(label).text_content())]

    def alert(self, words):
        return self.tab.get_by_role("alert").filter(has_text=words)

    def position(self, node):
        return np.array(self._locate(node, [0, 0, 0])[0])

    def take_control(self):
        self.press("Take control", lambda: self.button("Release control").is_visible())

    def press(self, name, worked):
        """Click again if a click was ignored, as it is when a busy machine draws too slowly."""
        for _ in range(3):
            self.button(name).click()
            with suppress(AssertionError):
                return until(worked, timeout=10)
            expect(self.alert(f"{name} was ignored")).to_be_visible()
        pytest.fail(f"{name} was ignored every time.")

    def shows(self, node):
        return self.tab.evaluate("name => __viserMutable.nodeRefFromName[name]?.visible", node)

    def trail_length(self):
        """[segments]"""
        return self.tab.evaluate(_TRAIL)

    def drag(self, distance):
        """Pull the handle's blue arrow by `distance` [m], and keep the mouse button down."""
        self.pull(*self.path_of_drag(distance))

    def path_of_drag(self, distance, group=None, grip=0.15):
        """`group` is an index. `grip` [m] is along the arrow, and suits a Panda by default."""
        target = "/target" if group is None else f"/group{group}/target"
        until(lambda: self.shows("/handle" if group is None else f"/handle{group}"), "the handle")
        return [self._locate(target, [0, 0, z])[1] for z in (grip, grip + distance)]

    def lead(self, arm, distance, **where):
        """Drag `arm`'s tool along its z, and return the goal. A busy machine may drop a drag."""
        goal = arm.state().pose @ Pose(position=[0, 0, distance])

        def way():
            return arm.state().pose.distance_to(goal)

        for _ in range(6):
            self.pull(*self.path_of_drag(way(), **where))
            self.tab.mouse.up()
            with suppress(AssertionError):
                until(lambda: way() < 0.005, timeout=15)
                return goal
            expect(self.alert("the page was out of date")).to_be_visible()
            if self.button("Take control").is_visible():
                self.take_control()
        pytest.fail("The drag was dropped every time.")

    def pull(self, start, end):
        self.tab.mouse.move(*start)
        self.tab.mouse.down()
        self.tab.mouse.move(*end, steps=3)

    def centre(self, name):
        """[pixels] of a button, once it can be pressed."""
        expect(self.button(name)).to_be_enabled()
        box = self.button(name).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    @contextmanager
    def folded(self):
        """With the panel folded away."""
        self.button("Hide panel").click()
        expect(self.button("Take control")).to_be_hidden()
        yield
        self.button("Show panel").click()

    @contextmanager
    def bare(self):
        """With only the arms and their targets, which are drawn in half the time."""
        layers = "Trail", "Workspace", "External force", "Ellipsoid", "Shapes", "Nearest pair"
        self.turn_to("Show")
        boxes = [self.tab.get_by_role("checkbox", name=layer) for layer in layers]
        for box in boxes:
            box.uncheck()
        try:
            yield
        finally:
            for box in boxes:
                box.check()

    def _locate(self, node, point):
        return self.tab.evaluate(_LOCATE, [node, point])
