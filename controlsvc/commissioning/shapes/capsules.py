"""Fits capsules around a surface. A set of them is (k, 7): start, end and radius [m]."""

from collections.abc import Iterator

import numpy as np

from controlsvc.commissioning.shapes.descent import descend, excess
from controlsvc.commissioning.shapes.field import Field
from controlsvc.commissioning.shapes.surface import Surface, directions, halved
from controlsvc.pose import Array

DIGITS = 4  # of a length in metres, as written
NOWHERE = np.empty((0, 4))
_SEAM = 3e-4  # [m] the most that a capsule grows by, for a triangle that it shares with another


def fits(surface: Surface, field: Field, keep_out: Array = NOWHERE) -> Iterator[Array]:
    """One capsule, then two, and so on, that nearly enclose the surface and stand little proud.

    They stand proud where they are outside `field`. They leave out what they can of the balls
    `keep_out`: (n, 4) centres and radii.
    """
    extremes = surface.points[(surface.points @ directions(100).T).argmax(axis=0)]
    spread = np.vstack([surface.spread(surface.size / 10), np.unique(extremes, axis=0)])
    guesses = [_along_slices(spread, 1, 0)]
    while True:
        tried = [descend(guess, field, spread, keep_out, 100, 40) for guess in guesses]
        capsules, points = min(tried, key=lambda result: result[0])[1], spread
        for firmness in (300, 3000, 30_000):
            missed = excess(capsules, surface.points).min(axis=0)
            worst = np.flatnonzero(missed > max(0.3 * missed.max(), 0))
            points = np.vstack([points, surface.points[worst[:: len(worst) // 100 + 1]]])
            capsules = descend(capsules, field, points, keep_out, firmness, 60)[1]
        yield capsules
        guesses = [_along_slices(spread, len(capsules) + 1, axis) for axis in range(2)]
        guesses += [_split(capsules, index, spread) for index in range(len(capsules))]


def enclosing(capsules: Array, triangles: Array) -> Array:
    """The capsules, rounded, and grown until all of every (n, 3, 3) triangle is inside."""
    capsules = capsules.round(DIGITS)
    grown = capsules[:, 6].copy()
    # A capsule is convex, so a triangle whose corners are all in one capsule is all in it.
    while len(triangles):
        distances = excess(capsules, triangles.reshape(-1, 3)) + capsules[:, 6:]
        owner = (distances - capsules[:, 6:]).argmin(axis=0)
        np.maximum.at(capsules[:, 6], owner, distances[owner, np.arange(len(owner))])
        whole = distances.reshape(len(capsules), -1, 3).max(axis=2)
        owner = (whole - capsules[:, 6:]).argmin(axis=0)
        reach = whole[owner, np.arange(len(owner))]
        settled = reach <= capsules[owner, 6] + _SEAM
        np.maximum.at(grown, owner[settled], reach[settled])
        triangles = halved(triangles[~settled])
    capsules[:, 6] = np.ceil(grown * 10**DIGITS + 0.01) / 10**DIGITS
    return capsules


def skin(capsules: Array) -> Array:
    """(n, 3) points, close together, on and in the capsules."""
    start, end, radius = capsules[:, None, :3], capsules[:, None, 3:6], capsules[:, 6]
    centers = start + np.linspace(0, 1, 13)[:, None] * (end - start)
    points: Array = centers[:, :, None] + radius[:, None, None, None] * directions(300)
    return points.reshape(-1, 3)


def _along_slices(points: Array, count: int, axis: int) -> Array:
    """A capsule along each of `count` slices of the points, cut across a principal `axis`."""
    order = np.argsort(points @ _principal_axes(points)[axis], kind="stable")
    capsules = []
    for part in np.array_split(points[order], count):
        part = part if len(part) else points
        center, longest = part.mean(axis=0), _principal_axes(part)[0]
        along = (part - center) @ longest
        radius = np.linalg.norm(part - center - along[:, None] * longest, axis=1).mean()
        ends = [center + 0.6 * reach * longest for reach in (along.min(), along.max())]
        capsules.append([*ends[0], *ends[1], radius])
    return np.array(capsules)


def _split(capsules: Array, index: int, points: Array) -> Array:
    """With two capsules in place of one, for the points that it is nearest to."""
    own = points[excess(capsules, points).argmin(axis=0) == index]
    halves = _along_slices(own if len(own) else points, 2, 0)
    return np.vstack([np.delete(capsules, index, axis=0), halves])


def _principal_axes(points: Array) -> Array:
    centered = points - points.mean(axis=0)
    axes: Array = np.linalg.eigh(centered.T @ centered)[1].T[::-1]
    return axes
