"""`controlsvc view` and a real daemon, through a real browser."""

import json
import math
import os
import shutil
import signal
import time
from contextlib import ExitStack
from itertools import takewhile
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from controlsvc import Client, Pose
from tests.service.live import ROOT, cause_fault, fails_with, running, take_home, until
from tests.view.browser import Page, chromium, started
from tests.view.relay import Relay

NAME = "<img src=x>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """A Panda that puts up with the stalls of a machine that draws without a graphics card."""
    path = shutil.copytree(ROOT / "robots/panda", tmp_path_factory.mktemp("robot") / "panda")
    text = (path / "robot.toml").read_text().replace('name = "panda"', f'name = "{NAME}"')
    (path / "robot.toml").write_text(text.replace("[limits]", "[limits]\nmax_stall_s = 0.5"))
    return path / "robot.toml"


class Daemon(ExitStack):
    """One that can be started again at the same endpoint."""

    def start(self, robot, *options):
        self.close()
        self.endpoint = getattr(self, "endpoint", "tcp://127.0.0.1:0")
        launched = running(robot.parent, robot, "--endpoint", self.endpoint, *options)
        vars(self).update(vars(self.enter_context(launched)))


@pytest.fixture(scope="module")
def daemon(browser, robot):
    with Daemon() as daemon:
        daemon.start(robot, "--rate=500")
        yield daemon


@pytest.fixture(scope="module")
def viewer(daemon):
    with started("view", "--endpoint", daemon.endpoint, "--port=0", "--no-browser") as process:
        process.url = process.stdout.readline().split()[-1].decode()
        yield process
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


@pytest.fixture(scope="module")
def relay(viewer):
    with Relay(urlsplit(viewer.url).port) as relay:
        yield relay


@pytest.fixture(scope="module")
def pages():
    """A page takes seconds to load, so tests share one for as long as it is open."""
    return []


@pytest.fixture
def arm(daemon):
    """In control of an arm that holds at home."""
    with Client(daemon.endpoint) as arm:
        take_home(arm)
        yield arm


@pytest.fixture
def page(browser, relay, pages, arm):
    """A page that only watches, and has caught up with the arm."""
    if not pages or pages[-1].tab.is_closed():
        pages.append(Page(browser, relay.url))
    page = pages[-1]
    expect(page.button("Take control")).to_be_enabled()
    expect(page.fact("Mode")).to_have_text("hold")
    expect(page.tab.locator("#veil")).to_be_hidden()
    catch_up(page, arm)
    yield page
    if not page.tab.is_closed():
        print(page.tab.locator("#warnings, #control").all_inner_texts())  # shown for a failure
        page.tab.mouse.up()
    assert not page.errors


def catch_up(page, arm):
    until(
        lambda: math.dist(page.position("/inertia/ellipsoid"), arm.state().pose.position) < 1e-4,
        "the scene to follow",
    )


def test_it_loads_from_its_own_server_alone_and_follows_the_arm(page, arm, relay):
    expect(page.tab.get_by_text(NAME)).to_be_visible()
    expect(page.tab).to_have_title(f"{NAME} · controlsvc")
    assert all(url.removeprefix("blob:").startswith(relay.url) for url in page.requests)
    assert not page.shows("/handle")
    goal = Pose(position=[0.35, -0.05, 0.45], quat_xyzw=arm.state().pose.quat_xyzw)
    arm.move_to(goal)
    expect(page.fact("Position")).to_have_text("x 350.0 mm, y -50.0 mm, z 450.0 mm")
    catch_up(page, arm)
    assert page.position("/target") == pytest.approx(goal.position, abs=1e-3)
    assert page.position("/arm/8") == pytest.approx(goal.position, abs=1e-3)


def test_the_handle_moves_the_arm_only_once_control_is_taken(page, arm):
    page.press("Take control", page.alert("under the control of").is_visible)
    page.press("Take over", page.button("Release control").is_visible)
    with fails_with("lease_taken"):
        until(lambda: not arm.state(), "the takeover")
    with arm.subscribe() as states:
        goal = page.lead(arm, 0.06)
        until(lambda: arm.state().mode == "hold", "the stream to end")
        last = arm.state().tick
        speeds = [np.linalg.norm(s.twist[:3]) for s in takewhile(lambda s: s.tick < last, states)]
    assert 0.02 < max(speeds) < 0.25
    assert arm.state().pose.distance_to(goal) < 0.005
    assert arm.state().pose.angle_to(goal) < 0.005
    page.button("Release control").click()
    until(lambda: arm.daemon().lease_holder is None, "the release")


def test_the_button_and_the_key_stop_another_clients_move(page, arm):
    def press_escape_in_a_checkbox():
        page.turn_to("Show")
        page.tab.get_by_role("checkbox").first.press("Shift+Escape")

    for stop in (page.button("STOP").click, press_escape_in_a_checkbox):
        arm.enable()
        arm.move_to(Pose(position=[0, 0.1, 0]), speed=0.002, wait=False, relative_to="base")
        expect(page.fact("Mode")).to_have_text("cartesian")
        stop()
        expect(page.fact("Mode")).to_have_text("hold, stopped")
        assert arm.state().move.status == "stopped"
        expect(page.alert("NOT CONFIRMED")).to_have_count(0)


def test_a_drag_that_a_stop_cut_off_does_not_go_on_after_enable(page, arm):
    arm.release()
    page.take_control()
    page.drag(0.2)
    until(lambda: arm.state().mode == "cartesian", "the drag")
    page.tab.keyboard.press("Escape")
    until(lambda: arm.state().stopped, "the stop")
    expect(page.button("Enable")).to_be_enabled()
    page.button("Enable").press("Enter")  # with the mouse still down
    until(lambda: not arm.state().stopped, "the enabling")
    page.tab.mouse.move(300, 480, steps=2)
    until(lambda: page.shows("/handle"), "the handle")
    arm.sleep(0.3)
    assert arm.state().mode == "hold"


def test_a_fault_is_shown_with_its_remedy_and_can_be_cleared(page, daemon, arm):
    cause_fault(daemon, arm)
    arm.release()
    expect(page.alert("missed_ticks")).to_contain_text(
        "rate_hz, then press Clear fault and Enable."
    )
    page.take_control()
    page.press("Clear fault", lambda: not arm.state().fault)
    page.press("Enable", lambda: not arm.state().stopped)
    expect(page.fact("Mode")).to_have_text("hold")


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_stalled_link_is_shown_loses_control_and_moves_nothing_later(page, arm, relay, direction):
    arm.release()
    page.take_control()
    start, path = arm.state().pose, page.path_of_drag(0.1)
    with relay.paused(direction):
        if direction == "down":  # the drag gets through, but is made on an old picture
            expect(page.alert("has stalled")).to_be_visible()
        page.pull(*path)
        page.tab.mouse.up()
        expect(page.alert("has stalled")).to_be_visible()
        until(lambda: arm.daemon().lease_holder is None, "the release", timeout=10)
    expect(page.alert("has stalled")).to_have_count(0)
    expect(page.alert("out of date")).to_be_visible()
    assert arm.state().pose.distance_to(start) < 1e-3


def test_a_late_click_takes_nothing_but_a_late_stop_stops(page, arm, relay):
    arm.release()
    with relay.paused("up", "down"):
        page.button("Take control").click()
        page.button("STOP").click()
        expect(page.alert("NOT CONFIRMED")).to_be_visible()
        expect(page.alert("has stalled")).to_be_visible()
    expect(page.alert("Take control was ignored")).to_be_visible()
    expect(page.alert("NOT CONFIRMED")).to_have_count(0)
    assert arm.state().stopped
    assert arm.daemon().lease_holder is None


def test_a_stop_that_was_lost_with_the_connection_is_sent_again(page, arm, relay):
    with relay.paused("up"):
        page.button("STOP").click()
        expect(page.alert("NOT CONFIRMED")).to_be_visible()
        relay.hang_up()
    expect(page.alert("NOT CONFIRMED")).to_have_count(0)
    assert arm.state().stopped


def test_a_click_that_a_hung_browser_hands_over_late_is_ignored(page, arm):
    arm.release()
    x, y = page.centre("Take control")
    click = {"x": x, "y": y, "button": "left", "clickCount": 1, "timestamp": time.time() - 5}
    devtools = page.tab.context.new_cdp_session(page.tab)
    for kind in ("mousePressed", "mouseReleased"):
        devtools.send("Input.dispatchMouseEvent", {"type": kind, **click})
    expect(page.alert("Take control was ignored")).to_be_visible()
    assert arm.daemon().lease_holder is None


def test_a_second_click_on_take_control_does_not_power_the_drives(page, arm):
    arm.disable(force=True)
    arm.release()
    place = page.centre("Take control")
    page.tab.mouse.click(*place)
    expect(page.button("Enable")).to_be_enabled()
    page.tab.mouse.click(*place)
    arm.sleep(0.5)
    assert not any(arm.state().powered)


def test_warnings_show_with_the_panel_folded_away(page, daemon, arm):
    with page.folded():
        cause_fault(daemon, arm)
        expect(page.alert("missed_ticks")).to_be_in_viewport(ratio=1)
        expect(page.alert("missed_ticks")).to_be_visible()


def test_after_a_restart_the_picture_follows_and_episodes_can_be_made(page, daemon, robot, arm):
    arm.release()
    page.take_control()
    daemon.start(robot, "--rate=400", "--episodes", robot.parent / "demos")
    expect(page.button("Take control")).to_be_visible()
    with Client(daemon.endpoint) as restarted:
        take_home(restarted)
        restarted.move_to(Pose(position=[0, 0.03, 0]), relative_to="base")
        catch_up(page, restarted)
        page.turn_to("Episode")
        page.press("Start episode", lambda: restarted.episode().running)
        page.press("Discard", lambda: not restarted.episode().running)
        page.turn_to("Joints")
    expect(page.alert("frozen")).to_have_count(0)
    assert not page.shows("/handle")


def test_a_stop_that_nobody_answers_is_not_passed_over_in_silence(page, daemon, viewer):
    for process, words in ((viewer, "No answer"), (daemon.process, "No daemon answered")):
        process.send_signal(signal.SIGSTOP)
        try:
            page.button("STOP").click()
            expect(page.alert("NOT CONFIRMED")).to_contain_text(words)
            if process is not viewer:
                expect(page.alert("The picture is frozen")).to_be_visible()
        finally:
            process.send_signal(signal.SIGCONT)
    expect(page.fact("Mode")).to_have_text("hold, stopped")
    expect(page.alert("NOT CONFIRMED")).to_have_count(0)


def test_closing_the_tab_in_mid_drag_releases_control(page, arm):
    arm.release()
    page.take_control()
    page.drag(0.1)
    until(lambda: arm.state().mode == "cartesian", "the drag")
    page.tab.close()
    until(lambda: arm.daemon().lease_holder is None, "the release", timeout=10)
    until(lambda: arm.state().mode == "hold", "the arm to hold")


def test_the_demo_opens_the_page_and_ends_when_it_is_closed(browser, robot, tmp_path):
    opener, opened = tmp_path / "browser", tmp_path / "url"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    opener.chmod(0o755)
    env = os.environ | {"BROWSER": str(opener), "XDG_STATE_HOME": str(tmp_path)}
    with started("demo", robot, "--view", "--rate=500", "--duration=4", "--json", env=env) as demo:
        url = until(lambda: opened.exists() and opened.read_text().strip(), "the page", 300)
        page = Page(browser, url)
        assert json.loads(demo.stdout.readline())["ticks"] > 0
        until(
            lambda: page.trail_length() > 10, "the trail of a figure drawn while the tab was open"
        )
        page.take_control()
        page.tab.close()
        assert demo.wait(30) == 0
