"""All barriers together: which of them act, and who gives way."""

from functools import cache

import daqp
import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.linalg import block_diag

from controlsvc.control.barriers import direct, program
from controlsvc.control.barriers.table import MAX_ROWS, SOFT, BarrierTable, append_row
from controlsvc.control.group import Activity
from controlsvc.layout import JOINTS
from controlsvc.names import Limit
from tests.safety.rig import FIRST, GROUP, MASS, Rig, slides

WANTED = np.array([3.0, -2.0, 5.0])
JACOBIAN = np.random.default_rng(0).normal(size=(6, 3)) * [[0.1], [0.1], [0.1], [1], [1], [1]]


def at_its_end(rig, joint=0, way=1.0):
    (rig.tree.range.upper if way > 0 else rig.tree.range.lower)[joint] = 0.0
    return rig


def test_far_from_all_limits_nothing_is_changed_or_solved():
    rig = at_its_end(at_its_end(Rig(mass=np.eye(3))), way=-1.0)
    assert rig.accelerate(np.array([0.0, 1.0, 2.0])).tolist() == [0, 1, 2]
    assert (rig.left_to_daqp, rig.table.cost.any()) == (False, False)


@pytest.mark.parametrize("way", [-1.0, 1.0])
def test_a_joints_end_feels_like_a_solid_one(way):
    rig = at_its_end(Rig(), way=way)
    acceleration = rig.accelerate(0.1 * way * WANTED)
    assert (acceleration[0], *(MASS @ rig.table.change)[1:]) == approx((0, 0, 0))
    assert (rig.acting(), rig.left_to_daqp) == ({(Limit.POSITION, FIRST)}, False)


@pytest.mark.parametrize(("age", "swing", "delay"), [(0.001, 0, 0.002), (0.01, 0.01, 0.005)])
def test_a_drives_damping_acts_as_inertia_for_as_long_as_its_velocity_is_old(age, swing, delay):
    rig = Rig()
    rig.table.mass = rig.table.mass_factor = 0.0
    assert rig.accelerate(WANTED) == approx(WANTED)
    rig.table.damping, rig.tree.observer.age, rig.tuning.swing_time = (0.9, 0, 0), age, swing
    assert (MASS + np.diag([0.9 * delay, 0, 0])) @ rig.accelerate(WANTED) == approx(MASS @ WANTED)


def test_with_no_damping_no_time_is_spent_on_factoring_the_inertia_again(monkeypatch):
    monkeypatch.setattr(program, "ldl_factor", lambda *_: pytest.fail("It was factored again."))
    assert Rig().accelerate(WANTED) == approx(WANTED)


def fenced_in(kind, rig):
    if kind is Limit.WORKSPACE:
        rig.group.walls.count, rig.group.walls.each[0].normal = 1, (1, 0, 0)
    elif kind is Limit.CLEARANCE:
        slides(rig, (1, 0, 0), room=0.0)
    elif kind is Limit.TOOL_SPEED:
        rig.arm.qd[0] = rig.group.tuning.max_speed = 0.5
    elif kind is Limit.VELOCITY:
        rig.arm.qd[0] = rig.tuning.barrier_velocity[0]
    elif kind is Limit.SINGULARITY:
        rig.arm.members, rig.tree.linkage_limits.margin = 4, 0.5
        rig.tree.linkage_limits.distance = rig.tree.linkage_limits.way[0] = 0.5
    elif kind == "passive":
        rig.arm.members, rig.arm.linkage.passive_count, rig.arm.linkage.passive[0] = 4, 1, 3
        rig.tree.linkage_limits.ends[3, 0], rig.arm.closure.rates[3, 0] = -np.inf, 1.0
        rig.tree.linkage_limits.distance = np.inf
    else:
        at_its_end(rig)
    return rig


@pytest.mark.parametrize(
    ("kind", "owner", "even_lowered"),
    [
        (Limit.POSITION, FIRST, False),
        ("passive", FIRST, False),
        (Limit.SINGULARITY, GROUP, False),
        (Limit.CLEARANCE, GROUP, False),
        (Limit.WORKSPACE, GROUP + 1, False),
        (Limit.TOOL_SPEED, GROUP + 1, True),
        (Limit.VELOCITY, FIRST, True),
    ],
)
def test_each_limit_acts_but_only_those_on_speed_in_lowering(kind, owner, even_lowered):
    rig = fenced_in(kind, Rig(groups=2))
    assert rig.accelerate(WANTED)[0] == approx(0, abs=1e-9)
    assert rig.acting() == {(Limit.POSITION if kind == "passive" else kind, owner)}
    rig.groups[0].activity = Activity.LOWER
    assert rig.accelerate(WANTED)[0] == approx(0 if even_lowered else WANTED[0], abs=1e-9)


def test_a_tool_is_not_slowed_while_a_joint_is_overpowered():
    rig = fenced_in(Limit.TOOL_SPEED, Rig())
    rig.tuning.max_velocity = 0.4
    assert rig.accelerate(WANTED) == approx(WANTED)


# What a change costs: at the tool a radian counts as 0.2 m, and at a joint as 5 cm.
_TOOL = JACOBIAN * [[1], [1], [1], [0.2], [0.2], [0.2]]
COSTS = {
    "energy": MASS,
    "tool": _TOOL.T @ _TOOL + 0.05**2 * np.eye(3),
    "travel": np.diag([0.5, 0.3, 0.2]) ** 2,
}


@pytest.mark.parametrize(
    ("activities", "spring", "limit", "unled", "spared"),
    [
        (["CARTESIAN", "FREEDRIVE"], False, Limit.POSITION, False, "tool"),
        (["CARTESIAN"], True, Limit.POSITION, False, "energy"),
        (["JOINT"], False, Limit.POSITION, False, "energy"),
        (["FREEDRIVE", "JOINT"], False, Limit.TOOL_SPEED, False, "tool"),
        (["FREEDRIVE"], False, Limit.TOOL_SPEED, True, "energy"),
        (["JOINT"], False, Limit.TOOL_SPEED, False, "travel"),
        (["JOINT"], False, Limit.CLEARANCE, False, "travel"),
        (["JOINT"], True, Limit.CLEARANCE, False, "energy"),
        (["FREEDRIVE", "JOINT"], False, Limit.CLEARANCE, False, "energy"),
    ],
)
def test_the_change_is_the_least_by_what_the_law_wants_spared(
    activities, spring, limit, unled, spared
):
    rig = Rig(groups=len(activities))
    rig.task.jacobian = 0.0
    rig.group, rig.task = rig.groups[0], rig.tasks[0]
    fenced_in(limit, rig).task.jacobian, rig.table.unled, rig.table.linear = JACOBIAN, unled, 1.0
    for group, activity in zip(rig.groups, activities, strict=True):
        group.activity, group.spring = Activity[activity], spring
    normal = np.array([1.0, 0.0, 0.0])
    if limit is Limit.TOOL_SPEED:
        rig.group.tuning.max_speed = 0.5 * np.linalg.norm(JACOBIAN[:3, 0]), 100.0
        normal = JACOBIAN[:3].T @ JACOBIAN[:3, 0]
        slides(rig, (1, 0, 0), room=50.0, qd=rig.arm.qd.copy())
    rig.accelerate(WANTED * (1, 1, -1))
    force = COSTS[spared] @ rig.table.change  # at the optimum it is along the limit's normal
    assert force / np.linalg.norm(force) == approx(-normal / np.linalg.norm(normal))


@pytest.mark.parametrize("activity", [Activity.CARTESIAN, Activity.JOINT])
def test_tools_give_way_to_a_joint_that_is_in_joint_space_beside_them(activity):
    changes = []
    for claimed in False, True:
        rig = at_its_end(Rig())
        rig.task.jacobian, rig.group.activity = JACOBIAN, activity
        rig.tree.effort.activity[1] = Activity.JOINT if claimed else Activity.CARTESIAN
        changes.append(abs(rig.accelerate(WANTED) - WANTED)[1])
    assert changes[1] / changes[0] == approx(1 if activity is Activity.JOINT else 0.001, rel=0.1)


def test_such_a_joint_gives_way_as_if_it_cost_a_thousand_times_more():
    rig = at_its_end(Rig())
    rig.task.jacobian, rig.group.activity = JACOBIAN, Activity.CARTESIAN
    rig.tree.effort.activity[1] = Activity.JOINT
    rig.accelerate(WANTED)
    cost = COSTS["tool"] * (1 + np.diag([0, 999, 0]))
    assert (cost @ rig.table.change)[1:] == approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("way", [-1.0, 1.0])
@pytest.mark.parametrize("ends", [[1], [0, 1]])
def test_how_hard_a_spring_presses_on_an_end_does_not_move_the_joints_of_a_slowed_tool(way, ends):
    mass, accelerations = np.linalg.inv(MASS * [[1, 0, 1], [0, 1, 1], [1, 1, 1]]), []
    rig = Rig(mass)
    rig.task.jacobian, rig.arm.qd[2] = JACOBIAN, 0.5 * way
    rig.table.borne = rig.table.response = 7.0
    rig.group.tuning.max_speed = 100.0, 0.1 * np.linalg.norm(JACOBIAN[3:, 2])
    for joint in ends:
        at_its_end(rig, joint, way)
    for press in 10.0, 20.0:
        torque = way * press * np.isin(range(3), ends)
        accelerations.append(rig.accelerate(np.linalg.solve(mass, torque)))
        assert (Limit.TOOL_SPEED, GROUP) in rig.acting()
        free_of_cost = np.linalg.solve(rig.table.cost[:9].reshape(3, 3), -rig.table.linear)
        assert mass @ free_of_cost == approx(-torque)  # the ends bear all of it
    assert accelerations[0] == approx(accelerations[1])


@pytest.mark.parametrize("way", [-1.0, 1.0])
@pytest.mark.parametrize(
    ("activity", "limit"),
    [("CARTESIAN", "end"), ("JOINT", "end"), ("FREEDRIVE", "speed"), ("FREEDRIVE", "far end")],
)
def test_only_an_end_that_a_spring_presses_on_shifts_the_cost(way, activity, limit):
    rig = fenced_in(Limit.TOOL_SPEED, Rig())
    rig.group.activity, rig.group.tuning.max_speed = Activity[activity], 0.1
    if limit == "speed":
        rig.tuning.barrier_velocity[1] = 0.01
    else:
        at_its_end(rig, 1, way).arm.q[1] = -way * (limit == "far end")
    rig.accelerate(np.array([1.0, way, 0.0]))
    assert (rig.table.cost.any(), rig.table.linear.any()) == (True, False)


def test_an_arm_flees_no_faster_than_its_tool_may_go():
    rig = slides(Rig(np.eye(3)), (0, 1, 0), room=0.0, qd=(0, -0.6, 0), oncoming=9.0)
    rig.group.tuning.speed = 1.0, 100.0
    assert rig.accelerate(np.zeros(3)) == approx([0, 0, 0])


def test_where_limits_conflict_the_torques_hold_and_the_rest_is_told_as_broken():
    rig = at_its_end(Rig(np.eye(3)))
    rig.arm.qd[0], rig.strongest[:] = 1.0, 6.0
    assert rig.accelerate(WANTED) == approx([-6, -2, 5], abs=1e-3)
    assert rig.left_to_daqp is True
    assert (rig.acting(), rig.table.broken) == ({(Limit.POSITION, FIRST)}, True)


def test_an_obstacle_does_not_push_the_arm_where_limits_conflict():
    rig = slides(at_its_end(Rig(np.eye(3))), (0, 1, 0), room=0.0, qd=(1, 0, 0), oncoming=0.1)
    rig.strongest[:] = 6.0
    assert rig.accelerate(np.array([0.0, 1.0, 0.0])) == approx([-6, 0, 0], abs=1e-3)


def test_a_full_table_is_solved_and_one_that_cannot_be_changes_nothing():
    rig = Rig()
    table, rig.table.cost[:9] = rig.table, MASS.ravel()
    for row in range(MAX_ROWS):
        table.rows[append_row(table, -np.inf, -row, SOFT, Limit.TABLE, 0) + row % 3] = 100.0
    program.Solver(table).solve()
    assert table.change == approx(np.roll([-1.57, -1.58, -1.59], 1), abs=1e-3)
    table.change, table.softness, table.least[0] = 0.0, 0, 1.0
    program.Solver(table).solve()
    assert not table.change.any()


@pytest.mark.parametrize("seed", [33, 56, 29, 61])
def test_daqp_is_given_up_on_at_its_200th_iteration(seed):
    """These programs, whose every row conflicts, take it 199 or 200."""
    table, n = BarrierTable(), JOINTS.capacity
    table.joints, table.entries, table.softness = n, n + MAX_ROWS, SOFT
    rows = np.random.default_rng(seed).normal(size=(MAX_ROWS, n))
    table.cost, table.rows, table.least, table.most = np.eye(n).ravel(), rows.ravel(), -1e30, -1.0
    table.least[:n], table.most[:n] = -0.1, 0.1
    given = np.eye(n), np.zeros(n), rows, table.most, table.least, table.softness.copy()
    change, _, _, unhurried = daqp.solve(*given)
    program.Solver(table).solve()
    assert table.change == approx(change * (unhurried["iterations"] < 200))


def test_daqp_takes_a_bound_that_is_kept_as_no_bound_at_all(monkeypatch):
    rig, solve, outcomes = Rig(), daqp.solve, []

    def noted(*given, **options):
        outcomes.append(solve(*given, **options))
        return outcomes[-1]

    monkeypatch.setattr(daqp, "solve", noted)
    rig.accelerate(WANTED)
    rig.table.cost[:9], rig.table.linear = MASS.ravel(), -MASS @ WANTED
    program.Solver(rig.table).solve()
    assert rig.table.change == approx(WANTED)
    assert outcomes[0][3]["iterations"] == 1  # its marks can also make a bound begin as active


@cache
def programs(seed):
    """With daqp's solutions, in which each push has a slack that takes up 5 % of its response.
    Some rows repeat or oppose others, as those of neighbouring contacts do."""
    chance, made = np.random.default_rng(seed), []
    for _ in range(30):
        n, count = chance.integers(1, 6), chance.integers(0, 10)
        root, rows = chance.normal(size=(n, n)), chance.normal(size=(count, n))
        for row in range(1, count, 3):
            rows[row] = (
                chance.choice([1, -1, 2]) * rows[row - 1] + chance.choice([0, 0.1]) * rows[row]
            )
        cost = (root @ root.T + 0.05 * np.eye(n)) * chance.choice([1e-5, 1.0, 1e5])
        linear, every = cost @ chance.normal(size=n), np.r_[np.eye(n), rows]
        inside = every @ chance.normal(size=n) * 3 + chance.normal() * (chance.random() < 0.3)
        least, most = inside + chance.exponential(size=(2, n + count)) * [[-1], [1]]
        pushes = 3.0 * (np.arange(n + count) >= n) * (chance.random(n + count) < 0.3 * (seed % 2))
        least[(chance.random(n + count) < 0.5) | (pushes > 0)], most = -1e30, most - pushes
        gives = 0.05 * np.diag(every @ np.linalg.solve(cost, every.T))[pushes > 0]
        costs = block_diag(cost, np.diag(1 / gives)) / cost.max()
        whole = np.c_[every, -np.eye(n + count)[:, pushes > 0]]
        slopes = np.r_[linear, 0 * gives] / cost.max()
        change, _, outcome, _ = daqp.solve(costs, slopes, whole, most, least, primal_tol=1e-9)
        made.append((cost, linear, rows, least, most, pushes, change[:n] if outcome > 0 else None))
    return made


def solve_directly(cost, linear, rows, least, most, pushes=0.0, active=None):
    table, n, entries = BarrierTable(), len(cost), len(most)
    table.joints, table.entries, table.linear[:n], table.change = n, entries, linear, 7.0
    table.cost[: n * n], table.rows[: np.size(rows)] = np.ravel(cost), np.ravel(rows)
    table.least[:entries], table.most[:entries], table.pushes[:entries] = least, most, pushes
    with np.errstate(all="ignore"):
        solved = direct.solve_directly(table, active or direct.ActiveSet())
    assert solved or not table.change.any()
    return table.change[:n] if solved else None


@pytest.mark.parametrize("seed", range(6))
def test_the_direct_solver_finds_what_daqp_does(seed):
    active = direct.ActiveSet()
    for *given, expected in programs(seed):
        change = solve_directly(*given, active)
        assert change is None if expected is None else change == approx(expected, 1e-5, 1e-5)


def test_the_direct_solver_has_room_for_the_largest_robot():
    most = np.r_[-np.ones(JOINTS.capacity - 1), 1.0]
    change = solve_directly(np.eye(len(most)), 0.0, [], -9.0, most)
    assert change == approx(np.minimum(most, 0))


@pytest.mark.parametrize("rounding", [False, True])
def test_the_direct_solver_spends_no_more_of_the_tick_once_it_has_failed(monkeypatch, rounding):
    """On bounds that conflict; or on active ones that rounding has made dependent."""
    factor, calls = direct.ldl_factor, []

    def counted(matrix, count, out):
        calls.append(count)
        return factor(matrix, count, out) and not (rounding and count == 1)

    monkeypatch.setattr(direct, "ldl_factor", counted)
    assert solve_directly(np.eye(2), 0.0, [1.0, 0.0], [2.0, -9.0, -9.0], [9.0, 9.0, 1.0]) is None
    assert calls == [2, 0, 1]


def test_a_bound_whose_ends_have_crossed_is_left_to_daqp():
    assert solve_directly([[1.0]], 0.0, [], [2.0], [1.0]) is None


@pytest.mark.parametrize(("cost", "row"), [(-1.0, 1.0), (1.0, np.nan), (1.0, 0.0)])
def test_the_direct_solver_gives_up_on_a_program_that_makes_no_sense(cost, row):
    assert (
        solve_directly([[cost]], 0.0, [row], [-9.0, -9.0], [9.0, -1.0 if cost > 0 else 9.0]) is None
    )


def test_a_row_that_is_no_number_hides_no_broken_bound_before_it():
    assert solve_directly([[1.0]], 0.0, [np.nan, 1.0], -9.0, [-1.0, 9.0, 9.0]) is None


@pytest.mark.parametrize(("beyond", "moved"), [(1e-7, 0.0), (1.1e-7, -1.1e-7)])
def test_a_bound_that_is_passed_by_a_ten_millionth_is_kept(beyond, moved):
    assert solve_directly([[1.0]], 0.0, [], [-9.0], [-beyond]).tolist() == [moved]


@pytest.mark.parametrize(("wider", "solved"), [(0.9, False), (1.0, False), (1.1, True)])
def test_bounds_that_oppose_each_other_to_within_32_microradians_are_in_conflict(wider, solved):
    side = wider * 3 * np.sqrt(1e-9 / (1 - 1e-9))  # the angle's sine is the root of a billionth
    change = solve_directly(np.eye(2), 0.0, [-3.0, side], -1e30, [-1.0, 1e30, 0.0])
    assert change == approx([-1, -3 / side]) if solved else change is None


def test_pushes_that_ask_no_more_than_the_joints_own_bounds_use_up_no_steps():
    n = JOINTS.capacity - 1
    change = solve_directly(np.eye(n), 0.0, np.eye(n), -9.0, [-1.0] * 2 * n, [0] * n + [1] * n)
    assert change.tolist() == [-1] * n


def test_a_bound_that_is_still_just_met_is_not_let_go_of_at_the_cost_of_another_round():
    active = direct.ActiveSet()
    change = solve_directly(np.eye(2), 0.0, [0.25, 0.25], -9.0, [-2.0, 9.0, -1.0], active=active)
    assert (change.tolist(), active.count) == ([-2, -2], 2)


def test_a_force_that_rounding_has_left_below_zero_is_no_matter_to_a_bound_across_it(monkeypatch):
    worst_bound = direct._worst_bound

    def after_rounding(table, active):
        active.forces[0] = -1e-17
        return worst_bound(table, active)

    monkeypatch.setattr(direct, "_worst_bound", after_rounding)
    assert solve_directly(np.eye(2), 0.0, [], -9.0, [-2.0, -1.0]).tolist() == [-2, -1]
