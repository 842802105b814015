"""Chooses the few spheres, capsules or boxes that enclose one link."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np
import trimesh

from controlsvc.commissioning.shapes.capsules import DIGITS, enclosing, fits, skin
from controlsvc.commissioning.shapes.field import Field
from controlsvc.commissioning.shapes.surface import Surface, directions
from controlsvc.config.shapes import LinkBox, LinkCapsule, LinkShapes, LinkSphere
from controlsvc.mechanics.description import Visual
from controlsvc.pose import Array, Pose

_CLOSE_ENOUGH = 0.008  # [m] proud
_WORTH_A_CAPSULE = 0.9  # of how far fewer stand proud
_WORTH_A_BOX = 0.6  # of how far capsules do: a box takes much longer to check
_BOX_SKIN = np.array([p for p in product(np.linspace(-0.5, 0.5, 9), repeat=3) if 0.5 in np.abs(p)])


def fit_link(surface: Surface, field: Field, most: int) -> LinkShapes:
    """At most `most` shapes around `surface`, that reach little outside `field`."""
    box = LinkShapes(boxes=(box_around(surface.triangles),))
    box_proud, tried = proud(box, field), []
    for capsules in islice(fits(surface, field), most):
        tried.append((float(field.outside(skin(capsules)).max()), capsules))
        if tried[-1][0] < _CLOSE_ENOUGH or box_proud < _WORTH_A_BOX**2 * tried[-1][0] / most:
            break
    least = min(reach for reach, _ in tried)
    if least > _CLOSE_ENOUGH and box_proud < _WORTH_A_BOX * least:
        return box
    chosen = next(capsules for reach, capsules in tried if _WORTH_A_CAPSULE * reach <= least)
    return _round_shapes(enclosing(_spheres_if_short(chosen), surface.triangles))


def fit_tightly(surface: Surface, field: Field, most: int, keep_out: Array) -> Iterator[LinkShapes]:
    """A box, then ever more capsules that leave out the balls `keep_out` (n, 4) where they can."""
    yield LinkShapes(boxes=(box_around(surface.triangles),))
    for capsules in islice(fits(surface, field, keep_out), most):
        yield _round_shapes(enclosing(_spheres_if_short(capsules.copy()), surface.triangles))


def as_they_are(parts: Sequence[Visual], most: int) -> LinkShapes | None:
    """The link's own boxes and spheres, if it has nothing else and no more than `most`."""
    if len(parts) > most or any(part.shape not in ("box", "sphere") for part in parts):
        return None
    spheres, boxes = [], []
    for part in parts:
        if part.shape == "sphere":
            center = _point(part.origin.position)
            reach = part.size[0] + np.linalg.norm(part.origin.position - center)
            spheres.append(LinkSphere(center=center, radius=_rounded_up(reach)))
        else:
            corners = np.array(list(product((-0.5, 0.5), repeat=3))) * part.size
            boxes.append(_box(corners @ part.origin.rotation.T + part.origin.position, part.origin))
    return LinkShapes(spheres=tuple(spheres), boxes=tuple(boxes))


def box_around(triangles: Array) -> LinkBox:
    """Along the link's axes, unless a turned box is much smaller."""
    corners = triangles.reshape(-1, 3)
    upright = _box(corners, Pose())
    some = corners[:: len(corners) // 20_000 + 1]
    extremes = some[(some @ directions(60).T).argmax(axis=0)]
    thickened = np.vstack([extremes, extremes[0] + 1e-5 * np.eye(3)])  # a flat part has no hull
    to_box = trimesh.bounds.oriented_bounds(thickened)[0]  # type: ignore[no-untyped-call]
    turned = _box(corners, Pose.from_matrix(to_box).inverse())
    return turned if np.prod(turned.size) < 0.8 * np.prod(upright.size) else upright


def proud(shapes: LinkShapes, field: Field) -> float:
    """How far the shapes reach outside `field` [m]."""
    return float(field.outside(outline(shapes)).max())


def outline(shapes: LinkShapes) -> Array:
    """(n, 3) points on and in the shapes."""
    rows = [(*s.center, *s.center, s.radius) for s in shapes.spheres]
    rows += [(*c.start, *c.end, c.radius) for c in shapes.capsules]
    points = [skin(np.reshape(rows, (-1, 7)))]
    for box in shapes.boxes:
        points.append(_BOX_SKIN * box.size @ Pose(quat_xyzw=box.quat_xyzw).rotation.T + box.center)
    return np.vstack(points)


def _box(points: Array, axes: Pose) -> LinkBox:
    """The box with the orientation of `axes` that holds the points, once it is rounded."""
    x, y, z, w = (axes.quat_xyzw.round(6) + 0.0).tolist()
    rotation = Pose(quat_xyzw=(x, y, z, w)).rotation
    along = points @ rotation
    center = _point(rotation @ (along.min(axis=0) + along.max(axis=0)) / 2)
    a, b, c = map(_rounded_up, 2 * np.abs(along - center @ rotation).max(axis=0))
    return LinkBox(center=center, size=(a, b, c), quat_xyzw=(x, y, z, w))


def _spheres_if_short(capsules: Array) -> Array:
    short = np.linalg.norm(capsules[:, :3] - capsules[:, 3:6], axis=1) < 0.02 * capsules[:, 6]
    capsules[short, 3:6] = capsules[short, :3] = (capsules[short, :3] + capsules[short, 3:6]) / 2
    return capsules


def _round_shapes(rows: Array) -> LinkShapes:
    found = [(_point(row[:3]), _point(row[3:6]), float(row[6])) for row in rows]
    return LinkShapes(
        spheres=tuple(LinkSphere(center=a, radius=r) for a, b, r in found if a == b),
        capsules=tuple(LinkCapsule(start=a, end=b, radius=r) for a, b, r in found if a != b),
    )


def _point(values: Array) -> tuple[float, float, float]:
    x, y, z = (values.round(DIGITS) + 0.0).tolist()
    return x, y, z


def _rounded_up(length: float) -> float:
    return float(max(np.ceil(length * 10**DIGITS - 1e-6), 1) / 10**DIGITS)
