"""What a first robot file says of collisions: shapes, a floor, and poses that are clear."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from controlsvc import defaults
from controlsvc.collision.probe import Probe
from controlsvc.commissioning.shapes.fitting import Fit, Progress, fit_shapes
from controlsvc.commissioning.shapes.pairs import TOUCHING, with_shapes
from controlsvc.commissioning.shapes.robot_geometry import STANDING, RobotGeometry
from controlsvc.commissioning.shapes.triangles import geometry_of
from controlsvc.config.control import TablePlane
from controlsvc.config.schema import Group, Robot
from controlsvc.config.shapes import LinkShapes, LinkSphere
from controlsvc.errors import ModelError, shown
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.records import BASE
from controlsvc.pose import Array
from controlsvc.robot import build_chain, build_description

_MOST_LINKS = 30  # with geometry, for the fit to be quick
_ROOM = 0.05  # [m] at home, for each pair that can have it
_HUB = 0.04  # [m]: the radius that stands in for a link of unknown shape


class Start(NamedTuple):
    home: Array
    rest: Array
    table: bool  # the robot stands on the plane z = 0, and its shapes are kept above it
    fit: Fit | None
    notes: list[str]  # sentences


def starting_point(
    robot: Robot, folders: Sequence[Path], shapes: bool, progress: Progress
) -> Start:
    """For the bare description `robot`. Without shapes, only its joints clear the floor."""
    if build_chain(robot).is_closed:
        home = robot.per_joint("home")
        note = "A closed chain gets no collision shapes, so only its ranges keep the links apart."
        return Start(home, home, False, None, [note])
    floored = _on_a_table(robot)
    hubs = with_shapes(floored, _hubs(robot))
    home = _clear_home(hubs, robot.per_joint("home"))
    stands, fit, notes = _depth(hubs, home) < _HUB + STANDING and not _has_legs(robot), None, []
    solid = sum(bool(geometry_of(link)) for link in build_description(robot).links.values())
    if shapes and solid > _MOST_LINKS:
        notes.append(
            f"There are no collision shapes yet, so nothing keeps the links apart: {solid} links "
            "take minutes to fit. Run `controlsvc shapes`."
        )
    elif shapes:
        try:
            geometry = RobotGeometry(robot, folders)
            fixed = [link for link in geometry.surfaces if not geometry.joints_between(link)]
            stands = stands and all(geometry.lowest(link) > -STANDING for link in fixed)
            geometry.robot = floored if stands else robot
            fit = fit_shapes(geometry, progress=progress)
        except ModelError as error:
            notes.append(
                f"There are no collision shapes, so nothing keeps the links apart. {error.message} "
                "Then run `controlsvc shapes`."
            )
    limits = robot.per_joint("lower"), robot.per_joint("upper")
    rest = np.clip(0.0, *limits)
    if fit is None:
        return Start(home if stands else robot.per_joint("home"), rest, False, None, notes)
    shaped = with_shapes(geometry.robot, fit.links)
    home, probe = _clear_home(shaped, robot.per_joint("home")), Probe(shaped)
    gaps = probe.distances(home)
    if gaps.min(initial=np.inf) < robot.settings.shapes.margin_m:
        first, second = map(shown, probe.pairs[gaps.argmin()])
        notes.append(f"At `home`, {first} is not clear of {second}. Give another.")
    checked = (pair for pair in fit.pairs if not pair.ignored)
    if any(geometry.gaps(pair.first, pair.second, rest[None])[0] < TOUCHING for pair in checked):
        way = np.linspace(rest, home, 51).round(3).clip(*limits)
        blocked = np.flatnonzero(
            probe.distances(way).min(axis=1) < robot.settings.shapes.margin_m + TOUCHING / 2
        )
        rest = way[min(blocked.max(initial=-1) + 1, len(way) - 1)]
    return Start(home, rest, stands, fit, [*fit.notes, *notes])


def _on_a_table(robot: Robot) -> Robot:
    table = TablePlane(point=(0.0, 0.0, 0.0))
    groups = tuple(replace(g, limits=replace(g.limits, table=table)) for g in robot.named_groups)
    settings = replace(robot.settings, limits=replace(robot.settings.limits, table=table))
    return replace(robot, settings=settings, named_groups=groups)


def _has_legs(robot: Robot) -> bool:
    """Or any other link that no group moves, and whose frame is below the base's."""
    frames = build_chain(robot).frames.values()
    return any(carrier == BASE and pose.position[2] < -STANDING for carrier, pose in frames)


def _hubs(robot: Robot) -> dict[str, LinkShapes]:
    """A ball at each joint and tool, checked only against the table."""
    joints = build_description(robot).joints
    names = (*(joints[name].child for name in robot.joint_names), *(g.tool for g in robot.groups))
    ball = LinkSphere(center=(0.0, 0.0, 0.0), radius=_HUB)
    return dict.fromkeys(names, LinkShapes(spheres=(ball,), ignore=names))


def _depth(robot: Robot, q: Array) -> float:
    """How far the shapes reach below the table [m]."""
    links = robot.settings.shapes.links
    apart = {name: replace(shapes, ignore=tuple(links)) for name, shapes in links.items()}
    return -float(Probe(with_shapes(robot, apart)).distances(q).min(initial=np.inf))


def _clear_home(robot: Robot, home: Array) -> Array:
    """`home` if it is clear, or else with each group in the roomiest posture that is."""
    joints = build_description(robot).joints.values()
    if any(joint.mjcf and joint.mjcf.home is not None for joint in joints):
        return home  # its author chose it
    probe, margin = Probe(robot), robot.settings.shapes.margin_m
    for group in robot.groups * min(len(robot.groups), 2):
        postures = _alternatives(robot, group, home)
        gaps = probe.distances(postures)
        most = gaps.max(axis=0)
        wanted = np.minimum(np.minimum(margin + (most - margin) / 4, most - 1e-6), _ROOM)
        # Overlap is worse than any lack of room.
        lack = (wanted - gaps).clip(0) + 100 * (np.minimum(wanted, margin) - gaps).clip(0)
        home = postures[lack.sum(axis=1).argmin()]
    return home


def _alternatives(robot: Robot, group: Group, home: Array) -> Array:
    """(count, n): `home`, then with the group's own joints in ever less roomy postures."""
    alone, shared = robot.alone(group), robot.shared_joints(group)
    ranges = np.column_stack([alone.per_joint("lower"), alone.per_joint("upper")])
    chain = Chain(build_description(robot), group.tool)
    roomy = defaults.roomy_postures(chain, ranges, alone.settings)
    postures = np.tile(home, (1 + len(roomy), 1))
    postures[1:, list(group.joints[shared:])] = roomy[:, shared:]
    return postures
