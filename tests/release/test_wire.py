"""Each released client with today's daemon, and today's client with each released daemon."""

import os
import subprocess
import sys

import msgspec
import numpy as np
import pytest
import zmq

from controlsvc import Client, State
from controlsvc.driver import DriverInfo, SensorStatus
from controlsvc.errors import InvalidInput
from controlsvc.link.faults import FaultCode
from controlsvc.link.report import Reporter
from controlsvc.link.tick import TICK, Cause, MoveStatus
from controlsvc.names import Law, Limit, Mode, Phase
from controlsvc.protocol import DEFAULT_ENDPOINT, PROTOCOL, messages
from controlsvc.protocol.description import DaemonInfo, Description, RobotModel
from controlsvc.robot import load_robot
from tests.release.pins import FIRST, RELEASES, WITH_GROUPS, WITH_LEADERS, WITH_TASKS
from tests.service.live import take_home, until

POSE = {"position": [0.4, 0.0, 0.5], "quat_xyzw": [1.0, 0.0, 0.0, 0.0]}
SIX = [0.0, 0.0, 0.1, 0.0, 0.0, 0.0]
POINT = [0.5, 0.0, 0.2]
SHAPES = [
    {"shape": "sphere", "center": POINT, "radius": 0.1, "velocity": POINT},
    {"shape": "capsule", "start": POINT, "end": SIX[:3], "radius": 0.1},
    {"shape": "box", "center": POINT, "size": [0.1, 0.2, 0.3], "quat_xyzw": POSE["quat_xyzw"]},
    {"shape": "plane", "point": POINT, "normal": [1.0, 0.0, 0.0]},
]
TIMED = {"times": [1.0, 2.0], "qs": [SIX, SIX]}
PAIR = {"first": "left", "second": "right"}
ENVELOPE = {"id": "a", "lease": "b", "boot_id": "c", "expires": 1.0, "quiet": True}
BARE = ("enable", "stop", "clear_fault", "freedrive", "describe", "state", "urdf", "renew")
# Each op's required fields, then its optional ones.
EPISODE_OPS = {
    "set_episode_task": ({"task": "lift"}, {}),
    "start_episode": ({}, {"task": "lift"}),
    "mark_episode": ({}, {"label": "up"}),
    "end_episode": ({}, {"success": True}),
    "episode": ({}, {}),
    "discard_episode": ({}, {}),
}
OPS = {
    **{op: ({}, {}) for op in (*BARE, "release")},
    "disable": ({}, {"force": True}),
    "take_control": ({}, {"force": True}),
    "move_to": (
        {"pose": POSE},
        {"speed": 0.1, "timeout": 2.0, "relative_to": "tool", "stop_force": 5.0},
    ),
    "move_joints": ({"q": SIX}, {"speed": 0.1, "timeout": 2.0, "detour": True}),
    "servo": (
        {"pose": POSE},
        {"twist": SIX, "acceleration": SIX, "time": 1.0, "relative_to": "base", "wrench": SIX}
        | {"force_axes": ["x", "y", "z", "rx", "ry", "rz"], "task_quat_xyzw": POSE["quat_xyzw"]},
    ),
    "servo_twist": ({"twist": SIX}, {"frame": "tool"}),
    "servo_chunk": ({"times": [1.0, 2.0], "poses": [POSE, POSE]}, {"gripper_widths": [0.0, 0.1]}),
    "gripper": ({"width": 0.02}, {"force": 5.0}),
    "set_law": ({"law": "block"}, {"bandwidth": 10.0}),
    "set_impedance": ({"stiffness": SIX}, {"damping_ratio": 0.7}),
    "set_joint_impedance": ({"stiffness": None}, {"stiffness": SIX, "damping_ratio": 0.7}),
    "set_payload": ({"mass": 0.5}, {"center": [0.0, 0.0, 0.1]}),
    "set_tool": ({"pose": POSE}, {}),
    "set_gravity": ({"gravity": [0.0, 0.0, -9.8]}, {}),
    # Since 0.3.0.
    "move_through": ({"poses": [POSE, POSE]}, {"speed": 0.1, "blend": 0.02}),
    "servo_joints": ({"q": SIX}, {"qd": SIX, "qdd": SIX, "time": 1.0}),
    "servo_joint_chunk": (TIMED, {"gripper_widths": [0.0, 0.1]}),
    "follow_trajectory": (TIMED, {"qds": [SIX, SIX], "first": 2, "more": True}),
    "servo_torque": ({"tau": SIX}, {}),
    "servo_extra_torque": ({"tau": SIX}, {}),
    "set_axes": ({"axes": ["x", "rz"]}, {}),
    "set_posture": ({"q": None}, {"q": SIX}),
    "add_task": ({"link": "link4"}, {"axes": ["z"]}),
    "grasp": (PAIR, {"squeeze": 5.0}),
    "remove_task": ({"task": 1}, {}),
    "set_obstacles": ({"obstacles": []}, {"obstacles": SHAPES}),
    "set_held_object": ({"shapes": []}, {"shapes": SHAPES[1:3]}),
    "allow_contact": (PAIR, {"allowed": False}),
    # Since 0.4.0.
    "tare": ({}, {}),
    "weigh": ({}, {"empty": True}),
    "teleoperate": (
        {"leader": "left"},
        {"follower": "right", "feedback": 0.5, "scale": 2.0, "relative": True},
    ),
    "clutch": ({}, {"pressed": False}),
    "drag": ({"pose": POSE}, {}),
    **EPISODE_OPS,
}
# Since 0.2.0 all others may name a group.
WITHOUT_GROUP = ("describe", "state", "urdf", "renew", "release", "take_control", *EPISODE_OPS)
NUMBERED = {
    Mode: "disabled hold cartesian joint freedrive fault lowering torque",
    Law: "full block impedance",
    MoveStatus: "none moving arrived contact replaced stopped faulted timed_out blocked slipped",
    Limit: "position velocity torque torque_rate tool_speed workspace table contact_force "
    "overload slow_loop payload reach too_fast acceleration clearance ringing",
    Cause: "none reach limit friction load obstacle no_way held unsteady slow_loop too_heavy",
    Phase: "none approaching coupled clutched",
    SensorStatus: "none sound saturated invalid",
    FaultCode: "none overspeed missed_ticks infeasible_limits torque_rate_saturated collision "
    "overheat overload runaway drive_error drive_silent drive_off not_finite internal_error "
    "bad_reading joint_stuck encoder_reversed wrong_gravity sensor_stale sensor_saturated "
    "sensor_invalid sensor_implausible leader_silent leader_jumped",
}


def test_the_protocol_and_the_endpoint_stay():
    assert (PROTOCOL, DEFAULT_ENDPOINT) == (1, "tcp://127.0.0.1:7420")


@pytest.mark.parametrize("kind", NUMBERED)
def test_names_on_the_wire_keep_their_numbers_in_records(kind):
    for number, name in enumerate(NUMBERED[kind].split()):
        assert kind(number).name.lower() == name


@pytest.mark.parametrize("encode", [msgspec.json.encode, msgspec.msgpack.encode])
@pytest.mark.parametrize("op", OPS)
def test_a_released_message_is_understood_and_needs_nothing_new(op, encode):
    required, optional = OPS[op]
    group = {} if op in WITHOUT_GROUP else {"group": "left"}
    for given in (required, required | optional, required | group):
        fields = messages.decode(encode({"op": op, **given, **ENVELOPE}))
        assert msgspec.to_builtins(messages.take_envelope(fields)).items() >= ENVELOPE.items()
        # Also what today's client sends for it: the released daemon refuses any other field.
        sent = msgspec.json.decode(msgspec.json.encode(messages.parse_op(fields)))
        assert sent == {"op": op, **given}


@pytest.mark.parametrize("op", ["move_to", "servo"])
def test_a_released_message_for_an_added_task_is_understood(op):
    message = {"op": op, "pose": POSE, "task": 3}
    assert msgspec.json.decode(msgspec.json.encode(messages.parse_op(dict(message)))) == message


@pytest.mark.parametrize(
    ("code", "frame"),
    [
        ("bad_message", b"[]"),
        ("unknown_op", b'{"op": "dance"}'),
        ("unknown_field", b'{"op": "stop", "now": true}'),
        ("missing_field", b'{"op": "gripper"}'),
        ("invalid_value", b'{"op": "gripper", "width": -1}'),
        ("wrong_length", b'{"op": "servo_twist", "twist": [0]}'),
        ("not_finite", b'{"op": "gripper", "width": NaN}'),
    ],
)
def test_a_bad_message_keeps_its_code(code, frame):
    with pytest.raises(InvalidInput) as caught:
        messages.parse_op(messages.decode(frame))
    assert caught.value.code == code


def missing(released, today, path=""):
    """The fields of a released reply that today's lacks, or gives another type."""
    if released is None or today is None:
        return []
    if type(today) is not type(released):
        return [path]
    if isinstance(released, list):
        return missing(released[0], today[0], f"{path}[]") if released and today else []
    if not isinstance(released, dict):
        return []
    absent = [f"{path}.{key}" for key in released.keys() - today.keys()]
    shared = released.keys() & today.keys()
    return absent + [
        p for key in shared for p in missing(released[key], today[key], f"{path}.{key}")
    ]


@pytest.mark.parametrize(
    ("release", "robot"),
    [
        (FIRST, "daemon"),
        *((release, "two_arms") for release in (FIRST, WITH_GROUPS, WITH_TASKS)),
        (WITH_LEADERS, "led"),
    ],
    ids=str,
)
def test_todays_replies_have_every_released_field(release, robot, request):
    daemon = request.getfixturevalue(robot)
    asked = {
        "refusal": {"op": "gripper"},
        "take_control": {"op": "take_control", "id": 7, "force": True},
        "command": {"op": "enable"},
        **{op: {"op": op} for op in ("describe", "urdf", "state", "renew", "release")},
    }
    replies = release.pinned("replies")
    with zmq.Context.instance().socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 10_000, 0
        socket.connect(daemon.endpoint)
        for name, message in asked.items():
            socket.send_json(message)
            reply = socket.recv_json()
            assert reply["ok"] == replies[name]["ok"], reply
            assert missing(replies[name], reply, name) in ([], ["state.state.tasks"])


def test_todays_state_has_every_released_field_of_a_task(two_arms):
    """`tasks` is only sent while there are any, so the other tests excuse it."""
    with Client(two_arms.endpoint) as robot:
        take_home(robot)
        task = robot.group("left").add_task("left_link4", "z")
        reply = robot._session.ask({"op": "state"})
        task.remove()
    assert reply["state"]["tasks"]
    assert not missing(WITH_TASKS.pinned("replies")["state"]["state"], reply["state"])


def test_todays_replies_have_every_released_field_of_a_coupling_and_an_episode(led):
    replies = WITH_LEADERS.pinned("replies")
    with Client(led.endpoint) as robot:
        take_home(robot)
        robot.teleoperate("leader", "follower")
        for op in filter(replies.get, EPISODE_OPS):
            required, optional = EPISODE_OPS[op]
            reply = robot._session.tell({"op": op, **required, **optional})
            assert not missing(replies[op], reply, op)
        until(lambda: robot.state().episode.number == reply["episode"]["number"])
        until(lambda: robot.state().episode.ending)
        state = robot._session.ask({"op": "state"})["state"]
    follower = state["groups"]["follower"]
    assert all([follower["coupling"], follower["sensor"], state["inputs"], state["episode"]])
    assert not missing(replies["coupled"]["state"], state)


def with_released_client(released, program, *arguments, given=b""):
    prologue = f"import controlsvc; assert controlsvc.__file__.startswith({str(released)!r})\n"
    return subprocess.run(
        [sys.executable, "-c", prologue + program, *arguments],
        input=given,
        cwd=released,
        env=os.environ | {"PYTHONPATH": str(released / "client")},
        stdout=subprocess.PIPE,
        check=True,
        timeout=60,
    ).stdout


def test_the_released_client_commands_and_watches_todays_daemon(released, daemon):
    program = """
import sys
with controlsvc.Client(sys.argv[1]) as arm, arm.subscribe() as states:
    arm.take_control(force=True)
    arm.enable()
    moved = arm.move_to(controlsvc.Pose(position=[0, 0, 0.005]), relative_to="base").move
    print(arm.describe().name, arm.daemon().driver, len(arm.urdf().armature), len(next(states).q))
    print(moved.status)
"""
    printed = with_released_client(released, program, daemon.endpoint)
    assert printed.split() == b"panda sim 7 7 arrived".split()


@pytest.mark.parametrize("release", RELEASES[1:], ids=str)
def test_the_released_client_commands_and_watches_todays_groups(released, two_arms):
    program = """
import sys
with controlsvc.Client(sys.argv[1]) as robot, robot.subscribe() as states:
    robot.take_control(force=True)
    robot.enable()
    robot.move_home()
    arm = robot.group("right")
    arm.gripper(0.05)
    moved = arm.move_to(controlsvc.Pose(position=[0, 0, 0.005]), relative_to="base").move
    print(*robot.describe().groups, arm.describe().tool, len(next(states).group("left").q))
    print(moved.status)
"""
    printed = with_released_client(released, program, two_arms.endpoint)
    assert printed.split() == b"left right right_tool 6 arrived".split()


@pytest.mark.parametrize("release", RELEASES[2:], ids=str)
def test_the_released_client_sets_obstacles_and_watches_a_task_of_todays(released, two_arms):
    program = """
import sys
from controlsvc.shapes import Sphere
with controlsvc.Client(sys.argv[1]) as robot:
    robot.take_control(force=True)
    robot.enable()
    robot.move_home()
    robot.set_obstacles([Sphere([2, 0, 0], 0.1)])
    elbow = robot.group("left").add_task("left_link4", "z")
    print(len(robot.state().tasks), elbow.state().task.link)
    elbow.remove()
    robot.set_obstacles([])
"""
    assert with_released_client(released, program, two_arms.endpoint).split() == [
        b"1",
        b"left_link4",
    ]


@pytest.mark.parametrize("release", RELEASES[3:], ids=str)
def test_the_released_client_teleoperates_and_records_with_todays_daemon(released, led):
    program = """
import sys
with controlsvc.Client(sys.argv[1]) as robot:
    robot.take_control(force=True)
    robot.enable()
    robot.move_home()
    arm = robot.group("follower")
    arm.tare()
    print(arm.weigh() < 0.1, arm.state().sensor.status, len(robot.state().inputs["gello"].q))
    robot.teleoperate("leader", "follower")
    robot.start_episode("lift")
    robot.clutch()
    print(arm.state().coupling.phase, robot.end_episode(success=True).saved)
"""
    printed = with_released_client(released, program, led.endpoint)
    assert printed.split() == b"True sound 6 clutched True".split()


def test_todays_client_reads_the_released_daemons_coupling_and_episode(monkeypatch):
    replies = WITH_LEADERS.pinned("replies")
    state = State.from_wire(replies["coupled"]["state"])
    follower = state.group("follower")
    assert (follower.coupling.leader, follower.sensor.status) == ("leader", "sound")
    assert (len(state.inputs["gello"].q), state.episode.ending) == (6, "ended")
    with Client(f"ipc://@controlsvc-unused-{os.getpid()}") as arm:
        monkeypatch.setattr(arm._session, "tell", lambda message: replies[message["op"]])
        status = arm.episode()
    assert (status.task, status.marks, status.success) == ("lift", 1, True)


def every_kind_of_state(robot="yam"):
    """Today's published maps for each fault and each move's status, with all limits active."""
    robot = load_robot(robot)
    reporter = Reporter(robot, DriverInfo(max_stiffness=(), max_damping=()))
    record = np.zeros(1, TICK)
    group = record["groups"][:, : len(robot.groups)]
    record["limits"] = group["limits"] = 1
    for index in range(max(len(FaultCode), len(MoveStatus), len(Mode))):
        record["fault"]["code"] = 1 + index % (len(FaultCode) - 1)
        group["move"]["status"] = 1 + index % (len(MoveStatus) - 1)
        record["mode"] = group["mode"] = index % len(Mode)
        group["law"] = index % len(Law)
        yield msgspec.msgpack.decode(msgspec.msgpack.encode(reporter.wire(record)))


def later(wire):
    """As a later daemon might publish it."""
    parts = {name: wire[name] | {"new": [1]} for name in ("move", "gripper", "pose") if wire[name]}
    parts["move"]["status"] = "new"
    if "fault" in wire:  # a group has none of its own
        parts["fault"] = wire["fault"] | {"new": [1], "code": "new"}
    if "groups" in wire:
        parts["groups"] = {name: later(own) for name, own in wire["groups"].items()}
    return wire | parts | {"new": {"a": 1}, "mode": "new", "limits": ["new", "new:joint1"]}


def told(wire):
    return [wire["mode"], wire["fault"]["code"], wire["move"]["status"], wire["limits"]]


def test_the_released_client_reads_all_that_today_or_a_later_daemon_can_publish(release, released):
    wires = list(every_kind_of_state(release.robot_source))
    lacking = missing(release.pinned("replies")["state"]["state"], wires[0])
    assert lacking in ([], [".tasks"], [".episode"])  # the gateway adds that, given a folder
    wires.append(later(wires[0]))
    program = """
import sys, msgspec
states = map(controlsvc.State.from_wire, msgspec.msgpack.decode(sys.stdin.buffer.read()))
told = [[s.mode, s.fault.code, s.move.status, s.limits] for s in states]
sys.stdout.buffer.write(msgspec.json.encode(told))
"""
    printed = with_released_client(released, program, given=msgspec.msgpack.encode(wires))
    assert msgspec.json.decode(printed) == list(map(told, wires))


def test_todays_client_reads_a_later_daemons_state(release):
    wire = later(next(every_kind_of_state(release.robot_source)))
    state = State.from_wire(wire)
    assert [state.mode, state.fault.code, state.move.status, list(state.limits)] == told(wire)


def test_todays_client_reads_the_released_daemons_replies(release, monkeypatch):
    replies = release.pinned("replies")
    with Client(f"ipc://@controlsvc-unused-{os.getpid()}") as arm:
        monkeypatch.setattr(arm._session, "ask", lambda message: replies[message["op"]])
        state, answers = arm.state(), (arm.describe(), arm.daemon(), arm.urdf())
    wire = replies["state"]["state"]
    assert (state.fault.code, state.move.status) == ("missed_ticks", "faulted")
    assert (state.tick, state.q.tolist()) == (wire["tick"], wire["q"])
    assert list(state.groups) == list(answers[0].groups) == list(wire.get("groups", ()))
    for name, own in state.groups.items():
        assert own.pose.position.tolist() == wire["groups"][name]["pose"]["position"]
        assert len(own.q) == len(answers[0].group(name).joint_names) == 6
    assert tuple(map(type, answers)) == (Description, DaemonInfo, RobotModel)
    assert (answers[1].version, answers[0].name, answers[2].urdf) == (*release, b"<robot/>")
