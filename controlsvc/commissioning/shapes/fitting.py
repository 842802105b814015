"""Finds a whole robot's shapes, and the pairs that need no check."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from controlsvc.commissioning.shapes import solids
from controlsvc.commissioning.shapes.pairs import Pair, PairFinder, Verdict, with_ignores
from controlsvc.commissioning.shapes.robot_geometry import RobotGeometry
from controlsvc.commissioning.shapes.srdf import find_srdf, named_srdf
from controlsvc.commissioning.shapes.surface import Surface
from controlsvc.commissioning.shapes.tightening import Tightener
from controlsvc.commissioning.shapes.triangles import geometry_of
from controlsvc.config.shapes import MAX_SHAPES, LinkShapes
from controlsvc.errors import ModelError, shown
from controlsvc.loading.finding import beside

_PER_LINK = 3  # shapes, unless it needs tightening
_LISTED = 10  # pairs, in a note

Progress = Callable[[str, float | None], None]


@dataclass(frozen=True)
class Fit:
    links: dict[str, LinkShapes]  # all of the robot's, with what they ignore
    proud: dict[str, float]  # [m], of the links that were fitted; the others' shapes were kept
    pairs: list[Pair]
    srdf: Path | None
    notes: list[str]  # sentences

    @property
    def count(self) -> int:
        return sum(len(shapes.each) for shapes in self.links.values())

    @property
    def summary(self) -> str:
        proud = max(self.proud.values(), default=0)
        checked = sum(not pair.ignored for pair in self.pairs)
        return (
            f"{self.count} collision shapes stand up to {1e3 * proud:.0f} mm proud. "
            f"{checked} of {len(self.pairs)} pairs are checked."
        )


def fit_shapes(
    geometry: RobotGeometry,
    srdf: Path | None = None,
    progress: Progress = lambda activity, fraction: None,
) -> Fit:
    """Shapes that the robot's file has for a link without geometry, or as its fingers, are kept."""
    robot, description, notes = geometry.robot, geometry.description, list[str]()
    source = Path(robot.source)
    urdf = source if robot.simulation_only else beside(source, robot.settings.urdf)
    semantics = named_srdf(srdf, description) if srdf else find_srdf(urdf, description, notes)
    kept = {
        name: shapes
        for name, shapes in robot.settings.shapes.links.items()
        if name not in geometry.surfaces
        or (name not in geometry.fingers and any(shape.touch for shape in shapes.each))
    }
    wanted = [name for name in geometry.surfaces if name not in kept]
    room = MAX_SHAPES - sum(len(shapes.each) for shapes in kept.values())
    if len(wanted) > room:
        raise ModelError(
            f"{len(wanted)} links have geometry, and at most {MAX_SHAPES} shapes are checked. "
            "Write the [shapes] table by hand, for the links that matter."
        )
    links = dict(kept)
    for done, name in enumerate(wanted):
        progress("Fitting shapes", done / len(wanted))
        links[name] = _fit(geometry, name, min(_PER_LINK, room // (len(wanted) - done)))
        room -= len(links[name].each)
    links = {name: links[name] for name in [*geometry.surfaces, *kept]}
    progress("Finding the pairs that can meet", None)
    finder, disabled = PairFinder(geometry), semantics.disabled if semantics else {}
    pairs = finder.judge(links, disabled)
    progress("Tightening", None)
    tighter, hopeless = Tightener(finder, geometry, wanted).tighten(links, pairs)
    if tighter != links:
        links, pairs = tighter, finder.judge(tighter, disabled, pairs)
    pairs = [
        replace(p, verdict="unguarded") if (p.first, p.second) in hopeless else p for p in pairs
    ]
    proud = {name: _proud(geometry, name, links[name]) for name in wanted}
    notes += _warnings(pairs)
    if bare := _without_shapes(geometry, links):
        notes.append(f"Nothing guards {shown(bare, 300)}: the description has no geometry there.")
    return Fit(
        with_ignores(links, pairs, kept), proud, pairs, semantics.path if semantics else None, notes
    )


def _fit(geometry: RobotGeometry, name: str, most: int) -> LinkShapes:
    if finger := geometry.fingers.get(name):
        # A round shape would keep the fingertip off the table.
        box = solids.box_around(finger.swept if finger.closed is None else finger.closed)
        return LinkShapes(boxes=(replace(box, touch=True, opening=finger.opening),))
    shapes = solids.as_they_are(geometry_of(geometry.description.links[name]), most)
    return shapes or solids.fit_link(geometry.surfaces[name], geometry.filled(name), most)


def _proud(geometry: RobotGeometry, name: str, shapes: LinkShapes) -> float:
    if (finger := geometry.fingers.get(name)) and finger.closed is not None:
        return solids.proud(shapes, Surface(finger.closed).field)
    return solids.proud(shapes, geometry.filled(name))


def _warnings(pairs: list[Pair]) -> Iterator[str]:
    def listed(verdict: Verdict) -> str:
        found = [pair for pair in pairs if pair.verdict == verdict]
        names = [
            f"{shown(p.first)} and {shown(p.second) if p.second else 'the table'}" for p in found
        ]
        return "; ".join(names[:_LISTED]) + f"; and {len(names) - _LISTED} more" * (
            len(names) > _LISTED
        )

    if unguarded := listed("unguarded"):
        yield (
            f"Not checked, though they may meet, as their shapes would block too many postures: "
            f"{unguarded}. Narrow the joints' ranges, or write tighter shapes."
        )
    if despite := listed("despite_srdf"):
        yield f"Checked, though the SRDF disables them, as they can meet: {despite}."


def _without_shapes(geometry: RobotGeometry, links: Mapping[str, LinkShapes]) -> list[str]:
    """The links that a joint drives, on whose rigid body there is no shape."""
    driven = (geometry.description.joints[name].child for name in geometry.robot.joint_names)
    return [
        child for child in driven if all(geometry.joints_between(child, link) for link in links)
    ]
