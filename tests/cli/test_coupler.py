"""What `teleop` decides, with the real controller on the virtual clock."""

import numpy as np
import pytest

from controlsvc import Pose
from controlsvc.cli._coupler import Coupler, Key, Manner
from controlsvc.cli._keyboard import Keyboard
from controlsvc.cli._pairs import Pair, find_pairs
from controlsvc.cli._status_line import status_line
from controlsvc.errors import InvalidInput
from controlsvc.records import list_episodes
from controlsvc.testing import Lockstep
from tests.service.live import ROOT

GELLO = ROOT / "examples/robots/yam_gello.toml"
FOUR = "left_leader", "left_follower", "right_leader", "right_follower"


@pytest.mark.parametrize(
    ("groups", "read", "given", "pairs"),
    [
        (FOUR, {}, [], [FOUR[:2], FOUR[2:]]),
        (FOUR, {}, ["right_leader"], [FOUR[2:]]),
        (("left", "right"), {}, ["right:left"], [("right", "left")]),
        (("left", "right"), {"gello": "right"}, [], [("gello", "right")]),
        ((), {"gello": None}, [], [("gello", None)]),
    ],
)
def test_the_names_or_the_option_tell_the_pairs(groups, read, given, pairs):
    assert find_pairs(groups, read, given) == pairs


@pytest.mark.parametrize(
    ("groups", "read", "given", "said"),
    [
        ((), {}, [], "has no leader"),
        (("left", "right"), {}, [], "Give --pair"),
        (("left", "right"), {}, ["left"], "Give --pair"),
        (("left", "right"), {}, ["lef:right"], "Did you mean left"),
        (("left", "right"), {}, ["left:rigt"], "Did you mean right"),
        (("left", "right"), {}, ["left:left"], "coupled twice"),
        (FOUR[:2], {"gello": FOUR[1]}, [], "left_follower would be coupled twice"),
    ],
)
def test_pairs_that_are_not_clear_are_refused(groups, read, given, said):
    with pytest.raises(InvalidInput, match=said):
        find_pairs(groups, read, given)


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        ("R", Key.RESUME),
        ("\x1b", Key.STOP),
        ("r q", Key.STOP),
        ("\x1bq", Key.STOP),  # as a slow link delivers two keys
        ("resume\n", None),  # pasted
        ("\x1b[C", None),  # the right arrow is no clutch
        ("\x1bOR", None),  # nor does F3 resume
        ("\x1b[1;5D", None),
    ],
)
def test_only_a_single_key_counts_but_a_stop_always_does(typed, key):
    assert Keyboard(None).meaning(typed, 0.0) is key


def test_a_key_that_is_held_down_counts_once():
    keys = Keyboard(None)
    times = 0.0, *np.arange(0.5, 3, 0.03), 4.0
    assert [time for time in times if keys.meaning("r", time)] == [0.0, 4.0]


class Bench:
    def __init__(self, robot, pairs, at_home=True, manner=None, **options):
        self.robot, self.told = Lockstep(robot, **options), []
        pairs = [Pair(*pair) for pair in pairs]
        self.coupler = Coupler(self.robot, pairs, manner or Manner(), self.told.append)
        self.coupler.begin(at_home)

    def run(self, seconds, key=None):
        """Returns the status line."""
        if key:
            self.coupler.press(key)
        for _ in range(round(seconds / 0.05)):
            self.coupler.step()
            self.robot.sleep(0.05)
        return " | ".join(part.words + part.figures for part in status_line(self.coupler, True))


@pytest.fixture
def gello(tmp_path):
    bench = Bench(GELLO, [("gello", "follower")], episodes=tmp_path)
    with bench.robot:
        assert "coupled" in bench.run(1)
        yield bench


def follows(bench):
    """Whether the true follower turns with its GELLO."""
    before = bench.robot.plant.q[0]
    for _ in range(10):
        bench.robot.inputs["gello"].q[0] += 0.01
        bench.run(0.05)
    bench.run(0.5)
    moved = bench.robot.plant.q[0] - before
    assert min(abs(moved), abs(moved - 0.1)) < 0.01
    return moved > 0.05


def test_a_gello_that_is_far_off_is_guided_and_nothing_moves_until_it_is_near():
    bench = Bench(GELLO, [("gello", "follower")], at_home=False)
    leader, start = bench.robot.inputs["gello"], bench.robot.plant.q.copy()
    assert "joint2 from 74° to 0°" in bench.run(0.5)
    leader.q[1] = 0.1
    assert "joint3 from 69° to 0°" in bench.run(0.5)
    leader.q[2] = 0.1
    assert "joint4 from -29° to 0°" in bench.run(0.5)
    assert bench.robot.plant.q == pytest.approx(start, abs=0.05)  # out of its limits' margins
    assert not bench.coupler.has_coupled
    leader.q[3] = -0.1
    assert "coupled" in bench.run(3)
    assert bench.robot.plant.q == pytest.approx(leader.q, abs=0.01)


def test_a_powered_leader_that_is_far_off_is_freed_but_not_moved():
    bench = Bench("yam_teleop", [("leader", "follower")])
    robot, leader = bench.robot, bench.robot.group("leader")
    leader.move_joints(np.add(leader.describe().home, [1, 0, 0, 0, 0, 0]))
    start = robot.plant.q.copy()
    assert "joint1 from 57° to 0°" in bench.run(2)
    assert leader.state().mode == "freedrive"
    assert robot.plant.q == pytest.approx(start, abs=0.01)


@pytest.mark.parametrize(
    ("cause", "said"), [("stop", "Stopped"), ("silence", "no reading"), ("lease", "has ended")]
)
def test_after_an_interruption_only_the_key_couples_again(gello, cause, said):
    leader = gello.robot.inputs["gello"]
    if cause == "silence":
        leader.silent = True
        assert "leader_silent" in gello.run(0.3)
        assert "Press r" in gello.run(0.2, Key.RESUME)
        leader.silent = False
    elif cause == "stop":
        gello.run(0.1, Key.STOP)
    else:
        gello.robot.end_lease()
    assert said in gello.run(0.5)
    assert not follows(gello)
    assert "coupled" in gello.run(2, Key.RESUME)
    assert follows(gello)


def test_the_clutch_key_toggles(gello):
    assert "clutched" in gello.run(0.2, Key.CLUTCH)
    assert not follows(gello)
    assert "coupled" in gello.run(2, Key.CLUTCH)
    assert follows(gello)


def test_a_clutched_leader_that_has_strayed_is_guided_back(gello):
    gello.run(0.1, Key.CLUTCH)
    for _ in range(20):
        gello.robot.inputs["gello"].q[0] += 0.05
        gello.run(0.05)
    line = gello.run(0.5, Key.CLUTCH)
    assert "clutched" in line
    assert "joint1 from 57° to 0°" in line
    assert "nearer" in gello.told[-1]


def test_keys_record_episodes_and_quitting_ends_the_last(gello, tmp_path):
    assert "not recording" in gello.run(0.1, Key.SUCCESS)
    assert "No episode is running" in gello.told.pop()
    for ending in Key.SUCCESS, Key.DISCARD, Key.FAILURE:
        assert "recording episode" in gello.run(0.2, Key.START)
        gello.run(0.1, Key.MARK)
        gello.run(0.1, ending)
    gello.run(0.2, Key.START)
    gello.coupler.finish()
    kept = [(e.number, e.ending, e.success, len(e.marks)) for e in list_episodes(tmp_path)]
    assert kept == [(1, "ended", True, 1), (3, "ended", False, 1), (4, "ended", None, 0)]
    endings = [line.partition("s: ")[2] for line in gello.told if line.startswith("Episode")]
    assert endings == ["ended, a success.", "discarded.", "ended, a failure.", "ended."]


def test_two_pairs_are_coupled_with_the_options_and_each_follows_its_own_leader():
    path = ROOT / "examples/robots/openarm_teleop.toml"
    bench = Bench(path, [FOUR[:2], FOUR[2:]], manner=Manner(feedback=0.1, scale=0.5))
    assert bench.run(1).count("coupled") == 2
    robot, before = bench.robot, bench.robot.state()
    assert before.group("left_follower").coupling.feedback == pytest.approx(0.1)
    for _ in range(30):
        robot.group("left_leader").drag(Pose(position=[0, 0, 0.04]) @ before.group(FOUR[0]).pose)
        bench.run(0.05)
    ways = [robot.state().group(n).pose.distance_to(before.group(n).pose) for n in FOUR]
    assert ways[0] > 0.02
    assert ways[1:] == pytest.approx([ways[0] / 2, 0, 0], abs=0.003)
