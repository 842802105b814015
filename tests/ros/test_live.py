"""`controlsvc ros` as a process, between a daemon and a participant of its own, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from controlsvc import Client
from tests.cli.shell import controlsvc
from tests.ros import peer as ros
from tests.service.live import running, take_home, until


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def log(self):
        return self._log.read_text()

    def logs(self, text):
        until(lambda: text in self.log or self.process.poll(), f"{text!r} in the bridge's log")
        assert text in self.log


@contextmanager
def bridging(folder, endpoint, *options, **variables):
    command = [sys.executable, "-m", "controlsvc", "ros", "--endpoint", endpoint, *options]
    env = os.environ | {"ROS_DOMAIN_ID": str(ros.DOMAIN), **variables}
    with open(folder / "bridge", "wb") as log:
        process = subprocess.Popen(command, stderr=log, env=env)
    bridge = Running(process, folder / "bridge")
    try:
        bridge.logs(f"ROS domain {ros.DOMAIN} on lo")
        yield bridge
    finally:
        process.kill()
        process.wait()
        print(bridge.log)
    assert "Traceback" not in bridge.log


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with running(tmp_path_factory.mktemp("daemon"), "yam") as launched:
        yield launched
        with Client(launched.endpoint) as client:
            client.take_control(force=True)
            client.disable(force=True)  # quicker than being lowered


@pytest.fixture
def arm(daemon):
    """It watches a YAM that is enabled, at home, and in nobody's control."""
    with Client(daemon.endpoint) as client:
        take_home(client)
        client.release()
        yield client


@pytest.fixture
def bridge(tmp_path, daemon, arm):
    with bridging(tmp_path, daemon.endpoint, "--accept-commands") as started:
        yield started


@pytest.fixture
def peer():
    return ros.Peer()


def stream(publish, message, done):
    """Send what `message` makes, about 50 times a second, until `done`."""
    until(lambda: (publish(message()), time.sleep(0.01), done())[-1], "the stream's effect")


def test_a_late_peer_reads_the_state_and_runs_a_trajectory(bridge, arm, peer):
    urdf = until(peer.subscribe("/robot_description", "std_msgs/String", ros.LATCHED)).data
    fixed = until(peer.subscribe("/tf_static", "tf2_msgs/TFMessage", ros.LATCHED)).transforms
    moving = until(peer.subscribe("/tf", "tf2_msgs/TFMessage")).transforms
    assert urdf.count("<link ") == 1 + len({each.child_frame_id for each in (*fixed, *moving)})
    assert until(peer.subscribe("/wrench", "geometry_msgs/WrenchStamped")).header.frame_id == "tool"
    states = peer.subscribe("/joint_states", "sensor_msgs/JointState", ros.SENSOR_DATA)
    before = time.time()
    state = until(states)
    stamp = state.header.stamp.sec + 1e-9 * state.header.stamp.nanosec
    assert before - 5 < stamp < time.time()
    assert state.name[:6] == [f"joint{i}" for i in range(1, 7)]
    assert state.position[:6] == pytest.approx(arm.state().q, abs=0.005)

    start, way = state.position[:6], np.array([0.3, -0.1, 0.05, 0.1, -0.2, 0.25])
    times = np.linspace(0, 1.5, 31)
    qs = start + np.outer(0.5 - 0.5 * np.cos(np.pi * times / 1.5), way)
    publish = peer.publisher("/joint_trajectory", "trajectory_msgs/JointTrajectory")
    publish(ros.trajectory(state.name[5::-1], times, qs[:, ::-1]))
    bridge.logs("The trajectory ended: arrived")
    assert arm.state().q == pytest.approx(start + way, abs=0.005)
    assert until(states).position[:6] == pytest.approx(start + way, abs=0.005)
    until(lambda: arm.daemon().lease_holder is None, "the bridge to let go")

    (endpoint,) = states.reader.get_matched_publications()
    announced = states.reader.get_matched_publication_data(endpoint).qos[ros.Policy.Userdata].data
    assert announced.decode() == f"typehash={ros.STORE.hash_rihs01(state.__msgtype__)};"


def test_a_stream_yields_to_a_takeover_and_a_stop_and_ends_with_its_publisher(bridge, arm, peer):
    publish = peer.publisher("/target_twist", "geometry_msgs/TwistStamped", ros.SENSOR_DATA)

    def rising():
        return ros.twist("base", [0, 0, 0.02])

    def rises():
        height = arm.state().pose.position[2]
        stream(publish, lambda: ros.twist("base", [0, 0, 0]), lambda: arm.state().mode != "hold")
        stream(publish, rising, lambda: arm.state().pose.position[2] > height + 0.005)

    rises()
    arm.take_control(force=True)
    stream(publish, rising, lambda: "lease_taken" in bridge.log)
    arm.release()
    stream(publish, rising, lambda: "This stream was interrupted" in bridge.log)
    assert (arm.state().mode, arm.daemon().lease_holder) == ("hold", None)

    rises()
    arm.stop()
    stream(publish, rising, lambda: ": stopped: " in bridge.log and not arm.daemon().lease_holder)
    arm.enable()  # which would be refused if the bridge kept the lease
    arm.release()

    rises()
    until(lambda: arm.state().mode == "hold" and not arm.daemon().lease_holder, "a hold")
    assert arm.state().fault is None


def test_what_cannot_be_read_is_refused_and_the_end_stops_a_trajectory(bridge, arm, peer):
    names, home = arm.describe().joint_names, arm.state().q
    topic = "/joint_trajectory", "trajectory_msgs/JointTrajectory"
    publish = peer.publisher(*topic)
    publish(ros.trajectory(names, 0.01 * np.arange(10_001), [home] * 10_001))
    bridge.logs("too_large: The trajectory has 10001 points")
    publish(ros.encoded(ros.trajectory(["XXXX"], [1], [[0]])).replace(b"XXXX", b"\xff" * 4))
    bridge.logs("bad_message: The message cannot be read")
    joints = peer.publisher("/robot_joint_commands", "sensor_msgs/JointState")
    stream(joints, lambda: ros.joint_state(["j"] * 9000, []), lambda: "bytes, and" in bridge.log)
    diagnostics = peer.subscribe("/diagnostics", "diagnostic_msgs/DiagnosticArray")
    (status,) = until(diagnostics).status
    assert (status.level, status.message, status.hardware_id) == (0, "hold", "yam")
    assert "too_large" in {pair.key: pair.value for pair in status.values}["last_refusal"]
    assert arm.state().q == pytest.approx(home, abs=0.005)

    publish(ros.trajectory(names, [60], [home + 0.3]))
    bridge.logs("Began a trajectory")
    bridge.process.send_signal(signal.SIGTERM)
    assert bridge.process.wait(30) == 0
    assert arm.state().stopped
    assert arm.daemon().lease_holder is None


def test_by_default_it_only_watches_and_no_dds_setting_counts(tmp_path, daemon, peer):
    unusable = "<CycloneDDS><Domain><NoSuchSetting/></Domain></CycloneDDS>"
    options = "--namespace", "lab/arm", "--frame-prefix", "a/", "--ros2-control"
    with bridging(tmp_path, daemon.endpoint, *options, CYCLONEDDS_URI=unusable):
        pose = until(peer.subscribe("/lab/arm/tool_pose", "geometry_msgs/PoseStamped"))
        assert pose.header.frame_id == "a/base"
        states = peer.subscribe("/lab/arm/robot_joint_states", "sensor_msgs/JointState")
        assert until(states).name[-1] == "gripper"
        published, subscribed = peer.topics_of_publisher(states.reader)
        topics = "robot_joint_states", "tool_pose", "wrench"
        assert published == {"rt/diagnostics", *(f"rt/lab/arm/{name}" for name in topics)}
        assert not subscribed


def test_every_socket_of_a_domain_is_bound_to_loopback():
    """Cyclone alone would listen on every interface."""
    ros.loopback()
    devices, first = [], 7400 + 250 * ros.DOMAIN  # of the domain's ports, by the RTPS standard
    for path in filter(Path.is_socket, Path("/proc/self/fd").iterdir()):
        with socket.socket(fileno=os.dup(int(path.name))) as opened:
            if opened.family == socket.AF_INET and 0 <= opened.getsockname()[1] - first < 250:
                devices.append(opened.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16))
    assert devices == [b"lo\0"] * 2


def test_it_outlasts_a_daemon_but_not_its_robot(tmp_path, peer):
    endpoint = f"ipc://{tmp_path}/socket"
    diagnostics = peer.subscribe("/diagnostics", "diagnostic_msgs/DiagnosticArray")

    def reports(summary):
        until(lambda: (news := diagnostics()) and news.status[0].message == summary, summary)

    with ExitStack() as bridges:
        with running(tmp_path, "yam", "--endpoint", endpoint):
            bridge = bridges.enter_context(bridging(tmp_path, endpoint, "--accept-commands"))
            reports("disabled")
        reports("no_daemon")
        with running(tmp_path, "yam", "--endpoint", endpoint), Client(endpoint) as arm:
            bridge.logs("The daemon is back")
            publish = peer.publisher("/robot_joint_commands", "sensor_msgs/JointState")

            def opening():
                return ros.joint_state(["gripper"], [0.05])

            stream(publish, opening, lambda: "The arm is disabled" in bridge.log)
            arm.enable()
            arm.release()
            stream(publish, opening, lambda: abs(arm.state().gripper.width - 0.05) < 0.002)
            arm.take_control(force=True)
            arm.disable(force=True)
        with running(tmp_path, "yam", "--tool", "link6", "--endpoint", endpoint):
            assert bridge.process.wait(30) == 1
        assert "wrong_robot" in bridge.log


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--accept-commands", "--interface", "no_such"], "no_login"),
        (["--interface", "no_such"], "no interface 'no_such'"),
        (["--namespace", "2 arms"], "no ROS namespace"),
        (["--domain", "233"], "--domain"),
    ],
)
def test_bad_options_are_refused_before_anything_is_opened(tmp_path, options, words):
    result = controlsvc("ros", "--endpoint", f"ipc://{tmp_path}/none", *options, status=2)
    assert words in result.words


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cyclonedds", None)
    assert "pip install '.[ros]'" in controlsvc("ros", status=1).words
