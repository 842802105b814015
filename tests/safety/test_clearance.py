"""The barrier that keeps shapes apart, by docs/reference/collisions.md and finite differences."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.spatial.transform import Rotation

from controlsvc.control.barriers import clearance
from controlsvc.control.barriers.table import approach
from controlsvc.control.dynamics import update_dynamics
from controlsvc.mechanics.records import BASE
from controlsvc.names import Limit
from tests.safety.rig import FIRST, GAIN, GROUP, MASS, Rig, slides

HALF = approx(0.5, abs=0.02)


def test_braking_counts_on_half_of_a_joints_acceleration_or_of_the_torque_that_its_load_leaves():
    rig = Rig()
    rig.tuning.max_torque, rig.arm.bias, rig.tree.observer.usual = 6.0, (3, -9, 0), (1, 0, 0)
    rig.arm.qd = 0.7, 0.0, 0.1
    clearance.look_ahead(rig.tree, rig.lookout)
    brakes = rig.lookout.brakes
    assert (brakes[0] * MASS[0, 0] / (4, 8)).tolist() == [HALF, HALF]
    assert (brakes[2] / 10).tolist() == [HALF, HALF]
    for rig.arm.qd[0], brake in (0.7, brakes[0, 1]), (-0.7, brakes[0, 0]):
        clearance.look_ahead(rig.tree, rig.lookout)
        assert rig.lookout.horizon == approx(0.7 / brake + 2 / GAIN)


def test_a_joint_with_no_torque_to_spare_is_not_frozen_but_given_two_seconds_from_0_7_rad_s():
    rig = Rig()
    rig.tuning.max_torque, rig.arm.bias[1], rig.arm.qd[1] = 6.0, -9.0, 0.7
    clearance.look_ahead(rig.tree, rig.lookout)
    assert rig.lookout.horizon == approx(2.0 + 2 / GAIN)


@pytest.mark.parametrize("other", [BASE, 2])
def test_a_gap_between_turning_links_closes_as_a_mass_nears_a_limit(other):
    """Two links branch from a third. A point of one nears a plane of the other, or of the world."""
    rig, chance = Rig(), np.random.default_rng(2)
    places, turns = (
        0.3 * chance.normal(size=(3, 3)),
        Rotation.from_rotvec(chance.normal(size=(3, 3))),
    )
    for i, parent in enumerate([BASE, 0, 0]):
        link = rig.arm.links[i]
        link.parent, link.position, link.rotation = parent, places[i], turns[i].as_matrix()
        link.armature = 1.0

    def seen_from(link, q, point):
        for i in {BASE: (), 1: (0, 1), 2: (0, 2)}[link]:
            point = (turns[i] * Rotation.from_rotvec([0, 0, q[i]])).inv().apply(point - places[i])
        return point

    def placed(link, q, point):
        origin, axes = np.split(seen_from(link, q, np.r_[np.zeros((1, 3)), np.eye(3)]), [1])
        return (axes - origin) @ (point - origin[0])

    point, direction = np.array([0.5, -0.3, 0.4]), np.array([0.6, 0.0, -0.8])
    rig.arm.qd, rig.table.acceleration, rig.tuning.max_acceleration = (1, -1.5, 2), (3, -2, 5), 1e3
    rig.lookout.brakes, rig.table.response, start = 1e3, 9.0, np.zeros(3)
    update_dynamics(rig.arm)
    gap, rig.lookout.count = rig.lookout.approaches[0], 1
    gap.link, gap.other_link = FIRST + 1, other if other == BASE else FIRST + other
    gap.point, gap.direction, gap.room = point, direction, 0.05
    clearance.bound_clearances(rig.tree, rig.lookout, 100.0, 3.0)

    def room(q):
        moved = placed(1, q, seen_from(1, start, point))
        return 0.05 - direction @ (placed(other, start, seen_from(other, q, moved)) - point)

    distance, velocity, acceleration = rig.closing(room, 3)
    assert acceleration == approx(approach(distance, velocity, GAIN, GAIN, 3.0), abs=1e-3)
    assert (gap.entry, rig.table.limits[3, 1], rig.table.owners[3]) == (3, Limit.CLEARANCE, GROUP)


def closing(rig, fastest=100.0, most_braking=100.0):
    """The most acceleration that is left to close the gap."""
    clearance.bound_clearances(rig.tree, rig.lookout, fastest, most_braking)
    return rig.table.most[3] + rig.row(3) @ rig.table.acceleration


@pytest.mark.parametrize(("unled", "firmness"), [(False, GAIN), (True, 2 * GAIN)])
@pytest.mark.parametrize(("lever", "brake"), [(0.5, 4.0), (-0.5, 2.0)])
def test_a_gap_closes_only_as_fast_as_its_joint_can_stop(lever, brake, unled, firmness):
    rig = slides(Rig(), (lever, 0, 0), room=0.2, qd=(0.3 / lever, 0, 0))
    rig.table.unled = unled
    assert closing(rig) == approx(approach(0.2, 0.3, GAIN, firmness, brake / 2))


@pytest.mark.parametrize(
    ("qd", "least", "most"),
    [((2, 0, 0), 2.0, 2.4), ((2, -2, 0), 2.0, 2.4), ((0, 4, 0), 9.7, 10.0), ((0, 0, 0), 4.6, 4.7)],
)
def test_a_quick_joint_does_not_make_up_for_a_slow_one_that_closes_the_gap(qd, least, most):
    rig = slides(Rig(), (0.5, 0.25, 0), room=0.5, qd=qd)
    rig.lookout.brakes[1] = 40.0
    ends = (approach(0.5, np.dot(qd, (0.5, 0.25, 0)), GAIN, GAIN, b) for b in (least, most))
    assert next(ends) < closing(rig) < next(ends)


def test_a_joint_that_creeps_at_0_05_rad_s_counts_twice_as_much_as_one_at_rest():
    rig = slides(Rig(), (0.5, 0.5, 0), room=0.5, qd=(0.05, 0, 0))
    rig.lookout.brakes[1] = 40.0
    assert closing(rig) == approx(approach(0.5, 0.025, GAIN, GAIN, np.mean([2, 2, 20])))


def test_at_rest_a_joint_counts_the_same_whichever_way_it_closes_the_gap():
    rigs = [slides(Rig(), (0.5, lever, 0), room=0.5) for lever in (0.25, -0.25)]
    rigs[0].lookout.brakes[1] = rigs[1].lookout.brakes[1] = 40.0
    assert closing(rigs[0]) == approx(closing(rigs[1]))


@pytest.mark.parametrize(("lever", "present"), [(0.001, True), (0.5, False)])
def test_a_gap_that_no_joint_in_control_changes_has_no_row(lever, present):
    rig = slides(Rig(), (lever, 0, 0), room=-1.0)
    rig.tree.observer.present[0], rig.table.most[-1] = present, -1.0
    assert clearance.bound_clearances(rig.tree, rig.lookout, 1.0, 1.0) is False
    assert rig.table.entries == 3


def test_a_lever_of_two_millimetres_is_enough_to_keep_a_gap():
    rig = slides(Rig(), (0.002, 0, 0), room=0.0)
    assert (closing(rig), rig.row(3).tolist()) == (0, [0.002, 0, 0])


def test_nothing_is_asked_of_a_joint_that_is_out():
    rig = slides(Rig(), (0.5, 0.25, -0.1), room=0.1)
    rig.tree.observer.present[1] = False
    closing(rig)
    assert rig.row(3).tolist() == [0.5, 0.0, -0.1]


def test_any_gap_that_the_wanted_torque_would_close_too_fast_deflects():
    for wanted, deflects in (0.0, False), (0.1, True):
        rig = slides(slides(Rig(), (0.5, 0, 0), room=0.0), (0.5, 0, 0), room=1.0)
        rig.table.acceleration = wanted
        assert clearance.bound_clearances(rig.tree, rig.lookout, 1.0, 1.0) == deflects


def test_a_drift_counts_up_to_half_of_what_the_joints_can_do():
    rig = slides(Rig(), (-0.5, 0, 0), room=0.0)
    rig.arm.bodies[2].acceleration[0] = 100.0
    assert closing(rig) == approx(-2.5)


@pytest.mark.parametrize(
    ("gap", "limits", "acceleration", "push"),
    [
        # The joint can give the gap 5 m/s², and 1 m/s.
        ({"room": -0.005}, {}, -1.0, 0),
        ({"room": -0.5}, {}, -2.0, 0),  # as from 1 cm within the margin
        ({"room": 0.0, "qd": (-2, 0, 0)}, {}, -10.0, 0),
        ({"room": 0.0, "qd": (-2, 0, 0), "oncoming": 0.0}, {}, -10.0, 0),
        # An obstacle pushes the arm back, no harder than its joints and its tool may go.
        ({"room": 0.0, "oncoming": 0.1}, {}, -3.0, 3.0),
        ({"room": 0.0, "oncoming": 0.005}, {}, -0.15, 0),
        ({"room": 0.0, "oncoming": 9.0}, {"most_braking": 0.15}, -0.3, 0),  # the hardest nudge
        ({"room": 0.0, "oncoming": 0.02}, {}, -0.6, 0.6),
        ({"room": 0.1, "oncoming": 9.0}, {}, -5.0, 5.0 + 20 * (0.21**0.5 - 0.1)),
        ({"room": 0.0, "oncoming": 9.0}, {}, -5.0, 5.0),
        ({"room": 0.0, "oncoming": 9.0}, {"most_braking": 2.0}, -4.0, 4.0),
        ({"room": 0.0, "oncoming": 9.0, "qd": (-0.1, 0, 0)}, {}, -5.0, 3.5),
        # It flees at 60 % of the speed limits.
        ({"room": 0.0, "oncoming": 9.0, "qd": (1.2, 0, 0)}, {}, 0.0, 18.0),
        ({"room": 0.0, "oncoming": 9.0, "qd": (0.6, 0, 0)}, {"fastest": 0.5}, 0.0, 9.0),
        # One that is 3 cm within the margin has hit the arm, or is not there.
        ({"room": -0.03, "oncoming": 0.0}, {}, -2.0, 2.0),
        ({"room": -0.031, "oncoming": 0.1}, {}, 0.0, 0),
    ],
)
def test_how_hard_a_gap_is_opened(gap, limits, acceleration, push):
    rig = slides(Rig(), (-0.5, 0, 0), **gap)
    rig.tuning.max_velocity = 2.0
    assert closing(rig, **limits) == approx(acceleration)
    assert (rig.table.pushes[3], rig.table.pushed) == (approx(push), push > 0)
