"""A tab's decisions over a link that stalls, with the real controller on the virtual clock."""

import dataclasses
import math

import msgspec
import numpy as np
import pytest

from controlsvc.errors import NoDaemon, Refused
from controlsvc.protocol.description import RobotModel
from controlsvc.testing import Lockstep
from controlsvc.view.driving import Button
from controlsvc.view.feed import Feed
from tests.view.session import STALLS, tools


def test_a_slow_link_and_a_hiccup_are_put_up_with(driving):
    start = driving.arm.state().pose
    driving.delays = {"up": 0.2, "down": 0.2}
    driving.drag(0.05)
    driving.run(1.5)
    assert driving.arm.state().pose.distance_to(start) == pytest.approx(0.05, abs=0.002)
    driving.delays = STALLS[2]
    driving.run(0.8)
    driving.delays = {}
    driving.run(0.2)
    assert driving.arm.holder == "tab"
    assert driving.pilot.movable


@pytest.mark.parametrize(
    ("delays", "before", "after"),
    [
        (STALLS[0], 0.0, 1.2),  # with control still held
        (STALLS[0], 1.2, 0.05),  # a young drag, but the page said that it would not count
        (STALLS[1], 1.2, 0.05),
        (STALLS[2], 0.0, 3.0),
        ({"up": 0.6, "down": 0.6}, 1.2, 1.0),
    ],
)
def test_a_drag_made_in_a_stall_never_moves_the_arm(driving, delays, before, after):
    start = driving.arm.plant.q.copy()
    driving.delays = delays
    driving.run(before)
    driving.drag(0.1)
    driving.run(after)
    driving.delays = {}
    driving.run(0.5)
    assert driving.arm.plant.q == pytest.approx(start, abs=0.005)
    assert "out of date" in driving.pilot.note


@pytest.mark.parametrize("delays", [*STALLS, None], ids=["up", "down", "both", "frozen"])
def test_a_blind_page_loses_its_drag_and_then_control(driving, delays):
    driving.drag(0.5, ("start", "update"))
    driving.run(0.2)
    driving.delays, driving.frozen = delays or {}, "" if delays else "Frozen."
    driving.run(1.3 if delays else 0.3)
    assert np.abs(driving.arm.state().reference_twist).max() < 1e-3
    assert not driving.pilot.movable
    driving.run(0.9)
    assert driving.arm.holder is None


def test_a_drag_that_a_stall_cut_off_stays_cut_off(driving):
    driving.drag(0.0, ("start",))
    driving.run(0.1)
    start, driving.delays = driving.arm.state().pose, STALLS[2]
    driving.run(1.2)
    driving.delays = {}
    driving.run(0.2)
    driving.drag(0.1, ("update", "end"))
    driving.run(0.5)
    assert driving.pilot.movable
    assert driving.arm.state().pose.distance_to(start) < 0.002


def test_late_clicks_neither_take_over_nor_power_the_drives_but_do_release(off):
    def click_late(button):
        assert off.pilot.buttons[button]
        off.delays = STALLS[0]
        off.click(button)
        off.run(1.2)
        off.delays = {}
        off.run(0.2)

    off.arm.holder = "other"
    off.press(Button.TAKE)
    click_late(Button.TAKE_OVER)
    assert off.arm.holder == "other"
    off.press(Button.TAKE_OVER)
    click_late(Button.ENABLE)
    assert off.arm.holder == "tab"
    assert not any(off.arm.state().powered)
    click_late(Button.RELEASE)
    assert off.arm.holder is None


def test_a_click_that_waited_in_the_viewer_is_too_old_as_well(off):
    off.press(Button.TAKE)
    seen = off.sight.seen
    off.run(1.1)
    off.pilot.click(Button.ENABLE, seen)
    assert not any(off.arm.state().powered)


def test_a_frozen_picture_cannot_be_given_control_and_the_note_waits_to_be_read(off):
    off.frozen = "Frozen."
    off.click(Button.TAKE)
    off.run(0.05)
    assert off.arm.holder is None
    off.run(10)
    off.frozen = ""
    off.run(19)
    assert "Take control was ignored" in off.pilot.note
    off.run(2)
    assert not off.pilot.note


def test_a_stop_that_overtook_an_enable_has_the_last_word(driving):
    driving.arm.stop()
    driving.run(0.1)
    driving.pilot.click(Button.ENABLE, driving.sight.seen)
    assert not driving.arm.state().stopped
    driving.pilot.stop()
    assert driving.arm.state().stopped


@pytest.mark.parametrize("gap", [0.05, 0.5, 1.0])
@pytest.mark.parametrize("first", [Button.TAKE, Button.TAKE_OVER])
def test_a_second_click_in_the_same_place_powers_nothing(off, first, gap):
    if first is Button.TAKE_OVER:
        off.arm.holder = "other"
        off.press(Button.TAKE)
    off.click(first)
    off.run(gap)
    (place,) = (each for each in off.pilot.places if first in each)
    (successor,) = off.pilot.buttons.keys() & place
    off.press(successor)
    assert not any(off.arm.state().powered)
    assert off.arm.holder == "tab" or gap > 0.7


class Daemon:
    """What a feed asks of a client, with answers that a test can change."""

    def __init__(self):
        with Lockstep("yam") as arm:
            self.robot, self.latest = arm.describe(), arm.state()
        self.model = RobotModel(urdf=b"<robot/>", source="yam", armature=())
        self.time, self.answers = 0.0, True
        self.feed = Feed(self, lambda: self.time)

    def describe(self):
        return self.robot

    def daemon(self):
        return None

    def urdf(self):
        return self.model

    def state(self):
        if not self.answers:
            raise NoDaemon("Nobody is there.")
        return self.latest

    def frozen_after(self, seconds, **changes):
        self.time += seconds
        self.latest = dataclasses.replace(self.latest, **changes)
        self.feed.refresh()
        return self.feed.frozen()


def test_the_picture_is_frozen_while_states_are_missing_old_or_unreadable():
    daemon = Daemon()
    q = daemon.latest.q
    assert [bool(daemon.frozen_after(0.6)) for _ in range(3)] == [False, False, True]
    assert "cannot be read" in daemon.frozen_after(0.1, tick=10, q=q * math.nan)
    assert not daemon.frozen_after(0.1, tick=11, q=q)
    daemon.answers = False
    assert "Nobody is there" in daemon.frozen_after(0.1)


@pytest.mark.parametrize(("silence", "tick"), [(5.0, 2000), (0.1, 1)])
def test_a_restart_freezes_the_picture_only_if_the_robot_is_another(silence, tick):
    daemon, replace = Daemon(), msgspec.structs.replace
    robot, model = daemon.robot, daemon.model
    for new_robot, new_model, frozen in [
        (replace(robot, rate_hz=123.0), model, False),
        (replace(robot, tool="another"), model, True),
        (robot, replace(model, urdf=b"<robot>longer</robot>"), True),
        (robot, model, False),
    ]:
        daemon.frozen_after(0.1, tick=1000)
        daemon.frozen_after(0.1, tick=1001)
        daemon.robot, daemon.model = new_robot, new_model
        assert ("another robot" in daemon.frozen_after(silence, tick=tick)) == frozen
        assert bool(daemon.frozen_after(0.1, tick=tick + 1)) == frozen
        assert (daemon.feed.state is None) == frozen


def test_one_tool_goes_on_to_its_handle_while_the_other_is_dragged(pair):
    path = [tools(pair.arm)]
    pair.arm.on_tick.append(lambda: path.append(tools(pair.arm)))
    pair.drag(0.15, group="left")
    pair.run(0.3)
    assert pair.pilot.handle_pose("left") is None
    assert pair.pilot.handle_pose("right").position == pytest.approx(path[0][1], abs=0.002)
    pair.drag(-0.1, group="right")
    pair.run(2.5)
    assert path[-1] - path[0] == pytest.approx(np.array([[0, 0.15, 0], [0, -0.1, 0]]), abs=0.002)
    speeds = np.linalg.norm(np.diff(path, axis=0), axis=2) / pair.arm.period
    assert speeds.min(axis=1).max() > 0.15  # both at once
    assert speeds.max() < 0.25


@pytest.mark.parametrize("ending", ["stall", "stop", "takeover"])
def test_whatever_ends_a_drag_ends_both_for_good(pair, ending):
    for group, distance in ("left", 0.5), ("right", -0.5):
        pair.drag(distance, ("start", "update"), group)
    pair.run(0.3)
    assert all(own.mode == "cartesian" for own in pair.arm.state().groups.values())
    if ending == "stall":
        pair.frozen = "Frozen."
    elif ending == "stop":
        pair.pilot.stop()
    else:
        pair.arm._post = lose_the_lease(pair.arm)
    pair.run(0.5)
    start, pair.frozen = tools(pair.arm), ""
    vars(pair.arm).pop("_post", None)
    pair.arm.enable()
    pair.run(0.2)
    pair.drag(0.1, ("update", "end"), "left")
    pair.run(0.5)
    assert tools(pair.arm) == pytest.approx(start, abs=0.002)


def lose_the_lease(arm):
    """A `_post` as after a takeover."""
    arm.holder = "other"
    arm.end_lease(taken_over=True)

    def refuse(_):
        raise Refused("Another has taken over.", code="lease_taken")

    return refuse
