"""What can be wrong with a rolling base: its wheels, its fit to the arms, and its limits."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from controlsvc.config.base import BASE_GROUP, BODY_LINK, MAX_MOTORS, BaseSettings
from controlsvc.config.checking import Problem, subkey
from controlsvc.config.footing import (
    GRAVITY,
    RESERVE,
    contact_rows,
    rolling_radii,
    room_to_tip,
    strongest_forces,
)
from controlsvc.config.groups import name_problems
from controlsvc.config.schema import Robot
from controlsvc.config.shapes import MAX_SHAPES
from controlsvc.config.table import MAX_GROUPS, MAX_JOINTS
from controlsvc.errors import shown
from controlsvc.loading.arm import as_declared
from controlsvc.mechanics import read_urdf
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.records import BASE
from controlsvc.pose import Array

FLOOR_LINK = "odom"
_LEAST_LEVERAGE = 0.05  # of the wheels on the base's weakest motion, over that on its strongest


class Bulk(NamedTuple):
    """The whole robot, with each arm stretched out and loaded, in the worst direction."""

    mass: float
    inertia: float  # [kg m²] about z
    tipping: float  # [m/s²] at which it begins to tip; not positive if it does so at rest


def bulk_of(base: BaseSettings, arms: Robot) -> Bulk:
    """A bound: each mass is taken as far from its arm's first joint as the links' lengths allow,
    both outward and upward."""
    tools = [group.tool for group in arms.groups]
    chain = Chain(as_declared(read_urdf(arms.urdf), arms.settings), tools[0], tools[1:])
    parts = [(base.mass_kg, np.array(base.center), 0.0)]  # a mass, a place and a reach from there
    for name, (carrier, pose) in chain.frames.items():
        if carrier == BASE and (link := chain.description.links[name]).mass:
            parts.append((link.mass, pose.position + pose.rotation @ link.center, 0.0))
    mounts: list[Array] = []
    reaches: list[float] = []
    for joint, own, parent in zip(chain.joints, arms.joints, chain.parents, strict=True):
        origin = (chain.frames[joint.parent][1] @ joint.origin).position
        slide = max(-own.lower, own.upper) if own.prismatic else 0.0
        mounts.append(origin if parent == BASE else mounts[parent])
        reaches.append(slide + (0.0 if parent == BASE else reaches[parent] + math.hypot(*origin)))
    for body, mount, reach in zip(chain.bodies, mounts, reaches, strict=True):
        parts.append((body.mass, mount, reach + math.hypot(*body.center)))
    for group in arms.groups:
        last, pose = chain.frames[group.tool]
        reach = reaches[last] + math.hypot(*pose.position) + math.hypot(*group.payload.center_m)
        parts.append((group.payload.mass_kg + base.load_kg, mounts[last], reach))
    masses, places, out = (np.array(column) for column in zip(*parts, strict=True))
    mass = float(masses.sum())
    center, shift = masses @ places / mass, float(masses @ out) / mass
    inertia = base.inertia[2] + float(masses @ (np.hypot(*places[:, :2].T) + out) ** 2)
    height = max(float(center[2]) + shift, 1e-3)
    return Bulk(mass, inertia, GRAVITY * (room_to_tip(base, center[:2]) - shift) / height)


def wheel_problems(base: BaseSettings) -> Iterator[Problem]:
    """Each kind's wheels have keys of their own."""
    needed = {"casters": ("offset_m", "steering"), "mecanum": ("roller_angle_rad",)}
    if not base.wheels:
        yield Problem("base.wheels", None, "Give each driven wheel a [base.wheels.NAME] table.")
    if (count := sum(len(wheel.motors) for wheel in base.wheels.values())) > MAX_MOTORS:
        yield Problem("base.wheels", {}, f"There are {count} motors, and {MAX_MOTORS} is the most.")
    for name, wheel in base.wheels.items():
        key = subkey("base.wheels", name)
        yield from name_problems(key, name)
        for field in "offset_m", "sideways_offset_m", "coupling", "steering", "roller_angle_rad":
            value, owner = getattr(wheel, field), "mecanum" if "roller" in field else "casters"
            if value is None and field in needed.get(base.kind, ()):
                yield Problem(f"{key}.{field}", None, f"Add it: {base.kind} wheels need it.")
            elif value and owner != base.kind:
                remedy = f'Remove it, or give kind = "{owner}".'
                yield Problem(f"{key}.{field}", {} if field == "steering" else value, remedy)
        for part, motor in wheel.motors.items():
            if base.command == "velocity" and not motor.drive_damping:
                remedy = "Add it: the gain of the drive's speed loop, in N·m·s/rad."
                yield Problem(f"{key}.{part}.drive_damping", None, remedy)
        if not base.holonomic and abs(wheel.position[0]) + abs(math.sin(wheel.heading_rad)) > 1e-3:
            remedy = "A differential base's wheels roll along x, on an axle at x = 0. Put it there."
            yield Problem(key, {}, remedy)


def motion_problems(base: BaseSettings) -> Iterator[Problem]:
    rows = np.vstack(contact_rows(base))
    rows[:, -1] /= max(*(math.hypot(*wheel.position) for wheel in base.wheels.values()), 0.01)
    values, ways = np.linalg.eigh(rows.T @ rows)
    if values[0] < _LEAST_LEVERAGE**2 * values[-1]:
        motions = ["forward", *["sideways"] * base.holonomic, "round"]
        remedy = (
            f"These wheels cannot drive the base {motions[np.abs(ways[:, 0]).argmax()]} alone, as "
            f'kind "{base.kind}" must. Check their number, positions, headings and rollers.'
        )
        yield Problem("base.wheels", {}, remedy)


def fit_problems(base: BaseSettings, arms: Robot) -> Iterator[Problem]:
    motors = [f"{name}_{key}" for name, wheel in base.wheels.items() for key in wheel.motors]
    settings, description = arms.settings, read_urdf(arms.urdf)
    if (count := len(arms.joints) + len(base.coordinate_names) + len(motors)) > MAX_JOINTS:
        remedy = f"With its coordinates and motors there are {count} joints."
        yield Problem("base", {}, f"{remedy} {MAX_JOINTS} is the most: leave a group out.")
    if arms.is_closed:
        yield Problem("base", {}, "It cannot carry a closed chain. Give it serial arms.")
    if len(arms.groups) == MAX_GROUPS:
        yield Problem("base", {}, f"It is a group too, and {MAX_GROUPS} is the most.")
    if sum(len(shapes.each) for shapes in settings.shapes.links.values()) == MAX_SHAPES:
        yield Problem("base", {}, f"It has a shape too, and {MAX_SHAPES} is the most. Merge some.")
    if BASE_GROUP in (*settings.groups, *settings.leaders):
        yield Problem("base", {}, "A group or a leader has this name too. Rename that.")
    links = {FLOOR_LINK, BODY_LINK, *(f"{name}_slide" for name in base.coordinate_names)}
    joints = {*base.coordinate_names, *motors, f"{BODY_LINK}_mount"}
    for name in sorted(links & {*description.links} | joints & {*description.joints}):
        yield Problem("base", {}, f"It needs the name {shown(name)}. Rename that in the URDF.")
    if math.hypot(*settings.gravity[:2]) > 1e-6 or settings.gravity[2] >= 0:
        yield Problem("gravity", settings.gravity, "A base rolls on a level floor. Remove it.")
    for group in arms.groups:
        if table := group.limits.table:
            normal = group.base.pose.rotation @ table.normal
            if math.hypot(*normal[:2]) > 1e-3 * abs(normal[2]):
                key, remedy = f"groups.{group.name}.limits.table", "On a base it must be level."
                yield Problem(key, {}, f"{remedy} Give other planes as obstacles.")


def limit_problems(base: BaseSettings, bulk: Bulk) -> Iterator[Problem]:
    """A holonomic base may move along x and y at once, each at the limit."""
    if bulk.tipping <= 0:
        remedy = (
            "It would tip at rest, with the arms stretched out and loaded. Check mass_kg, "
            "center_m, load_kg, the wheels' positions, and `supports` for those without a motor."
        )
        yield Problem("base", {}, remedy)
        return
    both = math.sqrt(2) if base.holonomic else 1.0
    weights = np.array([both * bulk.mass, bulk.inertia])
    bounds = {
        "it could tip": np.array([bulk.tipping / both, math.inf]),
        "its motors are too weak": strongest_forces(base, bulk.mass, gripping=False) / weights,
        "its wheels could slide": strongest_forces(base, bulk.mass) / weights,
    }
    for part, key in enumerate(("acceleration_m_s2", "acceleration_rad_s2")):
        why = min(bounds, key=lambda cause: bounds[cause][part])
        if getattr(base, key) > (most := bounds[why][part] / RESERVE):
            remedy = (
                f"With the arms stretched out and loaded, {why}. "
                f"Give at most {math.floor(100 * most) / 100:g}."
            )
            yield Problem(f"base.{key}", getattr(base, key), remedy)
    # In a curve at full speeds, which nothing slows a differential base for.
    curving, most = base.speed_m_s * base.speed_rad_s, min(each[0] for each in bounds.values())
    if not base.holonomic and curving > most / RESERVE:
        remedy = f"It could tip or slide. Keep this times speed_m_s below {most / RESERVE:.2g}."
        yield Problem("base.speed_rad_s", base.speed_rad_s, remedy)
    each = zip(base.wheels.items(), contact_rows(base), rolling_radii(base), strict=True)
    for (name, wheel), rows, radius in each:
        speed = both * base.speed_m_s * np.linalg.norm(rows[:, :-1], 2)
        rate = (speed + base.speed_rad_s * np.linalg.norm(rows[:, -1])) / radius
        if rate > wheel.rolling.max_velocity:
            remedy = f"At the base's full speeds it turns at {rate:.3g} rad/s. Lower those."
            key = f"{subkey('base.wheels', name)}.rolling.max_velocity"
            yield Problem(key, wheel.rolling.max_velocity, remedy)
