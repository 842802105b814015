"""The gate's kernels, run as plain Python so that branch coverage sees them, and compiled."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlsvc.control.dynamics import Dynamics
from controlsvc.control.tuning import JointTuning
from controlsvc.driver import DriveCommand
from controlsvc.layout import JOINTS, Layout
from controlsvc.runtime import gate as kernels

PERIOD, LIMIT, STEP = 0.001, 10.0, 2.0


@pytest.fixture(scope="module", autouse=True, params=["interpreted", "compiled"])
def _form(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "interpreted":
            for name, value in vars(kernels).items():
                patch.setattr(kernels, name, getattr(value, "py_func", value))
        yield


class Gate:
    """A robot's second and third joints, at q = (0.1, 0.2), enabled while carrying `torque`."""

    def __init__(self, torque=(0.0, 0.0)):
        kinds = kernels.Gate, JointTuning, Dynamics
        self.state, self.tuning, self.arm = (kind(sizes={JOINTS: 2}) for kind in kinds)
        self.command = DriveCommand(3)
        self.arm.first, self.arm.count, self.arm.q = 1, 2, (0.1, 0.2)
        self.tuning.period, self.tuning.max_torque = PERIOD, LIMIT
        self.tuning.max_torque_rate = STEP / PERIOD
        self.tuning.hold_stiffness, self.tuning.hold_damping = 80.0, 5.0
        self.send(torque, power=False)

    def send(self, torque, power=True, present=(1, 1), velocity=(0.3, 0.3), dt=PERIOD):
        self.command.power = power
        self.state.torque, self.state.damping, self.state.velocity = torque, 1.0, velocity
        call(kernels.open_gate, self.state, self.tuning, 2, dt)
        with np.errstate(all="ignore"):
            present = np.array(present, "u1")
            call(kernels.pass_gate, self.state, self.tuning, self.arm, present, self.command)
        assert not self.command.law[:, 0].any()  # another tree's
        return self.command.torque[1:].tolist()

    def drive_side(self, joint):
        return self.command.law[1:, 1 + joint].tolist()


def call(kernel, *arguments):
    """Compiled, a kernel takes a record where it otherwise takes that record's view."""
    compiled = hasattr(kernel, "py_func")
    kernel(
        *(each.array[0] if compiled and isinstance(each, Layout) else each for each in arguments)
    )


def test_nothing_is_sent_without_power_and_enabling_starts_from_the_wanted_torque():
    gate = Gate((7.0, -50.0))
    assert (gate.command.torque[1:].tolist(), gate.drive_side(0)[1:]) == ([0, 0], [0, 0, 0])
    assert gate.send((7.0, -50.0)) == [7.0, -LIMIT]


def test_a_torque_within_the_limits_passes_unchanged():
    gate = Gate()
    assert gate.send((1.5, -0.5)) == [1.5, -0.5]
    assert (gate.state.at_rate, gate.state.at_torque, gate.state.not_finite) == (0, 0, -1)
    assert gate.drive_side(1) == [0.2, 0.3, 0.0, 1.0]


def test_the_limits_that_act_are_named_by_joint():
    gate = Gate((0.0, 9.0))
    assert gate.send((-100.0, 100.0)) == [-STEP, LIMIT]
    assert (gate.state.at_rate, gate.state.at_torque) == (0b01, 0b10)


@pytest.mark.parametrize("way", [-1.0, 1.0])
def test_a_limit_is_named_for_each_joint_and_only_while_it_acts(way):
    gate = Gate((7.0 * way, 7.0 * way))
    for wanted, named in (50.0, (0b11, 0)), (50.0, (0, 0b11)), (9.0, (0, 0)):
        gate.send((wanted * way, wanted * way))
        assert (gate.state.at_rate, gate.state.at_torque) == named


def test_switching_off_leaves_nothing_in_the_drives():
    gate = Gate((3.0, 3.0))
    gate.send((3.0, 3.0), present=(1, 0))
    assert gate.send((50.0, -50.0), power=False) == [0, 0]
    assert gate.drive_side(0)[1:] == gate.drive_side(1)[1:] == [0, 0, 0]
    assert gate.state.sent.tolist() == [LIMIT, -LIMIT]


def test_a_drive_is_told_where_its_encoder_is_across_the_gears():
    gate = Gate()
    gate.arm.windup, gate.arm.windup_rate = 0.01, 0.1
    gate.send((0.0, 0.0))
    assert gate.drive_side(0)[:2] == pytest.approx([0.11, 0.4])


def test_a_stall_allows_no_bigger_step_and_an_early_tick_a_smaller_one():
    assert Gate().send((9.0, 9.0), dt=0.05) == [STEP, STEP]
    assert Gate().send((9.0, 9.0), dt=PERIOD / 2) == [STEP / 2, STEP / 2]


@pytest.mark.parametrize("way", [-1.0, 1.0])
@pytest.mark.parametrize(
    ("dt", "balance", "reached"),
    [(0.05, 1.0, 1.0), (0.002, -50.0, 5.0), (0.05, -50.0, -LIMIT), (0.05, 50.0, 7.0)],
)
def test_a_torque_may_be_withdrawn_by_what_the_time_allows_and_no_further(
    dt, balance, reached, way
):
    gate = Gate((9.0 * way, 9.0 * way))
    call(kernels.open_gate, gate.state, gate.tuning, 2, dt)
    call(kernels.let_withdraw, gate.state, gate.tuning, 0, balance * way, dt)
    allowed = np.sort(way * np.c_[gate.state.least, gate.state.most])
    assert allowed.tolist() == [[reached, LIMIT], [7.0, LIMIT]]


def test_the_drives_gains_for_a_slow_loop_and_for_an_encoder_that_lies():
    gate = Gate()
    gate.state.spring, gate.state.withheld[1] = 0.5, 0.75
    gate.state.pinned[1], gate.arm.q[:2] = True, (0.4, 0.5)
    gate.send((0.0, 0.0), present=(1, 0))
    assert (gate.drive_side(0), gate.drive_side(1)) == ([0.4, 0.3, 40, 1], [0.2, 0, 20, 5])


def test_a_joint_that_is_not_heard_is_held_by_its_drive():
    gate = Gate((3.0, 3.0))
    assert gate.send((3.0, 3.0), present=(1, 0)) == [3.0, 3.0]
    assert (gate.drive_side(0), gate.drive_side(1)) == ([0.1, 0.3, 0, 1], [0.2, 0, 80, 5])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("where", ["torque", "velocity", "position"])
@pytest.mark.parametrize("joint", [0, 1])
def test_one_figure_that_is_not_finite_leaves_the_last_torque_and_a_hold(where, bad, joint):
    gate, figures = Gate((3.0, 4.0)), {"torque": [0.0, 0.0], "velocity": [0.0, 0.0]}
    figures.get(where, gate.arm.q)[joint] = bad
    assert (gate.send(**figures), gate.state.not_finite) == ([3.0, 4.0], joint)
    assert (gate.drive_side(0), gate.drive_side(1)) == ([0.1, 0, 80, 5], [0.2, 0, 80, 5])


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.floats(), st.floats()), min_size=1, max_size=20))
def test_whatever_is_wanted_the_torque_is_finite_and_within_its_limits(wanted):
    gate = Gate()
    sent = np.array([(0.0, 0.0), *map(gate.send, wanted)])
    assert np.abs(sent).max() <= LIMIT
    assert np.abs(np.diff(sent, axis=0)).max() <= STEP + 1e-12


@pytest.mark.parametrize(
    ("wanted", "power", "sent"),
    [
        ((0.05, 10.0), True, [0.05, 10.0]),
        ((1.0, 1e3), True, [0.08, 20.0]),
        ((-1.0, -5.0), True, [0.01, 0.0]),
        ((0.05, 0.0), True, [0.02, 0.0]),
        ((0.05, 10.0), False, [0.02, 0.0]),
        ((np.nan, 10.0), True, [0.02, 3.0]),
        ((0.05, np.inf), True, [0.02, 3.0]),
    ],
)
def test_a_grippers_command_passes_the_gate_too(wanted, power, sent):
    gate, out = kernels.GripperGate(), np.array([0.02, 3.0])
    gate.narrowest, gate.widest, gate.max_force = 0.01, 0.08, 20.0
    call(kernels.pass_gripper, gate, np.array(wanted), power, out)
    assert out.tolist() == sent
