"""Reads URDF into a `Description`. No mesh or other file that a URDF names is opened.

An MJCF file is turned into URDF first, so that nothing else needs MuJoCo or the file again.
"""

import math
import os
import re
from pathlib import Path
from typing import NoReturn, TypeAlias, cast
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from controlsvc.errors import ModelError, shown
from controlsvc.mechanics.description import Description, FromMjcf, Joint, Link, Loop, Mimic, Visual
from controlsvc.mechanics.mjcf import read_mjcf
from controlsvc.mechanics.urdf_writer import write_urdf
from controlsvc.names import LoopKind
from controlsvc.pose import Pose
from controlsvc.text import decode_file

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 64
MAX_ELEMENTS = 200_000
MAX_MAGNITUDE = 1e9  # of a length, angle, mass or inertia, so that no product overflows

UrdfSource: TypeAlias = str | os.PathLike[str] | bytes

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_MJCF = re.compile(r"\s*(<[?!][^>]*>\s*)*<mujoco(include)?[\s/>]")
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.I | re.ASCII)
_SUBSTITUTION = re.compile(r"\$[{(]")
_XACRO_DEFINITIONS = ("xacro:macro", "xacro:property", "xacro:arg")
_TENSOR_KEYS = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))


def read_urdf(source: UrdfSource) -> Description:
    """The robot in a URDF, given as a path or as bytes, or in an MJCF file; or ModelError."""
    if isinstance(source, bytes):
        return _robot(parse_xml(source))
    data = urdf_bytes(source)
    try:
        return _robot(parse_xml(data))
    except ModelError as error:
        raise ModelError(f"{os.fspath(source)}: {error.message}", code=error.code) from None


def urdf_bytes(path: str | os.PathLike[str]) -> bytes:
    """A URDF file's content, cut just past the size that is read; or an MJCF file's, as URDF."""
    data = _content(path)
    text = decode_file(data)
    if len(data) > MAX_BYTES or not _MJCF.match(_COMMENT.sub("", text)):
        return data
    try:
        return write_urdf(read_mjcf(Path(path), text))
    except ModelError as error:
        place = shown(os.fspath(path), 300)
        raise ModelError(f"{place}: {error.message}", code=error.code) from None


def _content(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(os.fspath(path), "rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError, TypeError) as error:
        reason = getattr(error, "strerror", None) or "not a path"
        raise ModelError(
            f"Cannot read the URDF {shown(str(path), 200)}: {reason}. "
            "Give the path of a file, or its content as bytes."
        ) from None


def parse_xml(data: bytes) -> Element:
    """The elements of a URDF, without comments and text; or ModelError."""
    if len(data) > MAX_BYTES:
        raise ModelError(f"The URDF is over {MAX_BYTES >> 20} MiB, the most that is read.")
    # ROS accepts "--" inside a comment and blank lines before the declaration; XML does not.
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), decode_file(data))
    body = text.lstrip()
    builder = TreeBuilder()
    depth = count = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > MAX_DEPTH:
            raise ModelError(f"The URDF nests over {MAX_DEPTH} deep, the most that is read.")
        if count > MAX_ELEMENTS:
            raise ModelError(f"The URDF has over {MAX_ELEMENTS} elements, the most that are read.")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def doctype(name: str, system: str | None, public: str | None, has_subset: int) -> None:
        if has_subset or system:
            raise ModelError("The URDF has a DOCTYPE that can define entities. Remove it.")

    parser = expat.ParserCreate()  # without namespaces, whose prefixes often go undeclared
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        line = error.lineno + text.count("\n", 0, len(text) - len(body))
        raise ModelError(
            f"The URDF is not valid XML: {expat.ErrorString(error.code)} on line {line}."
        ) from None
    return builder.close()


def _robot(robot: Element) -> Description:
    if robot.tag == "mujoco":
        raise ModelError(
            "This is not a URDF: its top element is 'mujoco'. MJCF names other files from its "
            "folder, so give its path in place of its bytes."
        )
    if robot.tag != "robot":
        raise ModelError(f"This is not a URDF: its top element is {shown(robot.tag)}, not 'robot'.")
    links = robot.findall("link")
    for child in robot:
        harmless = child.tag in _XACRO_DEFINITIONS or (
            child.tag == "xacro:include"
            and re.search("material|colou?r", child.get("filename", ""))
        )
        if child.tag.startswith("xacro:") and not (links and harmless):
            _refuse_xacro("The robot", child.tag)
    materials = {material.get("name"): material for material in robot.findall("material")}
    gravity = None
    if (mjcf := robot.find("mjcf[@gravity]")) is not None:
        x, y, z = _numbers(mjcf, "gravity", 3, "The robot")
        gravity = x, y, z
    return Description(
        (_link(link, materials) for link in links),
        map(_joint, robot.findall("joint")),
        robot.get("name") or "robot",
        gravity=gravity,
        loops=[_loop(link, loop) for link in links for loop in link.findall("mjcf_loop")],
    )


def _loop(link: Element, element: Element) -> Loop:
    first = _text(link, "name", "A link")
    second, kind = (_text(element, key, f"Link {shown(first)}") for key in ("link", "kind"))
    return Loop(first, second, cast(LoopKind, kind))  # which checks the kind


def _link(element: Element, materials: dict[str | None, Element]) -> Link:
    name = _text(element, "name", "A link")
    what = f"Link {shown(name)}"
    inertial = element.find("inertial")
    _check_expanded(what, element, inertial)
    visuals, collisions = (
        [shape for each in element.findall(tag) if (shape := _visual(each, materials))]
        for tag in ("visual", "collision")
    )
    if inertial is None:
        return Link(name, visuals=visuals, collisions=collisions)
    origin, entries = _origin(inertial, what), _child(inertial, "inertia", what)
    tensor = np.array([[_numbers(entries, key, 1, what)[0] for key in row] for row in _TENSOR_KEYS])
    return Link(
        name,
        mass=_numbers(_child(inertial, "mass", what), "value", 1, what)[0],
        center=origin.position,
        inertia=origin.rotation @ tensor @ origin.rotation.T,
        visuals=visuals,
        collisions=collisions,
    )


def _visual(element: Element, materials: dict[str | None, Element]) -> Visual | None:
    """None for a visual that cannot be read: looks never keep a robot from loading."""
    shape = element.find("geometry/*")
    if shape is None:
        return None
    rgba = _color(element.find("material"), materials)
    try:
        origin = _origin(element, "")
        if shape.tag == "box":
            return Visual(
                shape="box", size=_numbers(shape, "size", 3, ""), origin=origin, rgba=rgba
            )
        if shape.tag == "mesh":
            size, mesh = _numbers(shape, "scale", 3, "", "1 1 1"), _text(shape, "filename", "")
            return Visual(shape="mesh", size=size, mesh=mesh, origin=origin, rgba=rgba)
        size = _numbers(shape, "radius", 1, "")
        if shape.tag == "sphere":
            return Visual(shape="sphere", size=size, origin=origin, rgba=rgba)
        size += _numbers(shape, "length", 1, "")
        return Visual(shape="cylinder", size=size, origin=origin, rgba=rgba)
    except ModelError:
        return None


def _color(
    material: Element | None, materials: dict[str | None, Element]
) -> tuple[float, ...] | None:
    if material is None:
        return None
    if material.find("color") is None:
        material = materials.get(material.get("name"), material)
    materials.setdefault(material.get("name"), material)  # later links may use it by name
    try:
        return _numbers(_child(material, "color", ""), "rgba", 4, "")
    except ModelError:
        return None


def _joint(element: Element) -> Joint:
    name = _text(element, "name", "A joint")
    what = f"Joint {shown(name)}"
    _check_expanded(what, element)
    kind, origin = _text(element, "type", what), _origin(element, what)
    parent = _text(_child(element, "parent", what), "link", what)
    child = _text(_child(element, "child", what), "link", what)
    mjcf = _from_mjcf(element.find("mjcf"), what)
    if kind == "fixed":
        return Joint(name, kind, parent=parent, child=child, origin=origin, mjcf=mjcf)
    limit = _optional(element, "limit")
    lower, upper, velocity, effort = (
        _numbers(limit, key, 1, what, "0", math.inf)[0]
        for key in ("lower", "upper", "velocity", "effort")
    )
    mimic = None
    if (follows := element.find("mimic")) is not None:
        (multiplier,) = _numbers(follows, "multiplier", 1, what, "1")
        (offset,) = _numbers(follows, "offset", 1, what, "0")
        mimic = Mimic(_text(follows, "joint", what), multiplier, offset)
    extras = _optional(element, "mjcf")
    assembled = _numbers(extras, "assembled", 1, what)[0] if "assembled" in extras.attrib else None
    return Joint(
        name,
        kind,
        parent=parent,
        child=child,
        origin=origin,
        axis=_numbers(_optional(element, "axis"), "xyz", 3, what, "1 0 0"),
        # Exporters write 0 for a limit that nobody filled in.
        lower=lower if lower or upper else None,
        upper=upper if lower or upper else None,
        max_velocity=None if velocity in (0, math.inf) else velocity,
        max_torque=None if effort in (0, math.inf) else effort,
        mimic=mimic,
        mjcf=mjcf,
        passive="passive" in extras.attrib,
        assembled=assembled,
    )


def _from_mjcf(element: Element | None, what: str) -> FromMjcf | None:
    if element is None:
        return None
    figures = {
        key: _numbers(element, key, 1, what, "0")[0] for key in ("armature", "coulomb", "viscous")
    }
    if min(figures.values()) < 0:
        raise ModelError(f"{what} has a negative armature or friction. Give zero or more.")
    return FromMjcf(
        armature=figures["armature"],
        coulomb=figures["coulomb"],
        viscous=figures["viscous"],
        home=_numbers(element, "home", 1, what)[0] if "home" in element.attrib else None,
        site="site" in element.attrib,
        refusal=element.get("refusal", ""),
        warning=element.get("warning", ""),
    )


def _origin(parent: Element, what: str) -> Pose:
    origin = _optional(parent, "origin")
    half = np.array(_numbers(origin, "rpy", 3, what, "0 0 0")) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(half), np.sin(half)
    return Pose(
        position=_numbers(origin, "xyz", 3, what, "0 0 0"),
        quat_xyzw=(
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
            cr * cp * cy + sr * sp * sy,
        ),
    )


def _numbers(
    element: Element,
    key: str,
    count: int,
    what: str,
    default: str | None = None,
    largest: float = MAX_MAGNITUDE,
) -> tuple[float, ...]:
    text = _text(element, key, what, default)
    words = text.split(maxsplit=count)
    if len(words) == count and all(map(_NUMBER.fullmatch, words)):
        numbers = tuple(map(float, words))
        if max(map(abs, numbers)) <= largest:
            return numbers
    wanted = "a number" if count == 1 else f"{count} numbers with spaces between"
    raise ModelError(
        f"{what} has <{element.tag} {key}={shown(text)}>. Give {wanted}, written like -0.25, "
        f"within ±{MAX_MAGNITUDE:.0e}."
    )


def _text(element: Element, key: str, what: str, default: str | None = None) -> str:
    text = element.get(key, "").strip() or default
    if text is None:
        raise ModelError(f"{what} has <{element.tag}> without {key}. Fill it in.")
    if _SUBSTITUTION.search(text):
        _refuse_xacro(what, text)
    return text


def _child(parent: Element, tag: str, what: str) -> Element:
    if (child := parent.find(tag)) is None:
        raise ModelError(f"{what} has <{parent.tag}> without <{tag}>. Add it.")
    return child


def _optional(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    return Element(tag) if child is None else child


def _check_expanded(what: str, *elements: Element | None) -> None:
    for element in elements:
        for child in () if element is None else element:
            if child.tag.startswith("xacro:"):
                _refuse_xacro(what, child.tag)


def _refuse_xacro(what: str, text: str) -> NoReturn:
    raise ModelError(
        f"{what} holds unexpanded xacro, {shown(text)}. Expand it first: xacro FILE > robot.urdf"
    )
