"""Writes a `Description` as URDF, with <mjcf> elements for what only an MJCF says."""

import dataclasses
import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from controlsvc.mechanics.description import Description, Joint, Link, Visual
from controlsvc.pose import Pose


def write_urdf(description: Description) -> bytes:
    """What `read_urdf` reads back. A joint's spring and damper are left out."""
    robot = Element("robot", name=description.name)
    if description.gravity is not None:
        SubElement(robot, "mjcf", gravity=_text(description.gravity))
    links = {name: _link(link, i) for i, (name, link) in enumerate(description.links.items())}
    for loop in description.loops:
        SubElement(links[loop.first], "mjcf_loop", link=loop.second, kind=loop.kind)
    robot.extend(links.values())
    robot.extend([_joint(joint) for joint in description.joints.values()])
    indent(robot)
    return tostring(robot, encoding="unicode").encode()


def origin_of(pose: Pose) -> dict[str, str]:
    """The attributes of an <origin>."""
    # Pitch and roll are read with the yaw undone, which holds at a pitch of 90° too.
    yaw = math.atan2(pose.rotation[1, 0], pose.rotation[0, 0])
    rest = Pose.from_rotation_vector(rotation_vector=(0, 0, -yaw)).rotation @ pose.rotation
    rpy = math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw
    return {"xyz": _text(pose.position), "rpy": _text(rpy)}


def _link(link: Link, number: int) -> Element:
    element = Element("link", name=link.name)
    if link.mass or link.inertia.any():
        inertial = SubElement(element, "inertial")
        SubElement(inertial, "origin", xyz=_text(link.center))
        SubElement(inertial, "mass", value=_text([link.mass]))
        upper = ((i, j) for i in range(3) for j in range(i, 3))
        tensor = {f"i{'xyz'[i]}{'xyz'[j]}": _text([link.inertia[i, j]]) for i, j in upper}
        SubElement(inertial, "inertia", tensor)
    for tag, shapes in ("visual", link.visuals), ("collision", link.collisions):
        for i, shape in enumerate(shapes):
            holder = SubElement(element, tag)
            SubElement(holder, "origin", origin_of(shape.origin))
            SubElement(SubElement(holder, "geometry"), shape.shape, _dimensions(shape))
            if shape.rgba:
                material = SubElement(holder, "material", name=f"color_{number}_{i}")
                SubElement(material, "color", rgba=_text(shape.rgba))
    return element


def _dimensions(shape: Visual) -> dict[str, str]:
    if shape.shape == "mesh":
        return {"filename": shape.mesh or "", "scale": _text(shape.size)}
    if shape.shape == "box":
        return {"size": _text(shape.size)}
    return dict(zip(("radius", "length"), _text(shape.size).split(), strict=False))


def _joint(joint: Joint) -> Element:
    element = Element("joint", name=joint.name, type=joint.kind)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    SubElement(element, "origin", origin_of(joint.origin))
    if joint.moves:
        SubElement(element, "axis", xyz=_text(joint.axis))
        limits = {"effort": joint.max_torque or 0.0, "velocity": joint.max_velocity or 0.0}
        ends = zip(("lower", "upper"), joint.range, strict=True)
        limits |= {key: end for key, end in ends if math.isfinite(end)}
        SubElement(element, "limit", {key: _text([value]) for key, value in limits.items()})
    if mimic := joint.mimic:
        line = {"multiplier": _text([mimic.multiplier]), "offset": _text([mimic.offset])}
        SubElement(element, "mimic", line, joint=mimic.joint)
    if joint.mjcf:
        given = [(f, getattr(joint.mjcf, f.name)) for f in dataclasses.fields(joint.mjcf)]
        figures = {f.name: str(value) for f, value in given if value != f.default}
        figures |= {"passive": "True"} if joint.passive else {}
        figures |= {} if joint.assembled is None else {"assembled": _text([joint.assembled])}
        SubElement(element, "mjcf", figures)
    return element


def _text(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)
