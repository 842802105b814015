"""Finds the pairs that need no check: two links, or a link and the table."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from controlsvc.collision.probe import Probe
from controlsvc.commissioning.shapes.robot_geometry import RobotGeometry
from controlsvc.config.schema import Robot
from controlsvc.config.shapes import LinkShapes
from controlsvc.pose import Array

_POSTURES = 3000  # for each of three widths of the grippers, and as many again at the limits
_ROOM = 0.01  # [m] beyond the margin: shapes that may come so near stay checked
TOUCHING = 0.004  # [m]: about what the points on two surfaces can tell from contact
_ALWAYS = 0.95  # of all postures
_FEW_JOINTS = 3  # between two links, for a search of their geometry to be thorough
_MANY_JOINTS = 8  # beyond which a search of their shapes is not
_COMPUTED = ("", "adjacent", "always", "default", "never")  # an SRDF's reasons that no person gave
_NEEDLESS = ("never", "always", "srdf")

Gaps = Callable[[Array], Array]  # (m,) [m] at (m, n) postures
Verdict = Literal[
    "checked",
    "never",  # the links cannot meet
    "always",  # they touch at every posture
    "unguarded",  # they can meet, but their shapes overlap far too often
    "srdf",
    "despite_srdf",  # checked, since they do meet
]


class Pair(msgspec.Struct, frozen=True):
    first: str
    second: str | None  # a link, or None for the table
    verdict: Verdict
    refused: float  # the share of all postures at which the shapes are within the margin

    @property
    def ignored(self) -> bool:
        return self.verdict == "unguarded" or not self.can_meet

    @property
    def can_meet(self) -> bool:
        return self.verdict not in _NEEDLESS


def with_shapes(robot: Robot, links: Mapping[str, LinkShapes]) -> Robot:
    shapes = replace(robot.settings.shapes, links=dict(links))
    return replace(robot, settings=replace(robot.settings, shapes=shapes))


class PairFinder:
    """`postures` (m, n) are spread evenly over the joints' ranges."""

    def __init__(self, geometry: RobotGeometry) -> None:
        self._robot, self._geometry = geometry.robot, geometry
        robot = geometry.robot
        self._margin = robot.settings.shapes.margin_m
        lower, upper = robot.per_joint("lower"), robot.per_joint("upper")
        turns = ~robot.per_joint("prismatic").astype(bool) & (upper - lower > 2 * np.pi)
        self._lower, self._upper = np.where(turns, -np.pi, lower), np.where(turns, np.pi, upper)
        ends = [
            [getattr(g.gripper, f"{e}_width_m", 0) for g in robot.groups] for e in ("min", "max")
        ]
        self._widths = np.linspace(ends[0], ends[1], 3)
        shares = np.random.default_rng(0).random((2, _POSTURES, len(lower)))
        shares[1] = (2 * shares[1] - 0.5).clip(0, 1)  # links tend to meet at the joints' limits
        postures: Array = self._lower + (self._upper - self._lower) * shares
        self.postures: Array = postures[0]
        self._extremes = postures[1]

    def judge(
        self,
        links: Mapping[str, LinkShapes],
        srdf: Mapping[frozenset[str], str],
        earlier: Iterable[Pair] = (),
    ) -> list[Pair]:
        """Every pair that would be checked. `srdf` has the reason for each that it disables.

        What an `earlier` judgement found of the geometry holds for any shapes around it.
        """
        known = {(pair.first, pair.second): pair.verdict for pair in earlier}
        postures, pairs = np.vstack([self.postures, self._extremes]), []
        for table in False, True:
            probe = self._probe(links, table)
            for (first, other), gaps in zip(
                probe.pairs, self._gaps(probe, postures).T, strict=True
            ):
                second = None if table else other
                refused = float(np.mean(gaps[:_POSTURES] < self._margin))
                reason = None if table else srdf.get(frozenset((first, other)))
                verdict = known.get((first, second), "unguarded")
                if verdict == "unguarded" or (verdict not in _NEEDLESS and refused > _ALWAYS):
                    verdict = self._verdict(links, first, second, postures, gaps, refused, reason)
                pairs.append(Pair(first, second, verdict, refused))
        return pairs

    def above_the_table(self, links: Mapping[str, LinkShapes], pairs: list[Pair]) -> Array:
        """Those of `postures` at which no link that is checked against the table is in it."""
        checked = {p.first: links[p.first] for p in pairs if p.second is None and not p.ignored}
        if not checked:
            return self.postures
        heights = self._gaps(self._probe(checked, table=True), self.postures).min(axis=1)
        return np.array(self.postures[heights > 0])

    def gaps(
        self, links: Mapping[str, LinkShapes], first: str, second: str, postures: Array
    ) -> Array:
        """(m,) [m] between the shapes of two of `links`."""
        probe = self._probe({name: links[name] for name in (first, second)}, table=False)
        return self._gaps(probe, postures)[:, 0]

    def _probe(self, links: Mapping[str, LinkShapes], table: bool) -> Probe:
        """Of the links against the table, or else against each other, whatever they ignore."""
        lists = {"ignore": tuple(links) if table else (), "ignore_table": not table}
        return Probe(with_shapes(self._robot, {k: replace(v, **lists) for k, v in links.items()}))

    def _verdict(
        self,
        links: Mapping[str, LinkShapes],
        first: str,
        second: str | None,
        postures: Array,
        gaps: Array,
        refused: float,
        srdf_reason: str | None,
    ) -> Verdict:
        near, names = self._margin + _ROOM, [first] if second is None else [first, second]
        count = len(self._geometry.joints_between(first, second))
        # The fewer the joints, the less the sampled postures can have missed.
        if gaps.min() - near > np.ptp(gaps) * min(count**2 / 100, 1):
            return "never"
        if gaps.min() > near and count > _MANY_JOINTS:
            return "checked"
        if gaps.min() > near:
            probe = self._probe({name: links[name] for name in names}, table=second is None)
            found = self._search(lambda q: self._gaps(probe, q)[:, 0], postures, gaps, near, 16)
            if found[1] > near:
                return "never"
            postures, gaps = np.vstack([found[0], postures]), np.r_[found[1], gaps]
        if srdf_reason is not None and srdf_reason.lower() not in _COMPUTED:
            return "srdf"
        few, known = count <= _FEW_JOINTS, all(name in self._geometry.surfaces for name in names)
        if not (known and (few or srdf_reason is not None or refused > _ALWAYS)):
            return "unguarded" if refused > _ALWAYS else "checked"
        true_gaps = partial(self._geometry.gaps, first, second)
        if refused > _ALWAYS and true_gaps(postures[:40]).max() < TOUCHING:
            return "always"
        # The links can only meet where their shapes do.
        suspects = np.argsort(gaps, kind="stable")[: max(np.sum(gaps < near), 1)]
        starts = postures[suspects[:: len(suspects) // 150 + 1]]
        if true_gaps(starts[:1])[0] > TOUCHING:
            least = self._search(true_gaps, starts, true_gaps(starts), TOUCHING, 3)[1]
            if least > TOUCHING:
                return "never" if few else "unguarded" if srdf_reason is None else "srdf"
        if refused > _ALWAYS:
            return "unguarded"
        return "checked" if srdf_reason is None else "despite_srdf"

    def _search(
        self, gaps_at: Gaps, postures: Array, gaps: Array, enough: float, starts: int
    ) -> tuple[Array, float]:
        """The posture of the least gap, and that, by ever smaller steps from the best `starts`."""
        random, best = np.random.default_rng(0), np.argsort(gaps, kind="stable")[:starts]
        postures, gaps, each = postures[best], gaps[best], np.arange(len(best))
        for step in np.geomspace(0.2, 0.004, 14):
            if gaps.min() <= enough:
                break
            steps = random.normal(0, step, (8, *postures.shape)) * (self._upper - self._lower)
            steps *= random.random(steps.shape) < 0.6  # so that a joint may stay at its limit
            tried = (postures + steps).clip(self._lower, self._upper)
            found = np.vstack([gaps_at(np.vstack(list(tried))).reshape(len(tried), -1), gaps])
            postures = np.vstack([tried, postures[None]])[found.argmin(axis=0), each]
            gaps = found.min(axis=0)
        return postures[gaps.argmin()], float(gaps.min())

    def _gaps(self, probe: Probe, postures: Array) -> Array:
        """(m, pairs) [m] between the shapes: the least, however the grippers stand."""
        least = np.full((len(postures), len(probe.pairs)), np.inf)
        for widths in np.unique(self._widths, axis=0):
            probe.open_grippers(widths)
            least = np.minimum(least, probe.distances(postures))
        return least


def with_ignores(
    links: Mapping[str, LinkShapes], pairs: list[Pair], kept: Collection[str] = ()
) -> dict[str, LinkShapes]:
    """Each ignored pair is listed under its first link. The `kept` links keep their lists too."""
    marked = {}
    for name, shapes in links.items():
        others = [pair.second for pair in pairs if pair.ignored and pair.first == name]
        if name in kept:
            others = [*shapes.ignore, *others, *[None] * shapes.ignore_table]
        ignore = tuple(other for other in dict.fromkeys(others) if other is not None)
        marked[name] = replace(shapes, ignore=ignore, ignore_table=None in others)
    return marked
