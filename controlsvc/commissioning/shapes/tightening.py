"""Refits the links whose shapes keep the robot from postures that are in fact clear.

Links two joints apart often pass within 15 mm of each other, and shapes that are otherwise good
would fill that gap.
"""

from collections.abc import Collection, Mapping

import numpy as np

from controlsvc.commissioning.shapes import solids
from controlsvc.commissioning.shapes.pairs import Pair, PairFinder
from controlsvc.commissioning.shapes.robot_geometry import RobotGeometry
from controlsvc.config.shapes import MAX_SHAPES, LinkShapes
from controlsvc.pose import Array

_MOST = 6  # shapes of a link
_POSTURES = 400
_CLEAR = 0.006  # [m] beyond the margin: a smaller gap is not worth keeping open
_DEPTH = 0.02  # [m] beyond the margin, within which other shapes might come to meet
_SNUG = 0.003  # [m]: the least that a shape is asked to stand proud
# Shares of the postures above the table, refused in vain for one pair.
_TOLERATED, _CRIPPLING = 0.015, 0.1

Links = dict[str, LinkShapes]
Names = tuple[str, str]


class Tightener:
    """Only the `fitted` links' shapes may change."""

    def __init__(
        self, finder: PairFinder, geometry: RobotGeometry, fitted: Collection[str]
    ) -> None:
        self._finder, self._geometry = finder, geometry
        self._free = set(fitted) - geometry.fingers.keys()
        self._margin = geometry.robot.settings.shapes.margin_m
        self._count = _POSTURES
        self._clear: dict[Names, Array] = {}  # postures at which a pair is near, but clear

    def tighten(self, links: Links, pairs: list[Pair]) -> tuple[Links, set[Names]]:
        """Better shapes, and the pairs for which none were found that leave the robot usable."""
        hopeless, usable = set(), self._finder.above_the_table(links, pairs)[:_POSTURES]
        self._count = max(len(usable), 1)
        for pair in sorted(pairs, key=lambda pair: -pair.refused):
            names = pair.first, pair.second or ""
            known = set(names) <= self._geometry.surfaces.keys()
            if not (known and pair.can_meet and pair.refused > _TOLERATED):
                continue
            gaps = self._finder.gaps(links, *names, usable)
            if np.sum(gaps < self._margin) <= 2 * _TOLERATED * self._count:
                continue
            postures = usable[gaps < self._margin + _DEPTH]
            true_gaps = self._geometry.gaps(*names, postures)
            self._clear[names] = postures[true_gaps > self._margin + _CLEAR]
            trial = self._parted(links, names)
            if self._in_vain(trial, names) > _CRIPPLING:
                hopeless.add(names)
                del self._clear[names]
            else:
                links = trial
        return links, hopeless

    def _parted(self, links: Links, names: Names) -> Links:
        """First each link keeps to its half of the gap; then it takes what the other has left."""
        for halfway in True, False, False, False:
            before = links
            for name in names:
                if name in self._free and self._in_vain(links, names) > _TOLERATED:
                    links = links | {name: self._refitted(links, name, halfway)}
            if links == before and not halfway:
                break
        return links

    def _refitted(self, links: Links, name: str, halfway: bool) -> LinkShapes:
        surface, field = self._geometry.surfaces[name], self._geometry.filled(name)
        pairs = [names for names in self._clear if name in names]
        keep_out = [self._keep_out(links, name, names, halfway) for names in pairs]
        room = MAX_SHAPES - sum(len(links[other].each) for other in links if other != name)
        most_proud = 1.3 * solids.proud(links[name], field) + 0.005
        best, least = links[name], self._intrusion(links, pairs)
        for shapes in solids.fit_tightly(surface, field, min(_MOST, room), np.vstack(keep_out)):
            trial = links | {name: shapes}
            intrusion = self._intrusion(trial, pairs)
            if intrusion < 0.85 * least and solids.proud(shapes, field) <= most_proud:
                best, least = shapes, intrusion
                if all(self._in_vain(trial, names) <= _TOLERATED for names in pairs):
                    break
        return best

    def _keep_out(self, links: Links, name: str, names: Names, halfway: bool) -> Array:
        """(n, 4) balls in the link's frame, that its shapes should not enter."""
        other, surface = names[names[0] == name], self._geometry.surfaces[name]
        gaps = self._finder.gaps(links, *names, self._clear[names])
        postures = self._clear[names][np.argsort(gaps, kind="stable")]
        around, balls = solids.outline(links[other]), [np.empty((0, 4))]
        for q in postures[:: len(postures) // 80 + 1]:
            if halfway:
                points = self._geometry.facing(q, other, name, _DEPTH)[1]
                radii = np.full(len(points), self._margin / 2)
            else:
                pose = self._geometry.relative_pose(q, other, name)
                points = around @ pose.rotation.T + pose.position
                rough = surface.field.outside(points)
                points = points[(rough > 0) & (rough < self._margin + _DEPTH)]
                points = points[:: len(points) // 40 + 1]
                radii = np.minimum(surface.tree.query(points)[0] - _SNUG, self._margin + _SNUG / 2)
            balls.append(np.column_stack([points, radii]))
        return np.vstack(balls)

    def _in_vain(self, links: Mapping[str, LinkShapes], names: Names) -> float:
        gaps = self._finder.gaps(links, *names, self._clear[names])
        return float(np.sum(gaps < self._margin) / self._count)

    def _intrusion(self, links: Mapping[str, LinkShapes], pairs: list[Names]) -> float:
        """[m] into the margin, summed over the clear postures: it falls before any is free."""
        gaps = [self._finder.gaps(links, *names, self._clear[names]) for names in pairs]
        return float(np.maximum(self._margin - np.concatenate(gaps), 0).sum())
