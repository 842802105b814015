"""The tick's own solver of the barriers' program, against daqp."""

import daqp
import numpy as np
import pytest
from scipy.linalg import block_diag

from controlsvc.control.barriers.direct import ActiveSet, solve_directly
from controlsvc.control.barriers.table import BarrierTable


def random_program(rng, table):
    """Some of its rows repeat or oppose others, as those of neighbouring contacts do."""
    n, count = rng.integers(1, 15), rng.integers(0, 30)
    root, rows = rng.normal(size=(n, n)), rng.normal(size=(count, n))
    for row in range(1, count, 3):
        rows[row] = rng.choice([1, -1, 2]) * rows[row - 1] + rng.choice([0, 1e-3]) * rows[row]
    cost, linear = root @ root.T + 0.01 * np.eye(n), rng.normal(size=n) * rng.integers(2)
    inside = np.r_[np.eye(n), rows] @ rng.normal(size=n) + rng.normal() * (rng.random() < 0.3)
    least, most = inside - rng.exponential(size=n + count), inside + rng.exponential(size=n + count)
    least[rng.random(n + count) < 0.5] = -1e30
    table.joints, table.entries, table.linear[:n] = n, n + count, linear
    table.cost[: n * n], table.rows[: rows.size] = cost.ravel(), rows.ravel()
    table.least[: n + count], table.most[: n + count] = least, most
    return cost, linear, rows, most, least


def test_it_finds_what_daqp_does_or_leaves_the_program_to_it():
    rng, table, active = np.random.default_rng(3), BarrierTable(), ActiveSet()
    outcomes = []
    for _ in range(2000):
        change, _, outcome, _ = daqp.solve(*random_program(rng, table), primal_tol=1e-9)
        solved = solve_directly(table.array[0], active.array[0])
        expected = change if solved else 0.0
        assert table.change[: table.joints] == pytest.approx(expected, rel=1e-5, abs=1e-5)
        outcomes.append((outcome > 0, solved))
    assert (False, True) not in outcomes
    assert outcomes.count((False, False)) > 50
    assert outcomes.count((True, True)) > 10 * outcomes.count((True, False))


def test_a_push_gives_way_as_if_it_had_a_slack_of_its_own():
    rng, table, active, compared = np.random.default_rng(5), BarrierTable(), ActiveSet(), 0
    for _ in range(500):
        cost, linear, rows, most, least = random_program(rng, table)
        n, pushed = len(cost), np.flatnonzero(rng.random(len(rows)) < 0.3)
        most[n + pushed], least[n + pushed] = most[n + pushed] - 3.0, -1e30
        table.most[: len(most)], table.least[: len(most)] = most, least
        table.pushes[:], table.pushes[n + pushed] = 0.0, 3.0
        if not solve_directly(table.array[0], active.array[0]):
            continue
        gives = 0.05 * np.diag(rows @ np.linalg.solve(cost, rows.T))[pushed]
        whole = np.c_[np.r_[np.eye(n), rows], -np.eye(len(most))[:, n + pushed]]
        costs = block_diag(cost, np.diag(1 / gives))
        change = daqp.solve(costs, np.r_[linear, 0 * gives], whole, most, least, primal_tol=1e-9)[0]
        assert table.change[:n] == pytest.approx(change[:n], rel=1e-5, abs=1e-5)
        compared += len(pushed) > 0
    assert compared > 250


def test_a_bound_that_is_not_a_number_changes_nothing():
    table = BarrierTable()
    random_program(np.random.default_rng(4), table)
    table.rows[: 30 * table.joints] = np.nan
    assert not solve_directly(table.array[0], ActiveSet().array[0])
    assert not table.change.any()
