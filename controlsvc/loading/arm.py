"""A robot of one arm: its settings checked against its URDF, and the rest filled in."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from controlsvc import defaults
from controlsvc.config.control import ControlSettings
from controlsvc.config.corrections import corrected
from controlsvc.config.schema import Joint, JointSettings, Robot, RobotFile, ToolOffset
from controlsvc.config.table import MAX_JOINTS
from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.loading import from_mjcf, problems
from controlsvc.loading.finding import urdf_beside
from controlsvc.loading.inputs import with_inputs
from controlsvc.loading.loops import assembled_at_home, check_closed, with_loops
from controlsvc.loading.problems import refuse
from controlsvc.loading.sensors import with_sensors
from controlsvc.mechanics import Description, Link, read_urdf
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.urdf import urdf_bytes
from controlsvc.text import choices


def resolve(
    settings: RobotFile,
    path: Path,
    *,
    tool: str | None = None,
    bare: bool = False,
    urdf: bytes | None = None,
    gravity_given: bool = True,
) -> Robot:
    """Check the `settings` of the file at `path` against their URDF, and fill in the rest.

    `urdf` takes the place of the file that the settings name. Unless `gravity_given`, an MJCF's
    gravity takes the place of theirs.
    """
    source, urdf_path = str(path), path
    if urdf is None:
        urdf_path = path if bare else urdf_beside(path, settings.urdf)
        urdf = urdf_bytes(urdf_path)
    with naming(urdf_path):
        description = read_urdf(urdf)
        refuse(source, problems.name_problems(settings, description))
        chain = Chain(as_declared(description, settings), settings.tool or tool)
        if len(chain.joints) > MAX_JOINTS:
            raise ModelError(
                f"{len(chain.joints)} joints lead to {shown(chain.tool)}, "
                f"and at most {MAX_JOINTS} can be controlled. Name a nearer tool."
            )
        if chain.is_closed:
            check_closed(chain)
    settings = replace(settings, tool=chain.tool)
    if tool is not None and tool != chain.tool:
        settings = _with_tool(settings, chain, tool)
    warnings = list(chain.warnings)
    if not gravity_given:
        settings = replace(settings, **from_mjcf.default_gravity(description, warnings))
    settings = corrected(settings, warnings)
    if bare:
        settings = replace(settings, joints=defaults.guessed_limits(chain, warnings))
    refuse(
        source,
        problems.count_problems(settings, chain),
        problems.control_problems(settings.control, len(chain.joints), settings.rate_hz),
        problems.rest_problems(settings),
        problems.gravity_problems(settings),
    )
    joints = [filled_joint(settings, chain, index) for index in range(len(chain.joints))]
    refuse(source, problems.limit_problems(settings, joints))
    ranges = np.array([(joint.lower, joint.upper) for joint in joints])
    settings = from_mjcf.with_drive_figures(settings, joints)
    home = (
        settings.home
        or from_mjcf.keyframe_home(chain, joints, warnings)
        or defaults.roomy_posture(chain, ranges, settings)
    )
    rest = settings.rest or settings.home
    if not rest and any(joint.drive and joint.drive.homing == "rest" for joint in joints):
        rest = defaults.roomy_posture(chain, ranges, settings, for_task=False)
    joints = [
        replace(joint, home=at_home, rest=at_rest)
        for joint, at_home, at_rest in zip(joints, home, rest or home, strict=True)
    ]
    margin = settings.limits.singularity_margin_rad
    settings = assembled_at_home(settings, chain, joints, margin, source)
    robot = Robot(
        settings=replace(settings, control=filled_control(settings, chain, joints)),
        source=source,
        urdf=urdf,
        joints=tuple(joints),
        simulation_only=bare,
        warnings=tuple(warnings),
    )
    return with_inputs(with_sensors(robot, chain.description))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put `path` in front of a ModelError's message."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{shown(str(path), 300)}: {error.message}", code=error.code) from None


def filled_control(settings: RobotFile, chain: Chain, joints: Sequence[Joint]) -> ControlSettings:
    """`settings.control`, with the defaults that depend on the arm and its home pose."""
    control = settings.control
    if control.axes is None and len(joints) < 6:
        axes = defaults.task_axes(chain, [joint.home for joint in joints], settings)
        control = replace(control, axes=axes)
    if control.demo_scale is None:
        scale = defaults.demo_scale(chain, joints, replace(settings, control=control))
        control = replace(control, demo_scale=scale)
    return control


def filled_joint(settings: RobotFile, chain: Chain, index: int) -> Joint:
    """A joint's figures: the file's, else the URDF's, else defaults. Its poses come later."""
    urdf = chain.joints[index]
    given = settings.joints.get(urdf.name, JointSettings())
    max_torque = given.max_torque or urdf.max_torque or math.nan
    fallback = {
        "lower": urdf.lower if urdf.lower is not None else math.nan,
        "upper": urdf.upper if urdf.upper is not None else math.nan,
        "max_velocity": defaults.max_velocity(urdf),
        "max_acceleration": defaults.max_acceleration(urdf),
        "max_torque": max_torque,
        "max_torque_rate": max_torque / defaults.TORQUE_RISE_S,
        "rated_torque": max_torque,
    }
    fallback |= {key: getattr(urdf.mjcf, key, 0.0) for key in from_mjcf.DRIVE_FIGURES}
    figures = {
        name: fallback.get(name) if value is None else value
        for name, value in msgspec.structs.asdict(given).items()
    }
    return Joint(name=urdf.name, prismatic=urdf.prismatic, home=0.0, rest=0.0, **figures)  # type: ignore[arg-type]


def as_declared(description: Description, settings: RobotFile) -> Description:
    """With the robot file's link figures and loops."""
    links = dict(description.links)
    for name, figures in settings.links.items():
        link = links[name]
        links[name] = Link(
            name,
            mass=link.mass if figures.mass_kg is None else figures.mass_kg,
            center=figures.center_m or link.center,
            inertia=link.inertia,
            visuals=link.visuals,
            collisions=link.collisions,
        )
    joints, name = description.joints.values(), description.name
    return with_loops(Description(links.values(), joints, name, loops=description.loops), settings)


def _with_tool(settings: RobotFile, chain: Chain, tool: str) -> RobotFile:
    """The settings with exactly the frame `tool` controlled, and the payload where it was."""
    if tool not in chain.frames:
        raise InvalidInput(
            f"The URDF has no link {shown(tool)} to use as the tool. {choices(tool, chain.frames)}",
            code="unknown_frame",
        )
    if Chain(chain.description, tool).joints != chain.joints:
        raise InvalidInput(
            f"Other joints lead to {shown(tool)} than to the robot file's tool "
            f"{shown(chain.tool)}. Choose a frame on the same link, or write a robot file for it.",
            code="unknown_frame",
        )
    old_in_new = chain.frames[tool][1].inverse() @ chain.frames[chain.tool][1]
    center = old_in_new.position + old_in_new.rotation @ settings.payload.center_m
    payload = replace(settings.payload, center_m=tuple(center.tolist()))
    return replace(settings, tool=tool, tool_offset=ToolOffset(), payload=payload)
