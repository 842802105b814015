"""What clients are told about the robot."""

import math
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from controlsvc.config.base import BASE_GROUP
from controlsvc.config.schema import Group, Input, Robot
from controlsvc.driver import DriverInfo
from controlsvc.link.wheels import for_coordinates
from controlsvc.protocol.description import (
    BaseDescription,
    Description,
    GripperLimits,
    InputDescription,
    JointLimits,
    RobotModel,
)


def describe(robot: Robot, drives: DriverInfo | None = None) -> Description:
    if drives is not None:
        pairs = zip(
            robot.joints, for_coordinates(drives, robot).temperature_limits(robot), strict=True
        )
        robot = replace(robot, joints=tuple(replace(j, max_temperature_c=c) for j, c in pairs))
    inputs = tuple(_describe_input(robot, each) for each in robot.inputs)
    by_group = {
        group.name: replace(
            _describe(robot.alone(group), group),
            inputs=tuple(each for each in inputs if each.group == group.name),
        )
        for group in robot.named_groups
    }
    whole = _describe(robot, robot.groups[0])
    if (base := robot.settings.base) is not None:
        motors = tuple(motor.name for motor in robot.wheels)
        figures = asdict(base) | {"holonomic": base.holonomic, "motors": motors}
        rolling = msgspec.convert(figures, BaseDescription)
        whole = replace(whole, rolling=rolling)
        by_group[BASE_GROUP] = replace(by_group[BASE_GROUP], rolling=rolling)
    return replace(whole, groups=tuple(by_group), by_group=by_group, inputs=inputs)


def describe_model(robot: Robot) -> RobotModel:
    return RobotModel(
        urdf=robot.urdf,
        source=robot.source,
        armature=tuple(joint.armature for joint in robot.joints),
        shapes=msgspec.to_builtins(robot.settings.shapes.links),
        loops=tuple(map(_plain, robot.settings.loops)),
        assembly=robot.settings.assembly,
    )


def _describe_input(robot: Robot, each: Input) -> InputDescription:
    group = robot.follower_of(each.name) if each.group is None else robot.groups[each.group]
    return InputDescription(
        name=each.name,
        group=group.name or None,
        joint_count=each.joint_count,
        has_trigger=each.has_trigger,
    )


def _describe(robot: Robot, group: Group) -> Description:
    settings, gripper = robot.settings, group.gripper
    figures: dict[str, Any] = {
        name: tuple(x if math.isfinite(x) else None for x in robot.per_joint(name).tolist())
        for name in JointLimits.__struct_fields__
    }
    return Description(
        name=settings.name,
        tool=group.tool,
        rate_hz=settings.rate_hz,
        brakes=settings.brakes,
        joint_names=robot.joint_names,
        prismatic=tuple(joint.prismatic for joint in robot.joints),
        home=tuple(joint.home for joint in robot.joints),
        rest=tuple(joint.rest for joint in robot.joints),
        joint_limits=JointLimits(**figures),
        limits=_plain(group.limits),
        gripper=msgspec.convert(gripper, GripperLimits, from_attributes=True) if gripper else None,
        base=_plain(group.base),
    )


def _plain(table: msgspec.Struct) -> Any:
    return msgspec.json.decode(msgspec.json.encode(table))
