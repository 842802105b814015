"""The gate at its very thresholds. tests/runtime/test_gate.py has its everyday work."""

import numpy as np
import pytest

from controlsvc.runtime.gate import AT_ONCE, GripperGate, let_withdraw, pass_gripper
from tests.runtime.test_gate import LIMIT, Gate

WAYS = pytest.mark.parametrize("way", [-1.0, 1.0])


@WAYS
def test_a_torque_is_at_its_limit_when_less_than_a_micronewton_metre_from_it(way):
    wanted = way * (LIMIT - np.array([0.9e-6, 1e-6]))
    gate = Gate(wanted)
    gate.send(wanted)
    assert gate.state.at_torque == 0b01


@WAYS
def test_and_likewise_at_its_rate_limit(way):
    gate = Gate()
    gate.tuning.period, gate.tuning.max_torque_rate = 1.0, 2e-6
    gate.send((way * 1.1e-6, way * 1e-6), dt=1.0)
    assert gate.state.at_rate == 0b01


@pytest.mark.parametrize(("rate", "left"), [(LIMIT, 0.0), (LIMIT / 4, 0.75 * LIMIT)])
def test_a_torque_goes_at_once_if_its_rate_limit_would_let_it_go_within_a_second(rate, left):
    gate = Gate((LIMIT, LIMIT))
    gate.tuning.max_torque_rate = rate
    gate.send((LIMIT, LIMIT))
    let_withdraw(gate.state, gate.tuning, 0, 0.0, AT_ONCE)
    assert gate.state.least[0] == left


def test_figures_whose_sum_overflows_are_not_obeyed():
    gate, huge = Gate((3.0, 4.0)), 7e307
    gate.arm.q[1] = huge
    assert gate.send((0.0, huge), velocity=(0.0, huge)) == [3, 4]
    sent = np.array([0.02, 3.0])
    with np.errstate(over="ignore"):
        pass_gripper(GripperGate(), np.full(2, 2 * huge), True, sent)
    assert sent.tolist() == [0.02, 3]
