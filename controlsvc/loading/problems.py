"""What can be wrong with settings that are well formed: names, counts and limits."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from controlsvc.config.checking import MOST_PROBLEMS, Problem, file_error, subkey
from controlsvc.config.control import ControlSettings, max_bandwidth
from controlsvc.config.schema import MOST_BACKLASH, MOST_TWIST, Joint, RobotFile
from controlsvc.config.shapes import MAX_SHAPES
from controlsvc.errors import CONTROL_CHARACTER, shown
from controlsvc.mechanics import Description
from controlsvc.mechanics.chain import Chain
from controlsvc.text import choices

_ONE_LINE = "Leave out line breaks and control characters."


def refuse(source: str, *checks: Iterator[Problem]) -> None:
    # No more than are shown: each costs a search for the name that was meant.
    if found := list(itertools.islice(itertools.chain(*checks), MOST_PROBLEMS + 1)):
        raise file_error(source, *found)


def name_problems(settings: RobotFile, description: Description) -> Iterator[Problem]:
    links = description.links
    if re.search(r"[\x00-\x1f\x7f-\x9f]", settings.name):
        yield Problem("name", settings.name, _ONE_LINE)
    yield from variant_problems(settings.variant)
    if settings.tool is not None and settings.tool not in links:
        remedy = f"The URDF has no such link. {choices(settings.tool, links)}"
        yield Problem("tool", settings.tool, remedy)
    tables: dict[str, Mapping[str, object]] = {"links": settings.links}
    tables["shapes.links"] = settings.shapes.links
    if before_fit := settings.simulation.before_fit:
        tables["simulation.before_fit.links"] = before_fit.links
    for key, table in tables.items():
        for name in table:
            if name not in links:
                remedy = f"The URDF has no such link. {choices(name, links)}"
                yield Problem(subkey(key, name), {}, remedy)
    for index, loop in enumerate(settings.loops):
        for name in loop.frames:
            if name not in links:
                remedy = f"The URDF has no such link. {choices(name, links)}"
                yield Problem(f"loops[{index}].frames", name, remedy)
    moving = [joint.name for joint in description.joints.values() if joint.moves]
    for name, position in settings.assembly.items():
        if name not in moving:
            remedy = f"The URDF has no such moving joint. {choices(name, moving)}"
            yield Problem(subkey("assembly", name), position, remedy)
    for name, shapes in settings.shapes.links.items():
        for other in shapes.ignore:
            if other not in links:
                remedy = f"The URDF has no such link. {choices(other, links)}"
                yield Problem(f"{subkey('shapes.links', name)}.ignore", other, remedy)
    if (count := sum(len(shapes.each) for shapes in settings.shapes.links.values())) > MAX_SHAPES:
        remedy = f"There are {count} shapes, and at most {MAX_SHAPES} are checked. Merge some."
        yield Problem("shapes.links", {}, remedy)


def variant_problems(variant: str) -> Iterator[Problem]:
    if CONTROL_CHARACTER.search(variant):
        yield Problem("variant", variant, _ONE_LINE)


def count_problems(settings: RobotFile, chain: Chain) -> Iterator[Problem]:
    names = [joint.name for joint in chain.joints]
    goal = "any group's tool" if settings.groups else shown(chain.tool)
    for name in settings.joints:
        if name not in names and any(joint.name == name for joint in chain.members):
            remedy = "This joint has no drive, so it is passive, as the URDF has it. Remove this."
            yield Problem(subkey("joints", name), {}, remedy)
        elif name in chain.description.joints and name not in names:
            remedy = f"This is not a moving joint on the way to {goal}. Remove it."
            yield Problem(subkey("joints", name), {}, remedy)
        elif name not in names:
            remedy = f"The URDF has no such joint. {choices(name, names)}"
            yield Problem(subkey("joints", name), {}, remedy)
    if chain.is_closed and settings.shapes.links:
        remedy = "A closed chain's shapes cannot be checked. Remove them, and use [limits]' walls."
        yield Problem("shapes.links", {}, remedy)
    lists: dict[str, object] = {"home": settings.home, "rest": settings.rest}
    lists["control.unknown_friction"] = settings.control.unknown_friction
    for name in "rough", "geared", "before_fit":
        if table := getattr(settings.simulation, name):
            lists |= {f"simulation.{name}.{k}": v for k, v in msgspec.structs.asdict(table).items()}
    yield from length_problems(lists, names)


def length_problems(lists: Mapping[str, object], names: Sequence[str]) -> Iterator[Problem]:
    """Each of `lists` that is a list must have a value for each of the joints `names`."""
    for key, values in lists.items():
        if isinstance(values, tuple) and len(values) != len(names):
            remedy = (
                f"Give {len(names)} values, not {len(values)}: "
                f"one a joint, from {shown(names[0])} to {shown(names[-1])}."
            )
            yield Problem(key, values, remedy)


def control_problems(control: ControlSettings, joints: int, rate_hz: float) -> Iterator[Problem]:
    if control.axes is not None and len(control.axes) > joints:
        remedy = f"Give no more axes than the arm's {joints} joints."
        yield Problem("control.axes", control.axes, remedy)
    if (control.bandwidth_rad_s or 0) > (highest := max_bandwidth(rate_hz)):
        remedy = f"At {rate_hz:g} Hz give at most {math.floor(highest * 10) / 10:g}."
        yield Problem("control.bandwidth_rad_s", control.bandwidth_rad_s, remedy)
    if control.law == "impedance" and control.stiffness is None:
        remedy = "The impedance law needs it: six figures, in N/m and then N m/rad."
        yield Problem("control.stiffness", None, remedy)


def rest_problems(settings: RobotFile) -> Iterator[Problem]:
    if settings.rest is None and not settings.brakes:
        remedy = "Give the joint positions where the arm can lie without torque, or brakes = true."
        yield Problem("rest", None, remedy)


def gravity_problems(settings: RobotFile) -> Iterator[Problem]:
    if math.hypot(*settings.gravity) > 100:
        yield Problem("gravity", settings.gravity, "Give m/s², as [0, 0, -9.81].")


def _gear_problems(key: str, joint: Joint) -> Iterator[Problem]:
    unit, per_unit = ("m", "N/m") if joint.prismatic else ("rad", "N·m/rad")
    if joint.backlash > MOST_BACKLASH:
        remedy = f"Give it in {unit}, up to {MOST_BACKLASH}: 10 arcmin are 0.003 rad."
        yield Problem(f"{key}.backlash", joint.backlash, remedy)
    if joint.gear_stiffness and joint.max_torque > MOST_TWIST * joint.gear_stiffness:
        remedy = (
            f"At max_torque the gear would give by {joint.max_torque / joint.gear_stiffness:.3g} "
            f"{unit}, and {MOST_TWIST} is the most. Give {per_unit}: 1 N·m/arcmin is 3438 N·m/rad."
        )
        yield Problem(f"{key}.gear_stiffness", joint.gear_stiffness, remedy)


def limit_problems(settings: RobotFile, joints: list[Joint]) -> Iterator[Problem]:
    for index, joint in enumerate(joints):
        key = subkey("joints", joint.name)
        for figure in ("lower", "upper", "max_torque"):
            if math.isnan(getattr(joint, figure)):
                yield Problem(f"{key}.{figure}", None, "Add it: the URDF leaves this limit out.")
        yield from _gear_problems(key, joint)
        if joint.lower >= joint.upper:
            remedy = f"It must be below upper, which is {joint.upper:g}."
            yield Problem(f"{key}.lower", joint.lower, remedy)
            continue
        for pose, values in (("home", settings.home), ("rest", settings.rest)):
            if values and (values[index] < joint.lower or values[index] > joint.upper):
                unit = "m" if joint.prismatic else "rad"
                remedy = (
                    f"Keep {shown(joint.name)} within its limits, "
                    f"{joint.lower:.10g} to {joint.upper:.10g} {unit}."
                )
                yield Problem(f"{pose}[{index}]", values[index], remedy)
