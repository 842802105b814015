"""One URDF for a robot whose arms come from several."""

import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from controlsvc.config.checking import Problem, file_error
from controlsvc.errors import shown
from controlsvc.loading.including import Part
from controlsvc.mechanics import read_urdf
from controlsvc.mechanics.urdf import parse_xml
from controlsvc.mechanics.urdf_writer import origin_of

_NO_URDF = b'<robot name="robot"><link name="ground"/></robot>'
_NAMES = {
    "link": "name",
    "joint": "name",
    "material": "name",
    "parent": "link",
    "child": "link",
    "mimic": "joint",
    "mjcf_loop": "link",
}


def merged_urdf(own: bytes, parts: Sequence[Part], source: Path, place: Path) -> bytes:
    """The file's `own` URDF, if any, with each part's fixed to its root under prefixed names.

    Meshes stay findable for a viewer that looks for them from the URDF's `place`.
    """
    robot, root = parse_xml(own or _NO_URDF), read_urdf(own or _NO_URDF).root
    owners = {(item.tag, item.get("name", "").strip()): "this file's URDF" for item in robot}
    for part in parts:
        for item in _renamed(part, place):
            name = item.tag, item.get("name", "")
            if name in owners and item.tag != "material":
                remedy = (
                    f"Its {item.tag} {shown(name[1])} has the name of one in {owners[name]}. "
                    "Rename the group: its name is the prefix."
                )
                raise file_error(str(source), Problem(f"groups.{part.name}", {}, remedy))
            owners[name] = f"group {part.name}"
            robot.append(item)
    for part in parts:
        mount = part.prefixed("base_mount")
        while ("joint", mount) in owners:
            mount += "_"
        joint = SubElement(robot, "joint", name=mount, type="fixed")
        SubElement(joint, "parent", link=root)
        SubElement(joint, "child", link=part.prefixed(read_urdf(part.robot.urdf).root))
        SubElement(joint, "origin", origin_of(part.base.pose))
    return tostring(robot, encoding="unicode").encode()


def _renamed(part: Part, place: Path) -> list[Element]:
    items = [e for e in parse_xml(part.robot.urdf) if e.tag in ("link", "joint", "material")]
    for element in (inner for item in items for inner in item.iter()):
        if (key := _NAMES.get(element.tag)) and (name := element.get(key, "").strip()):
            element.set(key, part.prefixed(name))
        elif element.tag == "mesh" and (name := element.get("filename", "").strip()):
            found = _mesh(name, part.urdf_path)
            if found and found != _mesh(name, place):
                element.set("filename", str(found))
    return items


def _mesh(name: str, urdf: Path) -> Path | None:
    """The file at or above `urdf` that the viewer would take for the mesh `name`."""
    relative = name.removeprefix("package://").removeprefix("file://")
    tails = [relative, relative.partition("/")[2]] if name.startswith("package:") else [relative]
    places = (folder / tail for folder in urdf.resolve().parents for tail in tails)
    return next(filter(os.path.isfile, places), None)
