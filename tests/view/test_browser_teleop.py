"""`controlsvc teleop` in simulation, through a real browser."""

import shutil
import subprocess

from playwright.sync_api import expect

from controlsvc import Client
from controlsvc.config.files import update_robot_file
from tests.service.live import ROOT, until
from tests.view.browser import Page, chromium, started


def test_the_follower_goes_where_the_leader_is_dragged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
        monkeypatch.delenv(name, raising=False)
    path = shutil.copy(ROOT / "robots/yam_teleop/robot.toml", tmp_path)
    update_robot_file(path, {("limits", "max_stall_s"): 0.5})  # drawing stalls the machine
    endpoint = f"ipc://{tmp_path}/daemon"
    arguments = "teleop", path, "--endpoint", endpoint, "--no-park"
    with (
        chromium() as browser,
        started(*arguments, stdin=subprocess.DEVNULL) as teleop,
        Client(endpoint) as robot,
    ):
        page = Page(browser, teleop.stdout.readline().split()[-1].decode(), first="Clutch")
        expect(page.fact("follower Follows")).to_have_text("leader: coupled")
        start = robot.group("follower").state().pose
        with page.bare():
            page.lead(robot.group("leader"), 0.05, group=0, grip=0.1)
        until(lambda: robot.group("follower").state().pose.distance_to(start) > 0.04)
        assert not page.shows("/handle1")
        expect(page.button("Take control")).to_be_hidden()
        page.button("Clutch").click()
        expect(page.fact("follower Follows")).to_have_text("leader: clutched")
        page.button("STOP").click()
        until(lambda: not page.shows("/handle0"), "the handle to go")
        assert not page.errors
        teleop.terminate()
        assert b"Stopped." in teleop.stdout.read()
        assert teleop.wait(60) == 0
