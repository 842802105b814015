"""The gateway and the lease on a virtual clock, with the test in the part of the loop."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlsvc.errors import Refused
from controlsvc.protocol import commands
from controlsvc.protocol.description import DaemonInfo
from controlsvc.protocol.messages import MAX_BURST, MAX_MESSAGE_BYTES, MAX_MESSAGES_PER_S
from controlsvc.robot import load_robot
from controlsvc.service.gateway import Gateway, Incoming
from controlsvc.service.lease import Peer
from controlsvc.service.requests import MAX_WAITING, RequestQueue

ROBOT = load_robot("panda")
POLICY, OPERATOR = Peer(b"1", "policy"), Peer(b"2", "operator")
WATCHER = Peer(b"3", "screen", "watcher")
POSE = {"position": [0.3, 0, 0.5], "quat_xyzw": [1, 0, 0, 0]}
WINDOW = 4


class Bench:
    def __init__(self, episodes=None):
        self.now = 100.0
        self.loop = []  # the commands that reached it
        self.replies = []
        self.link_full = False
        self.requests = RequestQueue(self._transmit, WINDOW)
        self.gateway = Gateway(
            robot=ROBOT,
            daemon=DaemonInfo(version="0", driver="sim", pid=1, loop_pid=2, realtime_missing=()),
            state_endpoint="ipc://states",
            requests=self.requests,
            send=self._send,
            clock=lambda: self.now,
            episodes=episodes,
        )

    def _transmit(self, number, command):
        if not self.link_full:
            self.loop.append(command)
            assert number == len(self.loop)
        return not self.link_full

    def _send(self, route, body):
        self.route, self.body = route, body
        self.replies.append(json.loads(body) if body[:1] == b"{" else msgspec.msgpack.decode(body))

    def send_bytes(self, body, peer=POLICY):
        self.gateway.receive(Incoming(peer, [peer.address], body))

    def send(self, peer, op, **fields):
        self.send_bytes(msgspec.msgpack.encode({"op": op, **fields}), peer)

    def run_loop(self):
        while self.gateway.state.get("last_request") != len(self.loop):
            self.gateway.state = {"last_request": len(self.loop)}
            self.requests.acknowledge(len(self.loop))

    def call(self, peer, op, **fields):
        before = len(self.replies)
        self.send(peer, op, **fields)
        self.run_loop()
        assert len(self.replies) == before + 1
        return self.replies[-1]

    def wait(self, seconds):
        self.now += seconds
        self.gateway.keep_time()
        self.run_loop()

    def ops(self):
        return [command.__struct_config__.tag for command in self.loop]


@pytest.fixture
def bench():
    return Bench()


def test_a_command_is_answered_when_the_loop_has_run_it(bench):
    bench.send(POLICY, "enable", id="a")
    assert bench.loop == [commands.Enable()]
    assert bench.replies == []
    bench.run_loop()
    (reply,) = bench.replies
    assert (reply["ok"], reply["id"], reply["request"], reply["time"]) == (True, "a", 1, 100.0)


def test_a_refusal_survives_a_gap_in_the_records(bench):
    for _ in range(3):
        bench.send(POLICY, "freedrive")
    bench.requests.refuse(2, Refused("No.", code="wrong_mode"))
    bench.requests.acknowledge(3)
    assert [reply.get("error") for reply in bench.replies] == [None, "wrong_mode", None]


@pytest.mark.parametrize("refused", [None, 1, 3])
def test_a_long_trajectory_reaches_the_loop_in_pieces_and_is_answered_once(bench, refused):
    bench.send(POLICY, "follow_trajectory", times=[*range(300)], qs=[[0] * 7] * 300)
    pieces = [(piece.first, len(piece.times), piece.more) for piece in bench.loop]
    assert pieces == [(0, 128, True), (128, 128, True), (256, 44, False)]
    for number in range(refused or 4, 4):
        bench.requests.refuse(number, Refused(f"Piece {number}.", code="too_fast"))
    bench.run_loop()
    (reply,) = bench.replies
    assert reply.get("message", reply.get("request")) == (f"Piece {refused}." if refused else 3)


def test_a_quiet_command_is_answered_only_if_refused(bench):
    for _ in range(2):
        bench.send(POLICY, "servo", pose=POSE, quiet=True)
    bench.requests.refuse(2, Refused("No.", code="wrong_mode"))
    bench.run_loop()
    assert [reply["error"] for reply in bench.replies] == ["wrong_mode"]


def test_a_state_reflects_its_senders_earlier_commands_but_waits_for_no_others(bench):
    bench.run_loop()
    bench.send(POLICY, "servo", pose=POSE, quiet=True)
    bench.send(POLICY, "state")
    bench.send(WATCHER, "state")
    bench.run_loop()
    assert [reply["state"]["last_request"] for reply in bench.replies] == [0, 1]


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b" \r\n"])
def test_json_is_answered_in_json(bench, start):
    bench.send_bytes(start + b'{"op": "describe"}\r\n')
    reply = json.loads(bench.body)
    assert (reply["protocol"], reply["state_endpoint"]) == (1, "ipc://states")
    assert reply["robot"]["joint_limits"]["max_torque"] == [87] * 4 + [12] * 3


def servo(**changes):
    return msgspec.msgpack.encode({"op": "servo", "pose": POSE | changes})


BAD_MESSAGES = {
    "NaN": (servo(position=[0, float("nan"), 0]), "not_finite"),
    "NaN in JSON": (b'{"op": "gripper", "width": NaN}', "not_finite"),
    "zero quaternion": (servo(quat_xyzw=[0, 0, 0, 0]), "bad_quaternion"),
    "short position": (servo(position=[0, 0]), "wrong_length"),
    "text for a number": (servo(position=[0, 0, "1"]), "invalid_value"),
    "unknown op": (b'{"op": "fly"}', "unknown_op"),
    "no op": (b"{}", "unknown_op"),
    "the daemon's own op": (b'{"op": "shutdown"}', "unknown_op"),
    "unknown field": (b'{"op": "move_joints", "q": [0], "sped": 1}', "unknown_field"),
    "unknown inner field": (servo(quat_wxyz=[1, 0, 0, 0]), "unknown_field"),
    "missing field": (b'{"op": "move_to"}', "missing_field"),
    "bad envelope": (b'{"op": "enable", "lease": 5}', "invalid_value"),
    "junk": (b"\xff\x00junk", "bad_message"),
    "empty": (b"", "bad_message"),
    "not a map": (b"[1, 2]", "bad_message"),
    "bad UTF-8": (b'{"op": "\xff"}', "bad_message"),
    "cut short": (servo()[:-3], "bad_message"),
    "a pickle": (b"\x80\x04\x95\x02\x00\x00\x00\x00\x00\x00\x00}\x94.", "bad_message"),
    "a length that lies": (b"\x81\xa1q\xdd\xff\xff\xff\xff", "bad_message"),
    "five deep": (b'{"op": "stop", "a": [[[[1]]]]}', "bad_message"),
    "very deep": (b'{"a": ' + b"[" * 60_000, "bad_message"),
    "too large": (b'{"op": "enable"}'.ljust(MAX_MESSAGE_BYTES + 1), "too_large"),
}


@pytest.mark.parametrize("name", BAD_MESSAGES)
def test_a_bad_message_gets_a_named_error_and_changes_nothing(bench, name):
    body, code = BAD_MESSAGES[name]
    bench.send_bytes(body)
    (reply,) = bench.replies
    assert (reply["ok"], reply["error"]) == (False, code)
    assert len(reply["message"]) < 400
    assert bench.loop == []
    assert bench.gateway.lease.holder is None


def test_the_largest_message_and_the_deepest_pass(bench):
    bench.send_bytes(b'{"op": "enable"}'.ljust(MAX_MESSAGE_BYTES))
    bench.send(POLICY, "servo_chunk", times=list(range(128)), poses=[POSE] * 128)
    assert bench.ops() == ["enable", "servo_chunk"]


def test_several_frames_are_refused_to_the_sender(bench):
    bench.gateway.receive(Incoming(POLICY, [b"1", b"", b"enable"], b'{"op": "enable"}'))
    assert (bench.route, bench.replies[0]["error"], bench.loop) == ([b"1", b""], "bad_message", [])


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from([*POSE]), inner),
    max_leaves=10,
)
FIELDS = st.sampled_from(
    ["pose", "q", "twist", "speed", "times", "id", "lease", "expires", "width"]
)
OPS = st.sampled_from(["servo", "move_joints", "servo_chunk", "gripper", "stop", "take_control"])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(op=OPS, fields=st.dictionaries(FIELDS, VALUES, max_size=3), junk=st.binary(max_size=40))
def test_every_message_gets_exactly_one_reply(op, fields, junk):
    bench = Bench()
    bench.call(POLICY, op, **fields)
    bench.send_bytes(junk)
    assert len(bench.replies) == 2


def test_a_second_commander_is_refused_until_the_first_lets_go(bench):
    bench.call(POLICY, "enable")
    refusal = bench.call(OPERATOR, "freedrive")
    assert (refusal["error"], refusal["lease"]) == ("lease_held", None)
    assert "policy" in refusal["message"]
    bench.call(OPERATOR, "release")
    assert bench.call(OPERATOR, "take_control")["error"] == "lease_held"
    bench.call(POLICY, "release")
    assert bench.call(OPERATOR, "freedrive")["ok"]
    assert bench.loop == [commands.Enable(), commands.LeaseEnded(), commands.Freedrive()]


def test_the_lease_lapses_one_second_after_its_holders_last_message(bench):
    bench.call(POLICY, "freedrive")
    bench.wait(0.9)
    bench.call(POLICY, "state")
    bench.wait(0.999)
    bench.call(OPERATOR, "state")
    assert bench.ops() == ["freedrive"]
    bench.wait(0.002)
    assert bench.loop[1:] == [commands.LeaseEnded(taken_over=False)]


def test_a_late_command_does_not_revive_its_lease(bench):
    lease = bench.call(POLICY, "enable")["lease"]
    bench.now += 1.001  # as when the gateway itself was held up
    reply = bench.call(POLICY, "servo", pose=POSE, lease=lease)
    assert (reply["error"], reply["lease_ended"]) == ("stale_lease", "lapsed")
    assert bench.ops() == ["enable", "lease_ended"]


def test_a_replayed_command_is_refused_under_its_senders_next_lease(bench):
    old = bench.call(POLICY, "enable")["lease"]
    bench.call(POLICY, "release")
    assert bench.call(POLICY, "enable")["lease"] not in (old, None)
    assert bench.call(POLICY, "servo", pose=POSE, lease=old)["error"] == "stale_lease"


def test_a_lease_moves_with_its_token_to_a_new_connection(bench):
    lease = bench.call(POLICY, "enable")["lease"]
    assert bench.call(Peer(b"9"), "freedrive", lease=lease)["lease"] == lease
    assert bench.ops() == ["enable", "freedrive"]


def test_a_command_for_an_earlier_daemon_is_refused(bench):
    earlier = Bench().call(POLICY, "enable")
    assert bench.call(POLICY, "enable", boot_id=earlier["boot_id"])["error"] == "stale_boot"
    assert bench.call(POLICY, "enable", lease=earlier["lease"])["error"] == "stale_lease"
    assert bench.loop == []


def test_a_command_is_refused_once_it_has_expired(bench):
    assert bench.call(POLICY, "enable", expires=99.999)["error"] == "expired"
    assert bench.call(POLICY, "enable", expires=float("nan"))["error"] == "expired"
    assert bench.call(POLICY, "enable", expires=100.0)["ok"]


def test_a_takeover_drops_the_losers_queue_and_tells_it(bench):
    lease = bench.call(POLICY, "enable")["lease"]
    for _ in range(WINDOW + 3):
        bench.send(POLICY, "servo", pose=POSE, quiet=True)
    bench.send(OPERATOR, "take_control", force=True)
    bench.run_loop()
    assert [reply.get("error") for reply in bench.replies[1:]] == ["lease_taken"] * 3 + [None]
    assert bench.loop[1 + WINDOW :] == [commands.LeaseEnded(taken_over=True)]
    assert bench.call(POLICY, "state", lease=lease)["lease_ended"] == "taken_over"


def test_the_loser_of_a_takeover_does_not_win_the_arm_back_by_streaming_on(bench):
    lease = bench.call(POLICY, "enable")["lease"]
    bench.call(OPERATOR, "take_control", force=True)
    bench.call(OPERATOR, "release")
    assert bench.call(POLICY, "servo", pose=POSE, lease=lease)["error"] == "lease_taken"
    assert bench.call(POLICY, "servo", pose=POSE)["error"] == "lease_taken"
    bench.call(POLICY, "take_control")
    assert bench.call(POLICY, "servo", pose=POSE)["ok"]


def test_a_release_does_not_drop_what_its_holder_sent_before(bench):
    for _ in range(WINDOW + 2):
        bench.send(POLICY, "gripper", width=0.01, quiet=True)
    bench.call(POLICY, "release")
    assert bench.ops() == ["gripper"] * (WINDOW + 2) + ["lease_ended"]


@pytest.mark.parametrize("op", ["enable", "disable", "clear_fault", "freedrive", "take_control"])
def test_a_watcher_cannot_command_even_with_the_token(bench, op):
    lease = bench.call(POLICY, "enable")["lease"]
    assert bench.call(WATCHER, op, lease=lease)["error"] == "watch_only"
    bench.call(WATCHER, "release", lease=lease)
    assert bench.ops() == ["enable"]


@pytest.mark.parametrize("peer", [POLICY, OPERATOR, WATCHER])
def test_stop_from_anyone_overtakes_a_flood(bench, peer):
    for _ in range(3 * MAX_BURST):
        bench.send(POLICY, "servo", pose=POSE, quiet=True)
    bench.send(peer, "stop", lease="stale", boot_id="stale", expires=0)
    bench.run_loop()
    assert bench.ops() == ["servo"] * WINDOW + ["stop"]
    assert {reply.get("error") for reply in bench.replies} == {"rate_limited", "stopped", None}


def test_a_flood_of_stops_does_not_pile_up(bench):
    for _ in range(500):
        bench.send(WATCHER, "stop")
    bench.run_loop()
    assert len(bench.loop) == WINDOW + 1
    assert [reply["ok"] for reply in bench.replies] == [True] * 500


@pytest.mark.parametrize(("share", "refused"), [(0.99, False), (2.0, True)])
def test_the_rate_limit_is_where_it_is_stated_and_for_one_connection(bench, share, refused):
    for _ in range(3 * MAX_BURST):
        bench.now += 1 / (share * MAX_MESSAGES_PER_S)
        bench.send(POLICY, "renew")
    assert any(reply.get("error") == "rate_limited" for reply in bench.replies) == refused
    assert bench.call(OPERATOR, "renew")["ok"]


def test_commands_wait_for_a_full_link_but_not_without_bound(bench):
    bench.link_full = True
    for _ in range(MAX_WAITING + 1):
        bench.now += 0.001
        bench.send(POLICY, "servo", pose=POSE, quiet=True)
    assert [reply["error"] for reply in bench.replies] == ["busy"]
    bench.link_full = False
    bench.run_loop()
    assert len(bench.loop) == MAX_WAITING


def test_a_second_shutdown_is_not_merged_with_the_first(bench):
    bench.link_full = True
    bench.send(POLICY, "freedrive")
    bench.gateway.shut_down(park=False)
    bench.gateway.shut_down(park=False)
    bench.link_full = False
    bench.run_loop()
    assert bench.ops() == ["shutdown", "shutdown"]
    assert bench.replies[0]["error"] == "shutting_down"


def test_a_watcher_is_told_the_shapes_that_the_loop_accepted(bench):
    def told():
        return bench.call(WATCHER, "surroundings")["surroundings"]

    ball = {"shape": "sphere", "center": [1.0, 0.0, 0.0], "radius": 0.1}
    bench.send(POLICY, "set_obstacles", obstacles=[ball])
    bench.send(WATCHER, "surroundings")
    assert bench.replies[-1]["surroundings"] == {"obstacles": [], "obstacles_age": 0, "held": {}}
    bench.run_loop()
    bench.call(POLICY, "set_held_object", shapes=[ball, ball])
    bench.wait(0.25)
    bench.send(POLICY, "set_obstacles", obstacles=[])
    bench.requests.refuse(len(bench.loop), Refused("No.", code="no_shapes"))
    bench.run_loop()
    bench.wait(2.0)  # the lease lapses
    assert told() == {"obstacles": [ball], "obstacles_age": 2.25, "held": {"": [ball, ball]}}
    bench.call(OPERATOR, "set_obstacles", obstacles=[])
    assert told()["obstacles"] == []
