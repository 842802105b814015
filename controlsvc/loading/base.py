"""Puts a robot's groups onto the rolling base of its file."""

import math
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from msgspec.structs import asdict, replace

from controlsvc import defaults
from controlsvc.config.base import BASE_GROUP, BODY_LINK, BaseSettings, MotorSettings, WheelSettings
from controlsvc.config.checking import check_table, partial_problems
from controlsvc.config.control import ControlSettings, LimitSettings, max_bandwidth
from controlsvc.config.driven import with_base_joints
from controlsvc.config.footing import GRAVITY, strongest_forces
from controlsvc.config.groups import Values, overlaid
from controlsvc.config.schema import Group, Joint, Robot, ToolOffset
from controlsvc.config.shapes import LinkBox, LinkShapes
from controlsvc.loading import base_problems
from controlsvc.loading.base_problems import Bulk
from controlsvc.loading.problems import refuse
from controlsvc.mechanics import read_urdf
from controlsvc.mechanics.urdf import parse_xml

_FURTHEST = 1000.0  # [m] from the odometry's origin
_SPEED_ROOM = 1.06  # so that a reference at the file's speed does not lean on the joint's barrier
_AXES = {"base_x": "1 0 0", "base_travel": "1 0 0", "base_y": "0 1 0", "base_yaw": "0 0 1"}
_WHEEL_WIDTH = 0.6  # of its radius, in the picture


def on_base(arms: Robot, values: Values) -> Robot:
    """`arms`, whose frame is the base's, on the base that the `values` of `[base]` describe."""
    source, shared = arms.source, values.get("every_wheel", {})
    refuse(source, partial_problems("base.every_wheel", shared, WheelSettings))
    wheels = {name: overlaid(shared, own) for name, own in values.get("wheels", {}).items()}
    base = check_table(source, "base", values | {"wheels": wheels}, BaseSettings)
    refuse(source, base_problems.wheel_problems(base))
    refuse(source, base_problems.fit_problems(base, arms), base_problems.motion_problems(base))
    bulk = base_problems.bulk_of(base, arms)
    refuse(source, base_problems.limit_problems(base, bulk))
    motors = tuple(
        _motor(f"{name}_{key}", motor)
        for name, wheel in base.wheels.items()
        for key, motor in wheel.motors.items()
    )
    coordinates, whole = _coordinates(base, bulk), arms.settings
    body = LinkShapes(boxes=(LinkBox(center=base.box_center, size=base.size_m),))
    settings = replace(
        whole,
        base=base,
        tool=BODY_LINK,
        tool_offset=ToolOffset(),
        shapes=replace(whole.shapes, links=whole.shapes.links | {BODY_LINK: body}),
    )
    robot = replace(
        arms,
        settings=settings,
        urdf=_mounted(arms.urdf, base, coordinates),
        named_groups=(_group(base, arms, coordinates), *arms.named_groups),
        coordinates=coordinates,
        wheels=motors,
    )
    return with_base_joints(robot, coordinates)


def _joint(name: str, **figures: Any) -> Joint:
    most = figures["max_torque"]
    usual: dict[str, Any] = {
        "prismatic": False,
        "lower": -math.inf,
        "upper": math.inf,
        "max_torque_rate": most / defaults.TORQUE_RISE_S,
        "rated_torque": most,
        "max_temperature_c": 75.0,
        "drive": None,
    }
    zeros = "armature coulomb viscous drive_damping hold_stiffness hold_damping home rest"
    usual |= dict.fromkeys(zeros.split(), 0.0)
    return Joint(name=name, **usual | {k: v for k, v in figures.items() if v is not None})


def _motor(name: str, motor: MotorSettings) -> Joint:
    """Nothing plans for a motor, so its acceleration is only nominal."""
    return _joint(name, max_acceleration=10.0 * motor.max_velocity, **asdict(motor))


def _coordinates(base: BaseSettings, bulk: Bulk) -> tuple[Joint, ...]:
    """Their forces are limited to what neither tips nor slides the base, along both at once too."""
    force, torque = strongest_forces(base, bulk.mass).tolist()
    force = min(force, bulk.mass * bulk.tipping) / (math.sqrt(2) if base.holonomic else 1.0)
    slides = (
        _joint(
            name,
            prismatic=True,
            lower=-_FURTHEST,
            upper=_FURTHEST,
            max_velocity=_SPEED_ROOM * base.speed_m_s,
            max_acceleration=base.acceleration_m_s2,
            max_torque=force,
        )
        for name in base.coordinate_names[:-1]
    )
    turn = _joint(
        base.coordinate_names[-1],
        max_velocity=_SPEED_ROOM * base.speed_rad_s,
        max_acceleration=base.acceleration_rad_s2,
        max_torque=torque,
    )
    return *slides, turn


def _group(base: BaseSettings, arms: Robot, coordinates: tuple[Joint, ...]) -> Group:
    """It has no joints yet. Only its coordinates' limits are meant to bind, and not its tool's."""
    others = [group.limits for group in arms.groups]
    control = ControlSettings(
        axes=("x", "y", "rz"),
        bandwidth_rad_s=min(base.bandwidth_rad_s, max_bandwidth(arms.settings.rate_hz)),
        unknown_friction=tuple(0.3 * joint.max_torque for joint in coordinates),
        arrival_m=0.003,
        move_speed_m_s=base.speed_m_s,
        demo_scale=1.0,
    )
    limits = LimitSettings(
        tool_speed_m_s=2.0 * base.speed_m_s,
        tool_speed_rad_s=2.0 * base.speed_rad_s,
        tool_acceleration_m_s2=base.acceleration_m_s2,
        tool_acceleration_rad_s2=base.acceleration_rad_s2,
        contact_force_n=base.contact_force_n or max(20.0, 0.2 * GRAVITY * base.mass_kg),
        max_unanswered=min(each.max_unanswered for each in others),
        max_stall_s=min(each.max_stall_s for each in others),
        reading_tolerance_m=min(each.reading_tolerance_m for each in others),
    )
    return Group(name=BASE_GROUP, joints=(), tool=BODY_LINK, control=control, limits=limits)


def _mounted(urdf: bytes, base: BaseSettings, coordinates: tuple[Joint, ...]) -> bytes:
    """`urdf` with its root fixed to the body, which the coordinates join to the floor."""
    robot, parent = parse_xml(urdf), base_problems.FLOOR_LINK
    SubElement(robot, "link", name=parent)
    for joint in coordinates:
        child = BODY_LINK if joint is coordinates[-1] else f"{joint.name}_slide"
        link = SubElement(robot, "link", name=child)
        kind = "prismatic" if joint.prismatic else "continuous"
        hinge = _join(robot, joint.name, kind, parent, child)
        SubElement(hinge, "axis", xyz=_AXES[joint.name])
        ends = {"lower": repr(joint.lower), "upper": repr(joint.upper)} if joint.prismatic else {}
        most = {"effort": repr(joint.max_torque), "velocity": repr(joint.max_velocity)}
        SubElement(hinge, "limit", ends | most)
        parent = child
    _join(robot, f"{BODY_LINK}_mount", "fixed", BODY_LINK, read_urdf(urdf).root)
    _fill_body(link, base)
    return tostring(robot, encoding="unicode").encode()


def _join(robot: Element, name: str, kind: str, parent: str, child: str) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    return joint


def _fill_body(link: Element, base: BaseSettings) -> None:
    """Its mass, and a sketch. A caster is drawn as a ball, since the link does not steer."""

    def words(*figures: float) -> str:
        return " ".join(map(repr, np.array(figures, float).tolist()))

    def draw(kind: str, place: str, turn: str, grey: float, **size: str) -> None:
        visual = SubElement(link, "visual")
        SubElement(visual, "origin", xyz=place, rpy=turn)
        SubElement(SubElement(visual, "geometry"), kind, size)
        material = SubElement(visual, "material", name=f"{BODY_LINK}_{kind}")
        SubElement(material, "color", rgba=words(grey, grey, grey + 0.03, 1.0))

    inertial, (xx, yy, zz) = SubElement(link, "inertial"), map(repr, base.inertia)
    SubElement(inertial, "origin", xyz=words(*base.center))
    SubElement(inertial, "mass", value=repr(base.mass_kg))
    SubElement(inertial, "inertia", ixx=xx, iyy=yy, izz=zz, ixy="0", ixz="0", iyz="0")
    draw("box", words(*base.box_center), "0 0 0", 0.6, size=words(*base.size_m))
    for wheel in base.wheels.values():
        radius, hub = repr(wheel.radius_m), words(*wheel.position, wheel.radius_m)
        if wheel.steering:
            draw("sphere", hub, "0 0 0", 0.15, radius=radius)
        else:
            turn, width = words(math.pi / 2, 0, wheel.heading_rad), _WHEEL_WIDTH * wheel.radius_m
            draw("cylinder", hub, turn, 0.15, radius=radius, length=repr(width))
