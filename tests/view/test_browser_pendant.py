"""The pendant of a robot with two arms, through a real browser."""

import math
import shutil
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from controlsvc import Client
from controlsvc.config.files import update_robot_file
from controlsvc.records import read_episode
from tests.cli.shell import controlsvc
from tests.service.live import ROOT, running, take_home, until
from tests.view.browser import Page, chromium, started

TASK = '<img src=x onerror="document.title=1"> & "wipe"'
PAGES = "Joints", "Tool", "Status", "Episode", "Record", "Show"
DESKTOP, PHONE = (1000, 600), (360, 640)
LEGIBILITY = Path(__file__).with_name("legibility.js").read_text()


@contextmanager
def serving(browser, folder):
    path = shutil.copy(ROOT / "robots/yam_bimanual/robot.toml", folder)
    update_robot_file(path, {("limits", "max_stall_s"): 0.5})  # drawing stalls the machine
    keys, demos = folder / "keys", folder / "demos"
    controlsvc("keys", keys)
    demos.mkdir()

    @contextmanager
    def viewer(role):
        options = "--endpoint", daemon.endpoint, "--key", keys / f"{role}.key", "--records", demos
        with started("view", *options, "--port=0", "--no-browser") as process:
            yield process.stdout.readline().split()[-1].decode()

    with (
        running(folder, path, "--keys", keys, "--episodes", demos) as daemon,
        viewer("operator") as url,
        Client(daemon.endpoint, key=keys / "operator.key") as robot,
    ):
        page = Page(browser, url, DESKTOP, detail=0.1)
        page.turn_to("Show")
        for layer in ("Shapes", "Workspace", "Ellipsoid"):  # which are slow to draw
            page.tab.get_by_role("checkbox", name=layer).uncheck()
        yield SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with chromium() as browser, serving(browser, tmp_path_factory.mktemp("robot")) as served:
        yield served


@pytest.fixture
def robot(served):
    """At home, and free for a page to take."""
    take_home(served.robot)
    served.robot.release()
    return served.robot


@pytest.fixture
def page(served, robot):
    page = served.page
    expect(page.fact("Control")).to_have_text("Nobody has control")
    page.turn_to("Joints", "left")
    yield page
    assert not page.errors


def settled(page, robot):
    until(lambda: robot.state().mode == "hold", "the move to end")
    expect(page.button("Home")).to_be_enabled()
    return robot.state()


def test_it_jogs_the_chosen_arm_and_tells_where_that_is(page, robot):
    page.take_control()
    expect(page.fact("Control")).to_have_text("This page has control")
    start = settled(page, robot)
    page.turn_to("right", "50 mm, 5°")
    page.button("Jog right_joint5 plus").evaluate("b => { for (let i = 0; i < 20; i++) b.click() }")
    expect(page.fact("right right_joint5")).to_have_text("5.0°")
    expect(page.fact("right right_joint5 room")).to_have_text("85.0° to max")
    settled(page, robot)
    page.button("Jog right_joint5 plus").focus()
    for _ in range(2):  # a key that is held down repeats
        page.tab.keyboard.down("Enter")
        expect(page.fact("right right_joint5")).to_have_text("10.0°")
        turned = settled(page, robot)
    page.tab.keyboard.up("Enter")
    assert np.degrees(turned.q - start.q) == pytest.approx(10 * np.eye(12)[10], abs=0.1)

    page.turn_to("Tool", "Tool's axes", "10 mm, 1°")
    before = turned.group("right").pose
    page.press("Jog z minus", lambda: robot.state().group("right").pose.distance_to(before) > 0.009)
    after = settled(page, robot).group("right").pose
    assert (before.inverse() @ after).position == pytest.approx([0, 0, -0.01], abs=0.001)
    assert page.figures("right Position") == pytest.approx(1e3 * after.position, abs=1)
    pitch = -math.degrees(math.asin(after.rotation[2, 0]))
    assert page.figures("right Orientation")[1] == pytest.approx(pitch, abs=0.2)
    for key in ("error", "force"):
        curve = page.tab.get_by_label(f"Plot of right {key}").locator(".curve")
        assert curve.evaluate("path => path.getBBox().height") > 1

    page.press("Close gripper", lambda: robot.state().group("right").gripper.width < 0.01)
    page.press("Freedrive", lambda: robot.state().group("right").mode == "freedrive")
    advice = page.tab.get_by_role("status").filter(has_text="Press Hold")
    expect(advice).to_be_visible()
    page.button("Hold").click()
    expect(advice).to_have_count(0)
    settled(page, robot)
    page.press("Home", lambda: np.abs(robot.state().q - start.q).max() < 0.005)


def test_a_page_that_dies_on_the_way_to_rest_stops_the_arms(served, robot):
    page = Page(served.browser, served.url, detail=0.1)
    page.take_control()
    expect(page.button("Rest")).to_be_enabled()
    page.press("Rest", lambda: robot.state().mode == "joint")
    page.tab.close()
    until(lambda: robot.daemon().lease_holder is None, "the release")
    assert [own.move.status for own in robot.state().groups.values()] == ["stopped"] * 2


@pytest.fixture
def spare(served, tmp_path):
    """A robot for one test: dropped arms hang through the table, and may find no way home."""
    with serving(served.browser, tmp_path) as spare:
        take_home(spare.robot)
        spare.robot.release()
        yield spare
        spare.page.tab.close()
        assert not spare.page.errors


def test_disable_drops_an_arm_only_when_told_again(spare):
    page, robot = spare.page, spare.robot
    page.take_control()
    expect(page.button("Disable")).to_be_enabled()
    page.button("Disable").dblclick()
    expect(page.tab.get_by_role("alertdialog")).to_contain_text("would fall")
    assert all(robot.state().powered)
    page.press("Disable anyway", lambda: not any(robot.state().powered))
    expect(page.tab.get_by_role("alertdialog")).to_be_hidden()
    expect(page.tab.get_by_role("status")).to_contain_text("Press Enable")


def test_the_word_of_another_client_names_a_button_and_goes_with_that_client(page, robot):
    robot.take_control()
    expect(page.fact("Control")).to_have_text("Another program has control (key operator)")
    page.press("Take control", page.alert("or press Take over").is_visible)
    robot.release()
    expect(page.alert("Take over")).to_have_count(0, timeout=10_000)  # sooner than it would age
    expect(page.button("Take over")).to_be_hidden()


def test_an_episode_is_recorded_and_scrubbed_through_while_the_arm_stays(served, page, robot):
    page.turn_to("Episode")
    page.tab.get_by_label("Task of the next episode").fill(TASK)
    page.press("Start episode", lambda: robot.episode().running)
    left = robot.group("left")
    left.move_joints(left.state().q + np.eye(6)[0] * 0.3)
    page.press("Mark", lambda: robot.episode().marks)
    page.press("End as success", lambda: robot.episode().saved)
    expect(page.fact("Its task")).to_have_text(TASK)
    episode = read_episode(robot.episode().path)
    assert (episode.task, episode.success, len(episode.marks)) == (TASK, True, 1)
    name = "<b>a.mcap"
    shutil.copy(episode.path, served.demos / name)
    live = left.move_home().pose.position
    robot.release()

    def drawn_at(position):
        until(lambda: math.dist(page.position("/group0/target"), position) < 1e-3, "the picture")

    page.turn_to("Record")
    page.tab.get_by_role("combobox").select_option(name)
    page.button("Open record").click()
    expect(page.fact("Recorded task")).to_have_text(TASK)
    expect(page.tab.get_by_role("status").first).to_contain_text(f"the record {name}, not the arm")
    page.turn_to("Joints")
    page.tab.get_by_role("slider").press("End")
    expect(page.fact("left left_joint1")).to_have_text("17.2°")
    drawn_at(episode.column("reference_pose", "left")[-1, :3])
    until(lambda: not page.shows("/group0/inertia"), "the Show boxes to hold for a record too")
    for label in ("Take control", "Home", "Jog left_joint1 plus", "Freedrive"):
        expect(page.button(label)).to_be_hidden()
    assert_legible(page)
    assert page.tab.locator("#panel img, #warnings b").count() == 0
    assert left.state().pose.position == pytest.approx(live, abs=1e-3)
    page.button("STOP").click()
    expect(page.tab.get_by_role("status").filter(has_text="Stopped")).not_to_contain_text("Press")
    page.button("Back to the arm").click()
    drawn_at(live)
    expect(page.fact("left left_joint1")).to_have_text("0.0°")

    outside = shutil.copy(episode.path, served.folder)
    for path in (str(outside), f"../{episode.path.name}"):
        page.turn_to("Record")
        page.tab.get_by_role("combobox").evaluate("(s, p) => s.add(new Option(p, p, 1, 1))", path)
        page.button("Open record").click()
        expect(page.alert("no longer on the list")).to_be_visible()
        expect(page.button("Back to the arm")).to_be_hidden()


def test_each_browser_has_its_own_show_boxes_and_hears_who_has_control(served, page):
    other = Page(served.browser, served.url, detail=0.1)
    with closing(other.tab):
        until(lambda: other.shows("/group0/inertia"), "the other's ellipsoid")
        other.turn_to("Show")
        other.tab.get_by_label("Target").uncheck()
        other.tab.reload()
        expect(other.button("Take control")).to_be_visible()
        until(lambda: other.shows("/group1/target") is False, "the box to be remembered")
        assert (page.shows("/group1/target"), page.shows("/group0/inertia")) == (True, False)
        page.take_control()
        expect(other.fact("Control")).to_have_text("Another page has control")


def test_a_watchers_page_has_no_button_but_stop(served, robot):
    robot.set_episode_task("kept")
    with served.viewer("watcher") as url:
        page = Page(served.browser, url, detail=0.1, first="Joints")
        with closing(page.tab):
            expect(page.tab.get_by_text("may only watch")).to_be_visible()
            labels = set(page.tab.locator("#panel button").all_text_contents())
            of_records = {"Open record", "Back to the arm", "◀", "▶"}
            assert labels == {*PAGES, "left", "right", *of_records}
            page.button("STOP").click()
            until(lambda: robot.state().stopped, "the stop")
    with served.viewer("operator"):  # which finds out its role without changing anything
        assert (robot.episode().next_task, robot.daemon().lease_holder) == ("kept", None)


def assert_legible(page):
    found = page.tab.evaluate(LEGIBILITY)
    least = {kind: min(found[kind]) for kind in ("text", "outline", "size")}
    print(least)
    assert least["text"][0] >= 4.5
    assert least["outline"][0] >= 3
    assert least["size"][0] >= 44
    assert not found["overflow"]


@pytest.mark.parametrize(("width", "height"), [PHONE, DESKTOP])
def test_every_button_suits_a_finger_and_every_text_has_contrast(page, robot, width, height):
    page.tab.set_viewport_size({"width": width, "height": height})
    left = robot.group("left")
    left.move_joints([*left.state().q[:4], 1.5, 0])
    robot.release()
    page.take_control()
    expect(page.tab.locator(".joint.near:visible")).to_contain_text("left_joint5")
    for name in PAGES:
        page.turn_to(name)
        assert_legible(page)
        expect(page.button("STOP")).to_be_in_viewport(ratio=1)
    page.button("STOP").click()
    page.press("Disable", page.button("Cancel").is_visible)
    expect(page.button("Disable anyway")).to_be_enabled()
    assert_legible(page)
    page.button("Cancel").click()
