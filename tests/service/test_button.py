"""A handle's button as the episodes see it: bouncing, stuck, silent, and on a loop that stalls."""

import math

import pytest

from controlsvc.config.schema import Input, Robot
from controlsvc.link.tick import Tick
from controlsvc.protocol.episodes import SetEpisodeTask
from controlsvc.records import list_episodes
from controlsvc.service.episode_files import prepare_folder
from controlsvc.service.episodes import Episodes
from controlsvc.service.recorder import Entry
from tests.service.test_recorder import DRIVES, ROBOT

UP, CLUTCH, DOWN = 0b00, 0b01, 0b10


class Hands:
    """On two handles, at 100 Hz."""

    def __init__(self, folder):
        self.episodes, self.tick = Episodes(prepare_folder(folder), ROBOT, DRIVES), Tick()

    def hold(self, left, seconds, right=UP, age=0.004):
        tick = self.tick
        for _ in range(round(100 * seconds)):
            tick.tick, tick.time = tick.tick + 1, tick.time + 0.01
            tick.sample.input_buttons[:2], tick.sample.input_ages[:2] = (left, right), age
            self.episodes.add(Entry([], tick.bytes.tobytes()), tick)

    def press(self, seconds=0.1, left=DOWN, right=UP):
        self.hold(UP, 0.4)
        self.hold(left, seconds, right)
        self.hold(UP, 0.1)

    @property
    def seen(self):
        status = self.episodes.status()
        return status.number, status.ending


@pytest.fixture
def hands(tmp_path, monkeypatch):
    handles = [Input(name=name, group=0, joint_count=0, has_trigger=True) for name in "ab"]
    monkeypatch.setattr(Robot, "inputs", tuple(handles))
    return Hands(tmp_path)


def test_a_press_starts_the_next_ends_and_a_long_one_discards(hands, tmp_path):
    hands.episodes.perform(SetEpisodeTask(task="pour"))
    hands.press()
    assert hands.seen == (1, None)
    hands.press(1.45, left=UP, right=DOWN)
    assert hands.seen == (1, "ended")
    hands.press()
    hands.hold(DOWN, 1.55)
    assert hands.seen == (2, "discarded")
    hands.hold(DOWN, 3.0)
    hands.press(2.0)
    assert hands.seen == (2, "discarded")
    hands.episodes.files.work()
    assert [(e.number, e.task, e.success) for e in list_episodes(tmp_path)] == [(1, "pour", None)]


def test_bounces_are_one_press_and_so_are_both_hands_at_once(hands):
    hands.hold(UP, 0.1)
    for level in DOWN, UP:
        for bounce in (DOWN, UP) * 25:
            hands.hold(bounce, 0.02)
        hands.hold(level, 0.4)
    assert hands.seen == (1, None)
    hands.press(right=DOWN)
    assert hands.seen == (1, "ended")


def test_a_glitch_the_clutch_and_a_button_that_was_already_down_do_nothing(hands):
    hands.hold(DOWN, 0.5)
    hands.press(0.02)
    hands.press(left=CLUTCH)
    for age in range(10):  # one false reading, and no newer for a while
        hands.hold(DOWN, 0.01, age=age / 100)
    hands.hold(UP, 0.1)
    assert hands.seen == (None, None)


@pytest.mark.parametrize("age", [0.3, math.inf, math.nan])
def test_a_handle_that_falls_silent_in_a_press_neither_ends_nor_discards(hands, age):
    hands.press()
    hands.hold(DOWN, 0.5)
    hands.hold(DOWN, 2.0, age=age)
    hands.hold(UP, 0.5)
    assert hands.seen == (1, None)


def test_a_stall_makes_no_long_press_of_a_short_one(hands):
    hands.press()
    hands.hold(DOWN, 0.1)
    hands.tick.time += 2.0
    hands.hold(DOWN, 0.1)
    hands.hold(UP, 0.1)
    assert hands.seen == (1, None)
