"""Gives links and joints to the fingers that a robot has only as `[shapes]` with an `opening`."""

import math
from collections.abc import Iterator, Mapping
from itertools import count
from xml.etree.ElementTree import Element, indent, tostring

import numpy as np

from controlsvc.config.shapes import LinkBox, LinkCapsule, LinkShapes, LinkSphere
from controlsvc.drawing.fingers import Travels, finger_travels, hand_joints
from controlsvc.mechanics.description import Description as Urdf
from controlsvc.mechanics.description import Joint, Link, Visual
from controlsvc.mechanics.urdf import parse_xml, read_urdf
from controlsvc.mechanics.urdf_writer import write_urdf
from controlsvc.pose import Array, Pose
from controlsvc.protocol.description import Description

_GREY = 0.3, 0.3, 0.33, 1.0


def with_shape_fingers(
    data: bytes, robot: Description, shapes: Mapping[str, LinkShapes]
) -> tuple[bytes, list[Travels]]:
    """The URDF `data`, with LINK_finger1 and so on; and each group's new joints, if it has any."""
    urdf, document = read_urdf(data), parse_xml(data)
    elements = {link.get("name", "").strip(): link for link in document.findall("link")}
    taken = {*urdf.links, *urdf.joints}
    added: list[Travels] = []
    for group in robot.by_group.values() or [robot]:
        added.append({})
        if not group.gripper or finger_travels(urdf, robot, group):
            continue
        widths = group.gripper.min_width_m, group.gripper.max_width_m
        hand = [urdf.joints[group.joint_names[-1]], *hand_joints(urdf, robot, group)]
        for link in (joint.child for joint in hand if joint.child in shapes):
            names = (f"{link}_finger{number}" for number in count(1))
            free = (name for name in names if taken.isdisjoint({name, f"{name}_joint"}))
            for opening, visuals in _fingers(shapes[link]).items():
                name, (shut, wide) = next(free), (math.hypot(*opening) * w for w in widths)
                joint = Joint(
                    f"{name}_joint",
                    "prismatic",
                    parent=link,
                    child=name,
                    axis=opening,
                    lower=shut,
                    upper=wide,
                    max_torque=group.gripper.max_force_n,
                )
                _drop_stand_ins(elements[link], visuals, joint)
                document.extend(_elements(Link(name, visuals=visuals), joint))
                added[-1][joint.name] = shut, wide
    if not any(added):
        return data, added
    indent(document)
    return tostring(document, encoding="unicode").encode(), added


def _fingers(shapes: LinkShapes) -> dict[tuple[float, ...], list[Visual]]:
    fingers: dict[tuple[float, ...], list[Visual]] = {}
    for shape in shapes.each:
        if any(shape.opening):
            fingers.setdefault(shape.opening, []).extend(_visuals(shape))
    return fingers


def _visuals(shape: LinkBox | LinkCapsule | LinkSphere) -> Iterator[Visual]:
    if isinstance(shape, LinkBox):
        origin = Pose(position=shape.center, quat_xyzw=shape.quat_xyzw)
        yield Visual(shape="box", size=shape.size, origin=origin, rgba=_GREY)
        return
    ends = [shape.center] if isinstance(shape, LinkSphere) else [shape.start, shape.end]
    for end in ends:
        yield Visual(shape="sphere", size=(shape.radius,), origin=Pose(position=end), rgba=_GREY)
    x, y, z = np.subtract(ends[-1], ends[0])
    if length := math.hypot(x, y, z):
        tilt, heading = math.atan2(math.hypot(x, y), z), math.atan2(y, x)
        turn = -tilt * math.sin(heading), tilt * math.cos(heading), 0.0
        origin = Pose.from_rotation_vector(position=np.mean(ends, axis=0), rotation_vector=turn)
        yield Visual(shape="cylinder", size=(shape.radius, length), origin=origin, rgba=_GREY)


def _elements(finger: Link, joint: Joint) -> list[Element]:
    _, link, slide = parse_xml(write_urdf(Urdf([Link(joint.parent), finger], [joint])))
    for material in link.iter("material"):
        material.set("name", "controlsvc_finger")  # a name stands for one colour in a whole URDF
    return [link, slide]


def _drop_stand_ins(link: Element, finger: list[Visual], joint: Joint) -> None:
    """Remove what `link` draws as a still finger: primitives in its way, thinner than a palm."""
    axis = np.array(joint.axis)

    def stands_for(visual: Visual, part: Visual) -> bool:
        away = visual.origin.position - part.origin.position
        away = away - axis * np.clip(away @ axis, 0, joint.upper)
        own, most = (np.abs(axis @ v.origin.rotation) @ _half_size(v) for v in (visual, part))
        inside = np.abs(away @ part.origin.rotation) <= _half_size(part)
        return bool(own <= 2 * most and inside.all())

    for element in link.findall("visual"):
        alone = b'<robot><link name="alone">%s</link></robot>' % tostring(element)
        for visual in read_urdf(alone).links["alone"].visuals:  # none if it cannot be read
            if visual.shape != "mesh" and any(stands_for(visual, part) for part in finger):
                link.remove(element)


def _half_size(visual: Visual) -> Array:
    if visual.shape == "box":
        return np.array([edge / 2 for edge in visual.size])
    radius = visual.size[0]
    return np.array([radius, radius, visual.size[1] / 2 if visual.shape == "cylinder" else radius])
