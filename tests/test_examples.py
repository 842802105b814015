"""Each example runs as a user would run it, and is judged by what the simulated arm truly did."""

import os
import pty
import runpy
import subprocess
import sys
import termios

import numpy as np
import pytest

from controlsvc import Client, testing
from examples import policy, wipe_table
from tests.service.live import ROOT, running, until


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a script on its own simulation. Returns its output, and every tenth tick."""

    def run(name):
        ticks = []

        class Watched(testing.Lockstep):
            def __init__(self, *arguments, **options):
                super().__init__(*arguments, **options)
                self.on_tick.append(self.note)

            def note(self):
                if self.controller.record["tick"][0] % 10 == 0:
                    ticks.append((self.state(), self.plant.contact_force.copy()))

        monkeypatch.setattr(testing, "Lockstep", Watched)
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        states, forces = zip(*ticks, strict=True)
        assert not any(state.fault for state in states)
        return capsys.readouterr().out, states, np.array(forces)

    return run


def positions(states):
    return np.array([state.pose.position for state in states])


def test_wiping_presses_with_10_n_on_a_table_that_it_was_not_told_of(run):
    printed, states, forces = run("wipe_table.py")
    assert "z = 0.4200" in printed
    lifted = np.flatnonzero(forces[:, 2])[-1]
    wiping = slice(lifted - 800, lifted - 10)
    assert forces[wiping, 2] == pytest.approx(10, abs=0.5)
    assert np.ptp(positions(states[wiping]), axis=0) == pytest.approx([0.09, 0.083, 0], abs=0.003)
    assert states[-1].pose.distance_to(states[0].pose) < 0.001


def test_the_elbow_dodges_a_ball_and_a_move_through_a_pole_is_refused(run):
    printed, states, _ = run("obstacles.py")
    assert "would meet obstacle0" in printed
    assert min(state.clearance for state in states) > 0.003
    assert max(abs(state.q[0]) for state in states) > 0.3
    dodging = [state for state in states if state.mode == "cartesian"]
    assert np.ptp(positions(dodging), axis=0).max() < 0.001


def test_wiping_without_a_table_says_so_and_goes_back():
    with testing.Lockstep("panda") as arm:
        start = arm.state().pose
        with pytest.raises(SystemExit, match="no table"):
            wipe_table.wipe(arm)
        assert arm.state().pose.distance_to(start) < 0.001


def test_the_replayed_path_is_the_taught_one(run):
    printed, states, _ = run("teach_and_replay.py")
    taught = positions([state for state in states if state.mode == "freedrive"])
    began = max(i for i, state in enumerate(states) if state.mode == "joint")
    distances = np.linalg.norm(taught[:, None] - positions(states[began:]), axis=2)
    assert np.ptp(taught[:, 0]) > 0.1
    assert max(distances.min(0).max(), distances.min(1).max()) < 0.002
    assert "Replayed 0.2" in printed


def test_the_policy_reaches_its_object_smoothly_and_grips(run):
    _, states, _ = run("policy.py")
    assert np.ptp(positions(states), axis=0) == pytest.approx(np.abs(policy.REACH), abs=0.001)
    velocities = np.array([state.twist[:3] for state in states])
    accelerations = np.linalg.norm(np.diff(velocities, axis=0), axis=1) / 0.01
    # The first chunk finds the arm behind. Once it has caught up, no new one is felt.
    assert accelerations[50:].max() < 9 * np.linalg.norm(policy.REACH) / 3  # a third of the plan's
    widths = [state.gripper.width for state in states]
    assert (max(widths), widths[-1]) == pytest.approx((0.08, 0), abs=0.002)


def test_two_arms_reach_in_at_once_grip_and_lift_in_step(run):
    printed, states, _ = run("bimanual.py")
    left, right = (positions([state.group(name) for state in states]) for name in ("left", "right"))
    assert "0.450 m apart" in printed
    mirrored = right * [1, -1, 1]
    assert left == pytest.approx(mirrored, abs=0.002)  # the second move begins a tick later
    assert left[-50:, 2] == pytest.approx(mirrored[-50:, 2], abs=1e-4)
    assert left[-1, 2] - left[-65, 2] == pytest.approx(0.06, abs=0.001)
    for name in "left", "right":
        widths = [state.group(name).gripper.width for state in states]
        assert max(widths) > 0.05
        assert widths[-1] < 0.002


def test_a_follower_draws_the_circle_that_its_leader_is_dragged_along(run):
    printed, states, _ = run("teleoperate.py")
    followed = [own for state in states if (own := state.group("follower")).coupling]
    assert np.ptp(positions(followed), axis=0) == pytest.approx([0, 0.1, 0.1], abs=0.01)
    assert printed.startswith("draw a circle")


def test_joints_follow_a_leader_and_then_chunks(run):
    printed, states, _ = run("joint_stream.py")
    first = np.array([state.q[0] for state in states])
    assert np.count_nonzero(np.diff(first > 0.19)) == 4
    assert (abs(first[-1]) < 0.002, "more than the limits" in printed) == (True, False)


def test_a_hasty_path_is_refused_and_a_slower_one_and_a_square_are_run(run):
    printed, states, _ = run("paths.py")
    assert "max_velocity" in printed
    assert max(state.q[0] for state in states) == pytest.approx(0.5, abs=0.002)
    square = positions([state for state in states if state.mode == "cartesian"])
    assert np.ptp(square, axis=0) == pytest.approx([0, 0.1, 0.1], abs=0.001)


def test_an_own_spring_lifts_the_tool_and_an_extra_torque_stretches_the_built_in_one(run):
    _, states, _ = run("own_torque.py")
    heights = positions(states)[:, 2] - states[0].pose.position[2]
    assert (heights.max(), heights[-1]) == pytest.approx((0.05, 0.03), abs=0.002)


def test_the_elbow_swings_aside_and_back_while_the_tool_stays(run):
    printed, states, _ = run("elbow.py")
    assert "moved 96 mm" in printed
    assert np.ptp(positions(states), axis=0).max() < 0.0002
    assert states[-1].q == pytest.approx(states[0].q, abs=0.01)


def test_two_arms_squeeze_a_block_and_lift_it(run):
    _, states, _ = run("grasp.py")
    held = [own for state in states for own in state.tasks.values() if own.task.hold == "holding"]
    assert np.ptp(positions(held)[:, 2]) == pytest.approx(0.05, abs=0.002)
    squeezes = [2000 * (0.4 - own.task.width) for own in held[20:]]
    assert squeezes == pytest.approx([8.0] * len(squeezes), rel=0.2)


@pytest.mark.parametrize(
    ("name", "said"),
    [("pick_and_place.py", "Holding 20.0 mm with 10.0 N"), ("insert_peg.py", "The peg is in")],
)
def test_the_jobs_in_a_scene_run_as_scripts(run, name, said):
    assert said in run(name)[0]


def test_a_daemons_arm_picks_up_the_cube_of_its_scene(tmp_path):
    with running(tmp_path, "yam", "--scene", "table.xml") as daemon, Client(daemon.endpoint) as arm:
        assert arm.daemon().driver == "mujoco"
        command = [sys.executable, ROOT / "examples/pick_and_place.py", daemon.endpoint]
        result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Holding 20.0 mm" in result.stdout


def test_keys_jog_stop_and_enable_a_daemons_arm(daemon):
    ours, theirs = pty.openpty()
    settings = termios.tcgetattr(theirs)
    command = [sys.executable, ROOT / "examples/jog.py", daemon.endpoint]
    with (
        Client(daemon.endpoint) as arm,
        subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as jog,
    ):

        def hold(key, done):
            until(lambda: os.write(ours, key) and done(arm.state()), f"{key} to act")

        try:
            assert b"Hold a key" in jog.stdout.readline()
            start = arm.state().pose.position
            hold(b"a", lambda state: state.pose.position[1] > start[1] + 0.02)
            until(lambda: np.abs(arm.state().twist).max() < 0.001, "the arm to come to rest")
            assert arm.state().pose.position[::2] == pytest.approx(start[::2], abs=0.001)
            hold(b" ", lambda state: state.stopped)
            os.write(ours, b"f")
            arm.sleep(0.1)
            hold(b"e", lambda state: not state.stopped)
            hold(b"f", lambda state: state.pose.position[2] < start[2] - 0.01)
            os.write(ours, b"q")
            assert jog.wait(30) == 0
        finally:
            jog.kill()
    assert termios.tcgetattr(theirs) == settings
    os.close(ours)
    os.close(theirs)
