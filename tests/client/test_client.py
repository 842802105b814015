"""`Client` and raw ZeroMQ peers against one real daemon."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import zmq

from controlsvc import Client, Pose
from controlsvc.client import remote, session
from controlsvc.errors import InvalidInput, NoDaemon, Refused
from tests.service.live import ROOT, fails_with, running, until
from tests.service.test_gateway import BAD_MESSAGES

UP = Pose(position=[0, 0, 0.03])
SIDEWAYS = [0, 0.05, 0, 0, 0, 0]
STREAMER = """
import sys, time
from controlsvc import Client
arm = Client(sys.argv[1])
while True:
    arm.servo_twist([0, 0.05, 0, 0, 0, 0])
    time.sleep(0.01)
"""


@pytest.fixture
def arm(daemon):
    """In control of an arm that holds at home."""
    with Client(daemon.endpoint) as arm:
        arm.take_control(force=True)
        if arm.state().fault:  # the machine may have stalled in the test before
            arm.clear_fault()
        arm.enable()
        arm.move_joints(arm.describe().home)
        yield arm


@pytest.fixture
def other(daemon):
    with Client(daemon.endpoint) as other:
        yield other


@contextmanager
def raw(kind, endpoint, **options):
    with zmq.Context.instance().socket(kind) as socket:
        for name, value in {"linger": 0, "rcvtimeo": 10_000, **options}.items():
            setattr(socket, name, value)
        socket.connect(endpoint)
        yield socket


@contextmanager
def streaming(daemon, arm):
    """Another process, which drives the tool sideways."""
    arm.release()
    command = [sys.executable, "-c", STREAMER, daemon.endpoint]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            until(lambda: arm.state().twist[1] > 0.045, "the tool to move")
            yield process
        finally:
            process.kill()


def comes_to_hold(arm):
    until(lambda: (s := arm.state()).mode == "hold" and np.abs(s.twist).max() < 1e-3, "a hold")
    return arm.state()


def test_a_move_returns_when_the_tool_has_arrived(arm):
    start = arm.state().pose
    goal = Pose(position=start.position + UP.position, quat_xyzw=start.quat_xyzw)
    state = arm.move_to(goal)
    assert state.move.status == "arrived"
    assert state.pose.distance_to(goal) < 0.002


def test_the_state_is_fresh_and_the_lease_kept_however_long_the_caller_slept(arm, other):
    time.sleep(1.3)
    before = time.monotonic()  # on one machine this is the daemon's clock
    assert arm.state().time > before - 0.25
    with fails_with("lease_held"):
        other.freedrive()


@pytest.mark.parametrize("kind", [zmq.REQ, zmq.DEALER])
def test_bad_messages_get_named_errors_and_the_old_target_stands(daemon, arm, kind):
    began = arm.move_to(UP, relative_to="base", wait=False)
    second_commander = (b'{"op": "freedrive"}', "lease_held")
    with raw(kind, daemon.endpoint) as socket:
        for body, code in [*BAD_MESSAGES.values(), second_commander]:
            socket.send(body)
            reply = socket.recv()
            codec = msgspec.json if reply[:1] == b"{" else msgspec.msgpack
            assert codec.decode(reply)["error"] == code
    with pytest.raises(InvalidInput):
        arm.servo(began.pose, twist=[np.nan] * 6)
    with fails_with("wrong_length"):
        arm.move_joints([0.0, 0.0])
    ended = arm.wait_for_move()
    assert (ended.move.id, ended.move.status) == (began.move.id, "arrived")


def test_a_refused_servo_raises_at_the_next_call_and_only_there(arm):
    pose = arm.state().pose
    arm.disable()
    arm.servo(pose)
    with fails_with("wrong_mode"):
        arm.state()
    assert arm.state().mode == "disabled"

    arm.servo(pose)
    with fails_with("wrong_mode"):
        arm.set_payload(0.0)


def test_anyone_can_stop_a_move_and_motion_then_needs_enable(arm, other):
    arm.move_to(UP, speed=0.005, relative_to="base", wait=False)
    other.stop()
    with fails_with("stopped"):
        arm.wait_for_move()
    with fails_with("stopped"):
        arm.move_to(UP, relative_to="base")
    arm.enable()
    assert not arm.state().stopped


def test_ctrl_c_during_a_move_stops_the_arm(arm, other):
    def interrupt():
        until(lambda: other.state().move.status == "moving")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        arm.move_to(UP, speed=0.005, relative_to="base")
    signal.signal(signal.SIGINT, before)
    state = arm.state()
    assert (state.stopped, state.move.status) == (True, "stopped")


def test_leaving_ends_freedrive_but_lets_a_move_finish(daemon, arm, other):
    arm.release()
    with Client(daemon.endpoint) as guest:
        guest.freedrive()
    comes_to_hold(other)
    Client(daemon.endpoint).move_to(UP, relative_to="base", wait=False)  # never closed
    gc.collect()
    assert other.daemon().lease_holder is None
    assert other.wait_for_move().move.status == "arrived"


def test_a_client_killed_during_a_twist_leaves_the_arm_holding(daemon, arm):
    with streaming(daemon, arm) as process:
        process.kill()
        process.wait()
        last = arm.state().pose
    assert comes_to_hold(arm).pose.distance_to(last) < 0.01
    until(lambda: arm.daemon().lease_holder is None, "the lease to lapse")


def test_a_client_that_was_frozen_is_told_and_does_not_move_the_arm(daemon, arm):
    with streaming(daemon, arm) as process:
        process.send_signal(signal.SIGSTOP)
        until(lambda: arm.daemon().lease_holder is None, "the lease to lapse")
        held = comes_to_hold(arm)
        process.send_signal(signal.SIGCONT)
        assert "lease lapsed" in process.communicate(timeout=30)[1]
    assert arm.state().last_request == held.last_request


def test_a_takeover_causes_no_jump_and_the_loser_is_told(daemon, arm):
    with streaming(daemon, arm) as policy, arm.subscribe() as subscription:
        arm.take_control(force=True)
        assert "Another client took control" in policy.communicate(timeout=30)[1]
        end = comes_to_hold(arm).tick
        states = [next(subscription)]
        states += islice(subscription, end - states[0].tick)
    steps = np.diff([state.time for state in states])[:, None]
    velocity = np.diff([state.reference_pose.position for state in states], axis=0) / steps
    acceleration = np.diff([state.reference_twist[:3] for state in states], axis=0) / steps
    assert velocity[0, 1] > 0.04
    assert np.abs(velocity).max() < 0.06
    assert np.abs(acceleration).max() < 10


def test_the_loser_of_a_takeover_commands_again_only_after_enable(arm, other):
    other.take_control(force=True)
    other.release()
    for _ in range(2):
        with fails_with("lease_taken"):
            arm.freedrive()
    assert arm.state().mode != "freedrive"
    arm.enable()
    arm.freedrive()


def test_stop_gets_through_a_flood(daemon, arm, other):
    arm.release()
    twist = msgspec.msgpack.encode({"op": "servo_twist", "twist": SIDEWAYS, "quiet": True})
    over = threading.Event()
    with raw(zmq.DEALER, daemon.endpoint, sndtimeo=10_000) as socket:

        def flood():
            while not over.wait(0.005):
                for _ in range(200):
                    socket.send(twist)

        thread = threading.Thread(target=flood)
        thread.start()
        try:
            until(lambda: other.state().twist[1] > 0.045, "the tool to move")
            other.stop()
            assert comes_to_hold(other).stopped
        finally:
            over.set()
            thread.join()
        assert msgspec.msgpack.decode(socket.recv())["error"] in ("rate_limited", "busy", "stopped")


def test_timestamps_work_from_a_machine_whose_clock_differs(daemon, arm, monkeypatch):
    arm.release()
    skewed = SimpleNamespace(monotonic=lambda: time.monotonic() + 5000, sleep=time.sleep)
    monkeypatch.setattr(session, "time", skewed)
    monkeypatch.setattr(remote, "time", skewed)
    with Client(daemon.endpoint) as far:
        start = far.state().pose
        assert abs(far.now() - time.monotonic()) < 0.1
        heights = np.linspace(0.002, 0.02, 10)
        poses = [Pose(position=[0, 0, height]) @ start for height in heights]
        far.servo_chunk(far.now() + 30 * heights, poses)
        until(lambda: far.state().pose.distance_to(poses[-1]) < 0.003, "the chunk to be followed")
    monkeypatch.undo()


def test_a_subscriber_gets_every_tick_or_by_choice_only_the_newest(arm):
    with arm.subscribe() as every, arm.subscribe(newest_only=True) as newest:
        first = next(every).tick
        until(lambda: arm.state().tick > first + 300)
        assert next(newest).tick > first + 100
        assert [state.tick for state in islice(every, 300)] == list(range(first + 1, first + 301))


def test_threads_may_share_a_client(arm):
    ticks = []
    threads = [
        threading.Thread(target=lambda: ticks.extend(arm.state().tick for _ in range(50)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(ticks) == 200


def test_a_client_can_build_the_daemons_model(arm):
    from controlsvc import Model

    model = Model.from_urdf(arm.urdf().urdf, tool=arm.describe().tool)
    state = arm.state()
    assert (model.pose(state.q) @ state.tool_offset).distance_to(state.pose) < 1e-9


def test_a_second_daemon_on_the_endpoint_is_refused(daemon, arm, tmp_path):
    with fails_with("endpoint_in_use"), running(tmp_path, "panda", "--endpoint", daemon.endpoint):
        pass
    assert arm.daemon().pid == daemon.process.pid


@pytest.mark.parametrize(
    ("script", "words"), [("client.py", "Back within"), ("raw_zeromq.py", "move_to: arrived")]
)
def test_the_example_runs(daemon, arm, script, words):
    arm.release()
    command = [sys.executable, ROOT / "examples" / script, daemon.endpoint]
    assert words in subprocess.check_output(command, text=True, timeout=60)


def test_without_a_daemon_a_call_gives_up_and_says_so(monkeypatch):
    assert session.PATIENCE_S + session._HEARTBEAT_S < 2.0
    monkeypatch.setattr(session, "PATIENCE_S", 0.1)
    endpoint = f"ipc://@controlsvc-nobody-{os.getpid()}"
    with Client(endpoint) as arm, pytest.raises(NoDaemon, match="controlsvc run"):
        arm.servo(UP)
    with fails_with("client_closed"):
        arm.state()


def test_a_trajectory_of_10000_points_is_run_or_refused_by_its_point(arm):
    times = np.linspace(0, 1.5, 10_000)
    qs = arm.state().q + np.outer(1 - np.cos(np.pi * times / 1.5), np.full(7, 0.05))
    astray = qs.copy()
    astray[5000, 2] += 0.1
    with pytest.raises(Refused, match="point 5000 "):
        arm.follow_trajectory(times, astray)
    assert arm.follow_trajectory(times, qs).q == pytest.approx(qs[-1], abs=0.005)


def test_a_torque_expires_though_the_lease_is_kept(arm):
    arm.servo_torque(np.eye(7)[0])
    until(lambda: arm.state().mode == "hold", "the torque to expire")
    assert arm.daemon().lease_holder is not None


def test_a_links_task_is_commanded_and_read_through_the_daemon(arm):
    elbow = arm.add_task("link4", "y")
    state = elbow.move_to(Pose(position=[0, 0.05, 0]), relative_to="base")
    assert (state.task.link, state.pose.position[1]) == ("link4", pytest.approx(0.05, abs=0.002))
    elbow.remove()
    assert arm.state().tasks == {}
