"""What the page is told, and what it may ask."""

import dataclasses
import json
import math
import re

import msgspec
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from controlsvc import Pose
from controlsvc.client import session
from controlsvc.errors import Refused
from controlsvc.link import causes, faults
from controlsvc.protocol.messages import _OPS
from controlsvc.runtime import modes
from controlsvc.service.lease import Lease, Peer
from controlsvc.testing import Lockstep
from controlsvc.view import actions
from controlsvc.view.readout import recorded_readout, roll_pitch_yaw
from controlsvc.view.traces import LiveTraces
from controlsvc.view.wording import in_page_words


@pytest.fixture(scope="module")
def yam():
    with Lockstep("yam") as arm:
        return arm.describe(), arm.state()


def test_the_angles_give_the_orientation_back_also_where_two_are_one():
    upright = [Rotation.from_euler("xyz", (20, pitch, 50), degrees=True) for pitch in (90, -90)]
    for turn in (*Rotation.random(50, random_state=1), *upright):
        angles = roll_pitch_yaw(Pose(quat_xyzw=turn.as_quat()))
        assert (Rotation.from_euler("xyz", angles, degrees=True) * turn.inv()).magnitude() < 1e-3


def test_a_joint_tells_its_value_and_how_near_its_limit_is(yam):
    robot, state = yam
    ends = {"lower": (-1, -1, -1, 0, None, -1), "upper": (1, 1, 1, 0.5, None, 1)}
    robot = msgspec.structs.replace(
        robot,
        joint_limits=msgspec.structs.replace(robot.joint_limits, **ends),
        prismatic=(False, False, False, True, False, False),
    )
    state = dataclasses.replace(state, q=np.array([0.89, -0.91, 1.01, 0.1, 7, math.nan]))
    told = recorded_readout(robot, state, {"": {}})
    json.dumps(told, allow_nan=False)
    assert [tuple(joint.values()) for joint in told["groups"][""]["joints"]] == [
        ("51.0°", 0.945, False, "6.3° to max"),
        ("-52.1°", 0.045, True, "5.2° to min"),
        ("57.9°", 1.0, True, "0.6° past max"),
        ("100.0 mm", 0.2, False, "100.0 mm to min"),
        ("401.1°", None, False, "no limit"),
        ("nan°", None, False, ""),
    ]


def test_a_plot_keeps_a_spike_for_its_window_and_begins_anew_with_the_daemon(yam):
    traces = LiveTraces()

    def forces_after(times, force):
        for time in times:
            wrench = np.array([0, 0.6, 0.8, 9, 9, 9]) * force
            traces.add(dataclasses.replace(yam[1], time=time, external_wrench=wrench))
        return [each for each in traces.curves()[""]["force"] if each is not None]

    forces_after([100.01], 30)
    assert max(forces_after(np.arange(100.04, 114, 0.03), 2)) == 30
    assert set(forces_after(np.arange(114, 116, 0.03), 2)) == {2}
    assert forces_after([1.05], 5) == [5]


def daemons_advice():
    texts = [f"{a} {b}, then send clear_fault and enable." for a, b in faults._TEXTS.values()]
    texts += [*causes._TEXTS.values(), *modes._REMEDIES.values()]
    texts += [text for _, text in session._LOSSES.values()]
    lease = Lease(lambda _: None)
    lease.take(0, Peer(b"a"), None, force=False)
    with Lockstep("yam") as arm:
        arm.enable()
        arm.move_home()
        home = arm.describe().home
        for refused in (
            arm.disable,
            arm.clutch,
            lambda: arm.stop() or arm.move_joints(home),
            lambda: lease.take(0, Peer(b"b"), None, force=False),
            lambda: lease.take(0, Peer(b"b"), None, force=True) or lease.claim(0, Peer(b"a"), None),
        ):
            with pytest.raises(Refused) as caught:
                refused()
            texts.append(caught.value.message)
    return texts


def test_the_daemons_advice_names_the_pages_buttons_and_no_call():
    calls = "|".join(name for name in _OPS if "_" in name)
    of_programs = re.compile(rf"\b({calls}|send \w+|call \w+|with force)\b", re.IGNORECASE)
    texts = daemons_advice()
    assert sum(bool(of_programs.search(text)) for text in texts) > 30
    for text in texts:
        assert not of_programs.search(in_page_words(text, has_buttons=True))
        assert not of_programs.search(without := in_page_words(text, has_buttons=False))
        assert not re.search("[Pp]ress [A-Z]", without)
    assert in_page_words("Send enable first.", True) == "Press Enable first."
    assert in_page_words(session._LOSSES["taken_over"][1], True).endswith("press Take over.")


@pytest.mark.parametrize(
    "change", [{"step": 3}, {"step": -1}, {"sign": 100}, {"axis": -1}, {"group": "x" * 9000}]
)
def test_a_page_cannot_ask_for_a_longer_step(change):
    jog = {"type": "Jog", "axes": "joint", "axis": 0, "sign": 1, "step": 2}
    assert actions.parse(json.dumps({"action": jog, "seen": 1}))
    assert actions.parse(json.dumps({"action": jog | change, "seen": 1})) is None
