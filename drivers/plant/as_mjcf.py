"""Writes a robot as a MuJoCo model, from the figures of its URDF."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from controlsvc.config.schema import Payload, Robot
from controlsvc.config.simulation import Surface
from controlsvc.mechanics import Link
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.records import BASE
from controlsvc.pose import Array, Pose
from controlsvc.robot import build_chain

from .flaws import Flaws
from .gears import Gears
from .gears_as_mjcf import add_motors, add_spring
from .loops_on_mujoco import add_loops, joint_name

MAX_STEP_S = 0.0005
TIP_RADIUS_M = 1e-5

# As stiff as MuJoCo can integrate. Its defaults let a stuck joint creep and a stop give by degrees.
STIFF_REFERENCE = f"{2 * MAX_STEP_S} 3"  # overdamped, so that nothing bounces
STIFF_IMPEDANCE = "0.9999 0.9999 0.001"
_STIFF = {"solref": STIFF_REFERENCE, "solimp": STIFF_IMPEDANCE}
_FAR_M = 1e6


def as_mjcf(
    robot: Robot,
    flaws: Flaws,
    *,
    armature: Array,
    coulomb: Array,
    viscous: Array,
    stops: Array,
    payloads: Sequence[Payload],
    surfaces: Sequence[Surface],
    gears: Gears | None = None,
    chain: Chain | None = None,
) -> str:
    """MJCF with an actuator a joint, a body a tool, and two tendons for each tool and surface.

    Joint i is named drive{i}, and group i's tool is tool{i}. With backlash or `gears`, a joint
    for the play follows each drive's. Surface i is the geom surface{i}.
    """
    settings, chain = robot.settings, chain or build_chain(robot)
    root = Element("mujoco")
    SubElement(root, "compiler", angle="radian", boundmass="1e-12", boundinertia="1e-14")
    option = SubElement(root, "option", gravity=_text(settings.gravity), integrator="implicitfast")
    option.set("tolerance", "1e-12")
    SubElement(option, "flag", autoreset="disable", island="disable")
    defaults = SubElement(root, "default")
    stiff_joint = SubElement(defaults, "joint")
    for use in ("limit", "friction"):
        stiff_joint.attrib |= {f"solref{use}": STIFF_REFERENCE, f"solimp{use}": STIFF_IMPEDANCE}
    SubElement(defaults, "geom", contype="0", conaffinity="0", density="0")
    world = SubElement(root, "worldbody")
    bodies = {BASE: world}
    actuators = SubElement(root, "actuator")
    for member, (joint, link) in enumerate(zip(chain.members, chain.bodies, strict=True)):
        parent, mount = chain.frames[joint.parent]
        bodies[member] = body = _body(bodies[parent], mount @ joint.origin)
        _add_inertia(body, link, flaws.mass_scale)
        motion = {"type": "slide" if joint.prismatic else "hinge", "axis": _text(joint.axis)}
        drive = SubElement(body, "joint", motion, name=joint_name(chain, member))
        if joint not in chain.joints:
            drive.set("armature", _text([joint.mjcf.armature if joint.mjcf else 0.0]))
            if flaws.joint_stops and np.isfinite(joint.range).any():
                drive.set("range", _text(np.clip(joint.range, -1e9, 1e9)))
            continue
        i = chain.joints.index(joint)
        drive.set("armature", _text([armature[i]]))
        drive.attrib |= {"frictionloss": _text([coulomb[i]]), "damping": _text([viscous[i]])}
        if np.isfinite(stops[i]).any():
            drive.set("range", _text(stops[i].clip(-1e9, 1e9)))
        if gears is not None:
            add_spring(root, SubElement(body, "joint", motion), gears, i)
        elif isinstance(flaws.backlash, float | int) and flaws.backlash:
            SubElement(body, "joint", motion, range=_text(np.array([-0.5, 0.5]) * flaws.backlash))
        SubElement(
            actuators, "general", joint=f"drive{i}", biastype="affine", forcerange="-1e12 1e12"
        )
    if chain.is_closed:
        add_loops(root, chain, bodies, _STIFF | {"solref": f"{2 * MAX_STEP_S} 1"})
    if gears is not None:
        add_motors(root, gears, _STIFF)
    tips = [f"tip{i}" for i in range(len(payloads))]
    for i, (group, payload) in enumerate(zip(robot.groups, payloads, strict=True)):
        carrier, flange = chain.frames[group.tool]
        if payload.mass_kg:
            load = Link("payload", mass=payload.mass_kg, center=payload.center_m)
            _add_inertia(_body(bodies[carrier], flange), load, 1.0)
        tool = _body(bodies[carrier], flange @ group.tool_offset.pose)
        tool.set("name", f"tool{i}")
        _add_inertia(tool, Link("tool"), 1.0)  # a wrench on a body acts at its centre of mass
        SubElement(tool, "geom", name=tips[i], size=_text([TIP_RADIUS_M]))
        SubElement(tool, "site", name=tips[i])
    for i, surface in enumerate(surfaces):
        _add_surface(root, world, f"surface{i}", surface, tips)
    return tostring(root, encoding="unicode")


def _text(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)


def _body(parent: Element, pose: Pose) -> Element:
    return SubElement(
        parent, "body", pos=_text(pose.position), quat=_text(np.roll(pose.quat_xyzw, 1))
    )


def _add_inertia(body: Element, link: Link, scale: float) -> None:
    moments, axes = np.linalg.eigh(link.inertia * scale)
    moments = moments.clip(min=0.0)
    # MuJoCo refuses a moment above the sum of the others, which URDFs often have.
    moments[:2] += max(0.0, moments[2] * (1 + 1e-12) - moments[:2].sum()) / 2
    SubElement(
        body,
        "inertial",
        pos=_text(link.center),
        mass=_text([link.mass * scale]),
        diaginertia=_text(moments),
        xyaxes=_text(axes.T[:2].ravel()),
    )


def _add_surface(
    root: Element, world: Element, name: str, surface: Surface, tips: list[str]
) -> None:
    normal = np.array(surface.unit_normal)
    plane = SubElement(world, "geom", name=name, type="plane", size="0 0 1", zaxis=_text(normal))
    plane.set("pos", _text(surface.point - TIP_RADIUS_M * normal))
    # In MuJoCo's own friction cone, slip lifts the contact, and a sliding tip hops. So friction
    # is that of two tendons, from the tip along the surface to far away.
    anchors = f"{name}_0", f"{name}_1"
    for anchor, tangent in zip(anchors, tangents(surface), strict=True):
        SubElement(world, "site", name=anchor, pos=_text(-_FAR_M * tangent))
    for tip in tips:
        SubElement(SubElement(root, "contact"), "pair", _STIFF, geom1=name, geom2=tip, condim="1")
        for anchor in anchors:
            tendon = SubElement(SubElement(root, "tendon"), "spatial", frictionloss="1")
            tendon.set("name", f"{anchor}_{tip}")
            tendon.attrib |= {f"{key}friction": value for key, value in _STIFF.items()}
            SubElement(tendon, "site", site=anchor)
            SubElement(tendon, "site", site=tip)


def tangents(surface: Surface) -> Array:
    """(2, 3): the directions in which a surface's two tendons lengthen."""
    return np.linalg.svd([surface.unit_normal])[2][1:]
