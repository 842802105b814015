"""Distances between solids, against coal and against a general minimiser."""

import coal
import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from controlsvc.collision.building import shape_item
from controlsvc.collision.distance import feature, feature_count, feature_floor, least_gap, slab
from controlsvc.collision.geometry import Item
from controlsvc.mechanics.records import FrameRecord
from controlsvc.names import Kind


def solid(*numbers):
    item, frame = Item(), FrameRecord()
    frame.rotation = np.eye(3)
    shape_item(item.array, np.hstack(numbers).astype(float), frame.array)
    return item.local.array[0]


def draw(kind, rng, turn=None, center=None):
    """Our solid, and coal's with its place."""
    turn = turn or Rotation.random(rng=rng)
    center = rng.uniform(-0.3, 0.3, 3) if center is None else center
    place, axis = coal.Transform3s(turn.as_matrix(), center), turn.apply([0, 0, 1])
    radius, length, size = (
        rng.uniform(0.01, 0.08),
        rng.uniform(0.02, 0.5),
        rng.uniform(0.01, 0.3, 3),
    )
    if kind == "sphere":
        return solid(Kind.CAPSULE, center, center, radius), coal.Sphere(radius), place
    if kind == "capsule":
        ends = center - axis * length / 2, center + axis * length / 2
        return solid(Kind.CAPSULE, *ends, radius), coal.Capsule(radius, length), place
    if kind == "box":
        return solid(Kind.BOX, center, size, turn.as_quat()), coal.Box(*size), place
    return solid(Kind.PLANE, center, 3 * axis), coal.Halfspace(np.array([0.0, 0, 1]), 0), place


def by_coal(a, b):
    request = coal.DistanceRequest()
    request.gjk_tolerance, request.gjk_max_iterations = 1e-12, 1000
    return coal.distance(*a[1:], *b[1:], request, coal.DistanceResult())


@pytest.mark.parametrize("second", ["sphere", "capsule", "box", "plane"])
@pytest.mark.parametrize("first", ["sphere", "capsule", "box"])
@pytest.mark.parametrize("aligned", [False, True])
def test_distances_match_coal(first, second, aligned):
    rng, apart = np.random.default_rng(15), 0
    for _ in range(500):
        turn = Rotation.random(rng=rng) if aligned else None
        a, b = draw(first, rng, turn), draw(second, rng, turn)
        (distance, point, direction), true = least_gap(a[0], b[0]), by_coal(a, b)
        assert np.linalg.norm(direction) == pytest.approx(1.0)
        if true < 0 and "box" in (first, second) and second != "plane":
            assert distance < 0  # how deep boxes overlap is only estimated
            continue
        apart += 1
        assert distance == pytest.approx(true, abs=1e-9)
        gaps = [feature(a[0], b[0], k)[0] for k in range(feature_count(a[0], b[0]))]
        assert min(gaps) == pytest.approx(distance, abs=1e-12)
        between = slab(a[0], b[0])
        assert all(feature_floor(a[0], b[0], k, between) <= g + 1e-12 for k, g in enumerate(gaps))
        if true > 0:  # the gap ends on the second one's surface
            end = np.array(point) + np.array(direction) * (a[0]["radius"] + distance)
            assert least_gap(solid(Kind.CAPSULE, end, end, 0), b[0])[0] == pytest.approx(
                0, abs=1e-6
            )
    assert apart > 250


@pytest.mark.parametrize("tilt", [0.0, 1e-14, 1e-11, 1e-8, 1e-6, 1e-4])
def test_capsules_that_are_all_but_parallel(tilt):
    """Against a bounded least-squares solver, which has no threshold for being parallel."""
    rng = np.random.default_rng(16)
    for _ in range(200):
        start, other, along = rng.uniform(-0.3, 0.3, (3, 3))
        second = rng.choice([-1, 1]) * along + tilt * rng.normal(size=3)
        best = lsq_linear(np.c_[along, -second], other - start, (0, 1), "bvls", tol=1e-15)
        a = solid(Kind.CAPSULE, start, start + along, 0.02)
        b = solid(Kind.CAPSULE, other, other + second, 0.03)
        assert least_gap(a, b)[0] == pytest.approx(np.linalg.norm(best.fun) - 0.05, abs=1e-9)


@pytest.mark.parametrize("aligned", [False, True])
def test_capsules_whose_axes_meet(aligned):
    rng = np.random.default_rng(17)
    for _ in range(100):
        turn, center = Rotation.random(rng=rng) if aligned else None, rng.normal(size=3)
        a, b = draw("capsule", rng, turn, center), draw("capsule", rng, turn, center)
        distance, _, direction = least_gap(a[0], b[0])
        assert distance == pytest.approx(by_coal(a, b), abs=1e-9)
        assert np.array(direction) @ (a[0]["end"] - a[0]["start"]) == pytest.approx(0, abs=1e-6)
        assert np.linalg.norm(direction) == pytest.approx(1.0)
