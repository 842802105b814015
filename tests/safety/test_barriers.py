"""Each barrier by itself: what it lets a mass do, and its rows against finite differences."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from controlsvc.control.algebra import approach_speed
from controlsvc.control.barriers import contact, joint, linkage, speed, table, torque, wall
from controlsvc.control.barriers.table import HARD, SOFT, approach
from controlsvc.names import Limit
from tests.safety.rig import BRAKING, FIRST, GAIN, GROUP, MASS, Rig

WANTED = 3.0, -2.0, 5.0
WAYS = pytest.mark.parametrize("way", [-1.0, 1.0])


@pytest.mark.parametrize("distance", [0.02, 0.5, 2.0])
def test_a_mass_that_is_driven_at_a_limit_stops_at_it_and_brakes_no_sooner_than_it_must(distance):
    left, velocity, hardest, dt = distance, 0.0, 0.0, 0.002
    quickest = np.sqrt(2 * distance * (1 / BRAKING + 1 / 50))
    for _ in range(round((quickest + 0.5) / dt)):
        acceleration = min(50.0, approach(left, velocity, GAIN, GAIN, BRAKING))
        velocity += acceleration * dt
        left, hardest = left - velocity * dt, max(hardest, -acceleration)
        assert left > 0
    assert left < 0.002
    assert hardest < BRAKING


@pytest.mark.parametrize(("distance", "velocity"), [(0.3, 0.5), (0.01, 2.0), (-0.01, 0.1)])
def test_the_speed_nears_that_from_which_a_stop_is_easy_at_the_rate_of_the_firmness(
    distance, velocity
):
    acceleration, h = approach(distance, velocity, GAIN, 33.0, BRAKING), 1e-7
    now, soon = (
        approach_speed(distance - velocity * t, GAIN / 2, BRAKING)[0] - velocity - acceleration * t
        for t in (0.0, h)
    )
    assert (soon - now) / h == approx(-33.0 * now, rel=1e-4)
    assert approach(np.inf, velocity, GAIN, GAIN, 0.0) == np.inf


def test_a_new_table_bounds_nothing_and_remembers_only_whether_it_was_pushed():
    rig = Rig()
    rig.table.pushed, rig.table.change, rig.table.entries = True, 1.0, 7
    for was_pushed in True, False:
        table.clear_table(rig.table, FIRST)
        assert (rig.table.was_pushed, rig.table.pushed, rig.table.entries) == (was_pushed, False, 3)
    assert (rig.table.change.any(), rig.allowed(2).tolist()) == (False, [-1e30, 1e30])


def test_the_tightest_bound_on_a_joint_holds_and_the_first_of_equals_is_named():
    rig = Rig()
    rig.table.acceleration, rig.table.rows, rig.table.change[0] = WANTED, 9.0, 1.0
    rig.table.limits = Limit.TORQUE
    table.bound_joint(rig.table, 1, -4.0, 9.0, Limit.POSITION)
    table.bound_joint(rig.table, 1, -5.0, 1.0, Limit.VELOCITY)
    table.bound_joint(rig.table, 1, -4.0, 1.0, Limit.ACCELERATION)
    assert rig.allowed(1).tolist() == [-4, 1]
    for rig.table.change[1], limit in (-2.0, Limit.POSITION), (3.0, Limit.VELOCITY):
        assert (rig.acting(), rig.table.broken) == ({(limit, FIRST + 1)}, False)


@WAYS
@pytest.mark.parametrize(
    ("beyond", "push", "acts", "broken"),
    [(-0.01, 0, False, False), (0, 0, True, False), (1, 0, True, False), (1.1, 0, True, True),
     (9, 2.0, True, False)],
)  # fmt: skip
def test_a_soft_row_acts_when_touched_and_is_broken_well_beyond(way, beyond, push, acts, broken):
    rig = Rig()
    rig.table.pushes, rig.table.change = 5.0, (way, 2 * way, 3 * way)
    rows = (HARD, 0.0, Limit.TORQUE, 0), (SOFT, 4 - beyond, Limit.TABLE, 1)
    for softness, bound, limit, owner in *rows, (SOFT, 4 - min(beyond, 0), Limit.TABLE, 2):
        ends = sorted([way * bound, -way * np.inf])
        start = table.append_row(rig.table, *ends, softness, limit, owner)
        rig.table.rows[start : start + 3] = 3.0, -1.0, 1.0
    rig.table.pushes[4] += push
    assert rig.acting() == ({(Limit.TABLE, 1), (Limit.TABLE, 2)} if acts else set())
    assert (table.is_touched(rig.table, 4), rig.table.broken) == (acts, broken)
    assert max(-rig.table.least[4], rig.table.most[4]) == 1e30


@pytest.mark.parametrize(("room", "acts"), [(0.9e-4, True), (1e-4, False)])
def test_a_bound_acts_from_less_than_a_ten_thousandth_away(room, acts):
    rig = Rig()
    table.bound_joint(rig.table, 1, -1.0, room, Limit.VELOCITY)
    assert (bool(rig.acting()), table.is_touched(rig.table, 1)) == (acts, acts)


def test_of_two_limits_that_pin_a_joint_the_lower_is_named():
    rig = Rig()
    table.bound_joint(rig.table, 1, -1.0, 0.0, Limit.VELOCITY)
    table.bound_joint(rig.table, 1, 0.0, 1.0, Limit.POSITION)
    assert rig.acting() == {(Limit.POSITION, FIRST + 1)}


def bound_joints(rig, fenced=True):
    rig.table.acceleration = WANTED
    table.clear_table(rig.table, FIRST)
    tree = rig.tree
    joint.bound_joints(rig.table, tree.range, rig.arm, tree.readings.untold, rig.tuning, fenced)
    return rig.allowed(1)


@WAYS
def test_a_limit_waits_behind_a_joint_that_starts_outside_and_closes_as_it_comes_in(way):
    rig = Rig()
    rig.tuning.lower, rig.tuning.upper = -1.0, 1.0
    for q, reopen, end in [
        *[(1.3, True, 1.302), (1.4, False, 1.302), (1.1, False, 1.102), (1.0, False, 1.0)],
        *[(1.2, False, 1.0), (1.2, True, 1.202), (0.0, True, 1.0)],
    ]:
        rig.arm.q[1] = way * q
        joint.close_range(rig.tree.range, rig.arm, rig.tuning, reopen)
        assert [rig.tree.range.lower[1], rig.tree.range.upper[1]] == approx(
            sorted([-way, way * end])
        )


@pytest.mark.parametrize(("unled", "damping", "fastest"), [(False, 0.0, 2.0), (True, 6.0, 1.7)])
def test_a_joint_nears_its_speed_limit_at_the_gain_and_sooner_if_damped(unled, damping, fastest):
    rig = Rig()
    rig.tuning.barrier_velocity, rig.table.unled, rig.table.damping = 2.0, unled, damping
    rig.arm.qd[1], rig.tree.range.upper = 0.5, -1.0
    reached = 0.5 + bound_joints(rig, fenced=False) / (GAIN + damping / MASS[1, 1])
    assert reached == approx([-fastest, fastest])


@WAYS
@pytest.mark.parametrize(("untold", "worse"), [(0.0, 0.0), (-0.5, 0.0), (0.07, 0.0), (0.5, 0.42)])
def test_an_end_is_neared_at_the_worse_of_both_readings_beyond_their_noise(way, untold, worse):
    rig = Rig()
    rig.tuning.barrier_velocity, rig.tree.range.lower, rig.tree.range.upper = 2.0, -1.0, 1.0
    rig.arm.q[1], rig.arm.qd[1], rig.tree.readings.untold[1] = way * np.array([0.9, 0.3, untold])
    assert max(way * bound_joints(rig)) == approx(approach(0.1, 0.3 + worse, GAIN, GAIN, BRAKING))


@WAYS
@pytest.mark.parametrize(("inward", "acceleration"), [(1.0, 20.0), (2.5, 0.0)])
def test_a_joint_far_beyond_an_end_returns_no_faster_than_its_speed_limit(
    way, inward, acceleration
):
    rig = Rig()
    rig.tuning.barrier_velocity, rig.tree.range.lower, rig.tree.range.upper = 2.0, -1.0, 1.0
    rig.arm.q[1], rig.arm.qd[1] = -2 * way, way * inward
    assert bound_joints(rig) == approx([way * acceleration] * 2)


@WAYS
@pytest.mark.parametrize("why", ["driven", "pushed"])
def test_a_clients_torque_gets_twice_the_acceleration_limit_but_another_limit_may_take_more(
    why, way
):
    rig = Rig()
    setattr(rig.table, why, True)
    assert bound_joints(rig) == approx([-20, 20])
    setattr(rig.table, why, True)
    rig.arm.qd[1] = -52 * way
    assert bound_joints(rig) == approx([40 * way] * 2)


def bound_torques(rig):
    wanted, least, most = np.array([WANTED, [-4.0, -5.0, -6.0], [7.0, 8.0, 9.0]])
    return torque.bound_torques(rig.table, rig.arm, rig.tuning, wanted, least, most)


def test_the_torques_rows_are_hard_and_are_the_gates():
    rig = Rig()
    rig.tuning.max_velocity, rig.arm.qd = 2.0, 2.2
    assert bound_torques(rig) is False
    assert rig.table.rows[:9].reshape(3, 3) == approx(MASS)
    assert (rig.table.least[3:6] + WANTED).tolist() == [-4, -5, -6]
    assert (rig.table.most[3:6] + WANTED).tolist() == [7, 8, 9]
    assert rig.table.softness[3:6].tolist() == [HARD] * 3
    assert rig.table.owners[3:6].tolist() == [2, 3, 4]


@WAYS
@pytest.mark.parametrize("asked", [0.5, 100.0])
def test_no_more_is_asked_of_an_overpowered_joint_than_its_own_torque_can_do(way, asked):
    rig = Rig()
    rig.tuning.max_velocity, rig.arm.qd[1] = 2.0, -2.3 * way
    ends = sorted([way * asked, way * 500])
    table.bound_joint(rig.table, 1, *ends, Limit.VELOCITY)
    assert bound_torques(rig)
    able = np.linalg.solve(MASS, [0, 10 if way > 0 else 3, 0])[1]
    assert np.sort(way * rig.allowed(1)) == approx([min(asked, able), 500])
    assert not rig.table.change.any()


def curved_tool(rig):
    """Returns the tool's position as a function of q. It turns as `jacobian[3:]` says."""
    chance = np.random.default_rng(1)
    jacobian, bend = chance.normal(size=(6, 3)), chance.normal(size=(3, 3))
    rig.arm.qd, rig.table.acceleration = (0.3, -0.5, 0.4), WANTED
    rig.task.jacobian, rig.task.position = jacobian, (0.3, 0.4, 0.2)
    rig.task.twist, rig.task.drift[:3] = jacobian @ rig.arm.qd, 2 * bend @ rig.arm.qd**2
    return lambda q: rig.task.position + jacobian[:3] @ q + bend @ q**2


@pytest.mark.parametrize(("unled", "firmness"), [(False, GAIN), (True, 2 * GAIN)])
def test_a_tool_nears_a_plane_and_a_cylinder_as_a_mass_nears_a_limit(unled, firmness):
    rig = Rig()
    tool, walls, axis = curved_tool(rig), rig.group.walls, np.array([0.0, 0.6, 0.8])
    walls.count, rig.table.unled = 2, unled
    plane, cylinder = walls.each[0], walls.each[1]
    plane.normal = cylinder.normal = axis
    plane.table, cylinder.round, plane.present_offset = True, True, 0.45
    cylinder.present_offset = radius = np.linalg.norm(np.cross(axis, rig.task.position))
    wall.bound_walls(rig.table, rig.task, walls, GAIN, GROUP)
    gaps = (
        lambda q: 0.45 - axis @ tool(q),
        lambda q: radius - np.linalg.norm(np.cross(axis, tool(q))),
    )
    for entry, gap in enumerate(gaps, 3):
        distance, velocity, acceleration = rig.closing(gap, entry)
        assert acceleration == approx(approach(distance, velocity, GAIN, firmness, 3.0), abs=1e-3)
    assert rig.table.limits[3:5, 1].tolist() == [Limit.TABLE, Limit.WORKSPACE]


def test_walls_that_ride_on_a_base_heed_only_the_arms_own_motion():
    entries = []
    for speed_of_base, acceleration in (0.0, 0.0), (0.4, 3.0):
        rig = Rig()
        walls, rig.task.jacobian[:3, 0] = rig.group.walls, (0.6, 0.8, 0.0)
        walls.count, walls.carriers, rig.table.acceleration = 2, 1, (acceleration, -2.0, 5.0)
        walls.velocity = speed_of_base * rig.task.jacobian[:3, 0]
        rig.task.twist[:3] = walls.velocity + np.array([0.0, 0.1, 0.2])
        walls.each[0].normal, walls.each[1].normal = (0.0, 1.0, 0.0), (0.0, 0.6, 0.8)
        wall.bound_walls(rig.table, rig.task, walls, GAIN, GROUP)
        entries.append(rig.table.most[3:5])
        assert rig.table.rows[:6].tolist() == [0.0, 1.0, 0.0, 0.0, 0.6, 0.8]
    assert entries[0] == approx(entries[1])


@pytest.mark.parametrize("part", [0, 1])
@pytest.mark.parametrize(
    ("room", "unled", "rate", "slows"),
    [(2.0, False, GAIN, False), (0.5, True, GAIN, False), (-0.2, False, 2.5 * GAIN, True)],
)
def test_a_tools_speed_nears_its_limit_at_the_gain_and_returns_faster(
    part, room, unled, rate, slows
):
    rig = Rig()
    curved_tool(rig)
    rig.table.acceleration, rig.table.unled = (0.3, -0.2, 0.1), unled
    axes, task, h = slice(3 * part, 3 * part + 3), rig.task, 1e-7
    now = np.linalg.norm(task.twist[axes])
    rig.group.tuning.max_speed[part] = (now + room) / (0.85 if unled else 1.0)
    assert speed.bound_speed(rig.table, task, rig.group.tuning, GAIN, GROUP) == slows
    soon = task.twist + h * (task.jacobian @ rig.at_bound(3 + part) + task.drift)
    assert (np.linalg.norm(soon[axes]) - now) / h == approx(rate * room, rel=1e-4)
    assert rig.table.entries == 5


def test_a_tool_at_rest_is_not_slowed_and_a_creeping_one_is():
    rig = Rig()
    rig.table.acceleration, rig.group.tuning.max_speed = (0.5, 0, 0), 0.01
    for rig.task.twist[0], slows in (0.0, False), (1e-6, False), (1.1e-6, True):
        assert speed.bound_speed(rig.table, rig.task, rig.group.tuning, GAIN, GROUP) == slows


def test_a_tool_that_goes_steadily_at_its_very_limit_is_not_slowed():
    rig = Rig()
    rig.task.twist[0] = rig.group.tuning.max_speed = 0.5
    assert not speed.bound_speed(rig.table, rig.task, rig.group.tuning, GAIN, GROUP)


@pytest.mark.parametrize(
    ("push", "allowed"),
    [((3, 4, 0), (3, 4, 0)), ((30, -40, 0), (8.4, -11.2, 0)), ((0, 0, -10), (0, 0, -2))],
)
def test_a_push_keeps_to_70_percent_of_the_cap_and_40_percent_of_a_joints_torque(push, allowed):
    rig, push = Rig(), np.array(push, float)
    rig.task.count, rig.task.inverse[:3] = 3, np.eye(3)
    rig.group.tuning.contact_force, rig.tuning.max_torque = 20.0, (100.0, 100.0, 5.0)
    share = contact.allowed_share(rig.task, push, rig.group.tuning, rig.tuning)
    assert share * push == approx(allowed)


@pytest.mark.parametrize("axis", range(3))
def test_a_spring_reaches_until_it_meets_the_cap_but_only_so_far(axis):
    rig = Rig()
    tool, tuning = rig.group.tuning, rig.tuning
    tool.contact_force, tool.stiffness = 20.0, 1000.0
    tool.stiffness[[axis, 3 + axis]] = 140.0, 7.0
    assert contact.spring_reach(tool) == approx((0.1, 0.4))  # 14 N, also at 0.2 m
    tool.stiffness = 0.1
    assert contact.spring_reach(tool) == (0.3, 1.0)
    tuning.max_torque, tuning.joint_stiffness[axis] = 10.0, 40.0
    assert contact.joint_spring_reach(tuning, axis) == approx(0.1)
    tuning.joint_stiffness = 0.1
    assert contact.joint_spring_reach(tuning, axis) * tuning.joint_lever[axis] == approx(0.2)


def chains_approach(rig, entry, distance, velocity):
    """A chain counts on 70 % of its joints' braking, and leaves a margin as if from 2 mm."""
    braking = 0.7 * BRAKING * np.linalg.norm(rig.row(entry))
    return approach(max(distance, -0.002), velocity, GAIN, GAIN, braking)


@pytest.mark.parametrize("margin", [0.02, 0.3])
def test_a_chain_nears_a_singularity_as_a_mass_nears_a_limit(monkeypatch, margin):
    """The singular postures are a sphere, and the determinant falls evenly toward it."""
    rig, dt = Rig(), 1e-6
    levers, limits = rig.tuning.joint_lever, rig.tree.linkage_limits

    def distance(q):
        return 0.4 - np.linalg.norm(levers * q)

    def singular_slope(linkage, links, closure, out):
        q = rig.arm.q
        out[:] = levers**2 * q / np.linalg.norm(levers * q) / distance(q) if q.any() else 0.0

    def bound(q):
        rig.arm.q = q
        table.clear_table(rig.table, FIRST)
        linkage.find_singularity(limits, rig.arm, rig.tuning, dt)
        linkage.bound_singularity(rig.table, limits, rig.arm, rig.tuning, GROUP)

    monkeypatch.setattr(linkage, "singular_slope", singular_slope)
    q, limits.margin = np.array([0.3, -0.4, 0.5]), margin
    rig.arm.qd, rig.table.acceleration = (1.0, 2.0, -0.5), WANTED
    bound(q - rig.arm.qd * dt)
    bound(q)
    room, velocity, acceleration = rig.closing(lambda q: distance(q) - margin, 3)
    assert acceleration == approx(chains_approach(rig, 3, room, velocity), abs=1e-3)
    assert (rig.table.limits[3, 1], rig.table.owners[3]) == (Limit.SINGULARITY, GROUP)
    # A way that leaps is that to another singularity, and its turning is no acceleration.
    bound(q)
    steady = rig.table.most[3]
    for leap in np.r_[np.diag(0.1 / levers), np.diag(-0.1 / levers)]:
        bound(q + leap)
        bound(q)
        assert rig.table.most[3] == steady
    bound(np.zeros(3))  # no way is nearer than another
    assert (rig.table.entries, np.isfinite(limits.way).all()) == (3, True)


@pytest.mark.parametrize(("prismatic", "lever"), [(False, 0.2), (True, 1.0)])
@pytest.mark.parametrize("rates", [(0.5, -2.0, 1.0), (-2.0, 0.5, 1.0), (2.0, -2.0, 0.5)])
def test_a_passive_joint_nears_its_ends_likewise(prismatic, lever, rates):
    rig, bend = Rig(), np.array([0.4, 0.3, -0.8])
    arm, limits = rig.arm, rig.tree.linkage_limits
    arm.qd, rig.table.acceleration = (0.3, -0.5, 0.4), WANTED
    # The next has no ends, and the last is not moved by the drives.
    arm.linkage.passive_count, arm.linkage.passive[:3] = 3, (3, 4, 5)
    limits.ends[3:6] = (-0.5, 0.3), (-np.inf, np.inf), (-1.0, 1.0)
    arm.links[3].prismatic, arm.closure.q[3], arm.closure.rates[3:5] = prismatic, 0.1, rates
    arm.closure.qd[3], arm.closure.drift[3] = rates @ arm.qd, 2 * bend @ arm.qd**2
    linkage.bound_passive_joints(rig.table, limits, arm, rig.tuning)
    gaps = (
        lambda q: lever * (0.6 + rates @ q + bend @ q**2),
        lambda q: lever * (0.2 - rates @ q - bend @ q**2),
    )
    for entry, gap in enumerate(gaps, 3):
        room, velocity, acceleration = rig.closing(gap, entry)
        assert acceleration == approx(chains_approach(rig, entry, room, velocity), abs=1e-3)
        assert rig.table.owners[entry] == FIRST + np.abs(rates).argmax()
    assert rig.table.entries == 5


def chain_at(monkeypatch, distance):
    """So far [m] from a singularity, which its first joint leads to, with a margin of 2 cm."""
    rig = Rig()
    limits, rig.tuning.joint_lever, slope = rig.tree.linkage_limits, 1.0, (1 / distance, 0, 0)
    monkeypatch.setattr(linkage, "singular_slope", lambda *given: np.copyto(given[3], slope))
    limits.margin = 0.02
    linkage.find_singularity(limits, rig.arm, rig.tuning, 0.002)
    return rig, limits


@pytest.mark.parametrize(
    ("distance", "singular"), [(0.0049, True), (0.005, False), (np.inf, False)]
)
def test_within_a_quarter_of_its_margin_a_chain_cannot_be_controlled(
    monkeypatch, distance, singular
):
    _, limits = chain_at(monkeypatch, distance)
    assert (limits.singular, limits.distance) == (singular, distance)
    assert limits.way.tolist() == [distance < np.inf, 0, 0]


@pytest.mark.parametrize(("turn", "drift"), [(0.29, 0.29 / 0.002), (0.3, 0.0)])
def test_a_way_that_turns_by_0_3_in_a_tick_is_that_to_another_singularity(monkeypatch, turn, drift):
    rig, limits = chain_at(monkeypatch, 1.0)
    limits.way[1], rig.arm.qd[1] = -turn, 1.0
    linkage.find_singularity(limits, rig.arm, rig.tuning, 0.002)
    assert limits.drift == approx(drift)


@pytest.mark.parametrize(("braking", "rows"), [(1e-6, 0), (1.1e-6, 1)])
def test_drives_that_can_brake_a_chain_by_only_a_micrometre_have_no_say(monkeypatch, braking, rows):
    rig, limits = chain_at(monkeypatch, 1.0)
    rig.tuning.joint_braking = braking / 0.7
    linkage.bound_singularity(rig.table, limits, rig.arm, rig.tuning, GROUP)
    assert rig.table.entries == 3 + rows


def test_a_margin_waits_behind_a_chain_that_starts_within_it_but_keeps_half(monkeypatch):
    rig, limits = chain_at(monkeypatch, 1.0)
    for limits.distance, reopen, kept in [
        *[(0.015, True, 0.0146), (0.014, False, 0.0146), (0.018, False, 0.0176)],
        *[(0.02, False, 0.02), (0.019, False, 0.02), (0.009, True, 0.01), (0.5, True, 0.02)],
    ]:
        linkage.close_margins(limits, rig.arm, reopen)
        table.clear_table(rig.table, FIRST)
        linkage.bound_singularity(rig.table, limits, rig.arm, rig.tuning, GROUP)
        assert rig.table.most[3] == approx(chains_approach(rig, 3, limits.distance - kept, 0.0))


@WAYS
def test_an_end_waits_behind_a_passive_joint_that_starts_outside_and_closes_as_it_comes_in(way):
    rig = Rig()
    arm, limits, entry = rig.arm, rig.tree.linkage_limits, 3 + (way > 0)
    arm.linkage.passive_count, arm.linkage.passive[0], arm.closure.rates[3, 0] = 1, 3, 1.0
    limits.ends[3] = -1.0, 1.0
    for q, reopen, end in [
        *[(1.3, True, 1.302), (1.305, False, 1.302), (1.1, False, 1.102), (1.0, False, 1.0)],
        *[(1.005, False, 1.0), (1.2, True, 1.202), (0.0, True, 1.0)],
    ]:
        arm.closure.q[3] = way * q
        linkage.close_margins(limits, arm, reopen)
        table.clear_table(rig.table, FIRST)
        linkage.bound_passive_joints(rig.table, limits, arm, rig.tuning)
        assert rig.table.most[entry] == approx(chains_approach(rig, entry, 0.2 * (end - q), 0.0))
