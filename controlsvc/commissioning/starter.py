"""A first robot file for a URDF, with every figure that a person must check marked as such."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import tomlkit

from controlsvc import defaults
from controlsvc.commissioning.shafts import METRES_PER_RADIAN
from controlsvc.commissioning.shapes.starting import Start
from controlsvc.commissioning.shapes.writing import shapes_text
from controlsvc.config.schema import FORMAT_VERSION, Joint, Robot
from controlsvc.mechanics import Joint as UrdfJoint
from controlsvc.mechanics.chain import Chain
from controlsvc.pose import Array
from controlsvc.robot import build_description

MARK = "CHECK"

_TOOL = "the URDF link whose frame is controlled"
_SHAPES = (
    "# Run `controlsvc shapes` again after you change a joint's range, the table or the gripper."
)
_UNKNOWN_SHARE = 0.05  # of max_torque
_OVERSIZED = 10  # times the largest gravity torque on any joint; real arms have up to about 5

# With neither figure, gains that scale with a light link's inertia cannot move it against friction.
# For each N m of max_torque. The shipped arms' drives have from 0.0003 to 0.04 kg m², so this is
# low, which is the safe side; and damping inside a drive has no delay to make it unstable.
_LOW_ARMATURE = 0.0002  # [kg m²]
_DRIVE_DAMPING = 0.05  # [N m s/rad]


class Doubt(msgspec.Struct, frozen=True):
    key: str  # of the robot file; "urdf" for the URDF's own figures
    reason: str


class _Torque(NamedTuple):
    value: float
    note: str
    guessed: bool


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.doubts: list[Doubt] = []
        self._table = ""

    def comment(self, text: str) -> None:
        self.lines += [f"# {line}".rstrip() for line in text.split("\n")]

    def table(self, key: str) -> None:
        self.lines += ["", f"[{key}]"]
        self._table = f"{key}."

    def set(self, key: str, value: object, note: str = "", doubt: str = "") -> None:
        if doubt:
            self.doubts.append(Doubt(self._table + key, doubt))
            note = f"{MARK}: {doubt}"
        self.lines.append(f"{key} = {_toml(value)}" + (f"  # {note}" if note else ""))


def starter_file(robot: Robot, destination: Path, start: Start) -> tuple[str, list[Doubt]]:
    """The text of a robot file at `destination` for the bare URDF `robot`, and what it marks."""
    description, out = build_description(robot), _Writer()
    lower, upper = robot.per_joint("lower"), robot.per_joint("upper")
    chains = [Chain(description, group.tool) for group in robot.groups]
    torques: dict[int, _Torque] = {}
    for group, chain in zip(robot.groups, chains, strict=True):
        limits = _torque_limits(chain, np.column_stack([lower, upper])[list(group.joints)])
        for index, torque in zip(group.joints, limits, strict=True):
            torques[index] = max(torque, torques.get(index, torque))
    out.comment(
        f"Settle each line marked {MARK} before you power the arm. Units are SI, on the joint\n"
        "side. docs/bring-up.md gives the steps, and docs/reference/robot-file.md every key."
    )
    for warning in dict.fromkeys(warning for chain in chains for warning in chain.warnings):
        out.comment(f"{MARK}, in the URDF: {warning}")
        out.doubts.append(Doubt("urdf", warning))
    out.set("format", FORMAT_VERSION)
    out.set("name", robot.settings.name)
    urdf = os.path.realpath(robot.source)
    nearby = os.path.relpath(urdf, os.path.realpath(destination.parent))
    out.set("urdf", urdf if nearby.startswith("../../") else nearby)
    if not robot.named_groups:
        out.set("tool", robot.settings.tool, _TOOL)
    out.set("rate_hz", 250, "`controlsvc check` tells whether your buses can carry more")
    out.set("gravity", list(robot.settings.gravity), "in base axes: change it for a tilted mount")
    out.set("brakes", False, "true only if every joint holds without power")
    if robot.named_groups:
        out.comment("A list has a value for each [joints] table below, in their order.")
    out.set("home", list(start.home), doubt="is this pose clear of everything?")
    out.set("rest", list(start.rest), doubt="give where the arm lies unpowered")
    for group in robot.named_groups:
        out.table(f"groups.{group.name}")
        out.set("tool", group.tool, _TOOL)
    out.table("control")
    unknown = [_rounded(_UNKNOWN_SHARE * torque.value) for torque in torques.values()]
    out.set(
        "unknown_friction", unknown, "torque to oppose beyond the model; lower it once identified"
    )
    if start.table:
        out.table("limits.table")
        doubt = "the arm stays above this plane; remove the table if it may reach below its base"
        out.set("point", [0.0, 0.0, 0.0], doubt=doubt)
    armature = "a low guess; give each its rotor inertia times gear ratio squared"
    if robot.per_joint("armature").any():
        armature = f"the MJCF's, which may be there only to steady a simulation, or else {armature}"
    out.lines.append("")
    out.comment(f"{MARK} the joints' armature: {armature}.")
    out.doubts.append(Doubt("joints.*.armature", armature))
    for index, joint in enumerate(robot.joints):
        _write_joint(out, joint, description.joints[joint.name], torques[index])
    out.lines.append("")
    out.comment(_REAL_ARM + _NO_TABLE * (not start.table))
    if start.fit:
        out.lines += ["", _SHAPES, shapes_text(start.fit.links).rstrip()]
    return "\n".join(out.lines) + "\n", out.doubts


_REAL_ARM = """\
For a real arm, add its buses, and a drive for each joint. `controlsvc scan` lists the drives
and `controlsvc calibrate` finds sign and offset.

[buses.arm]
device = "can0"

In each joint's table (leave out the gains for a drive that takes only a torque):

drive = { bus = "arm", family = "damiao", id = 1, options = { model = "DM4310" } }
hold_stiffness = 10.0
hold_damping = 1.0"""
_NO_TABLE = """

The arm stays above this plane:

[limits.table]
point = [0.0, 0.0, 0.02]"""


def _torque_limits(chain: Chain, ranges: Array) -> list[_Torque]:
    # A level SCARA bears next to nothing, so an arm's size is judged on its side too.
    by_mount = np.array([defaults.largest_gravity_torque(chain, ranges, up) for up in np.eye(3)])
    loads, largest = by_mount[2].tolist(), float(by_mount.max())
    inflated = any((j.max_torque or 0) > _OVERSIZED * largest > 0 for j in chain.joints)
    return [
        _torque_limit(joint, load, largest, inflated)
        for joint, load in zip(chain.joints, loads, strict=True)
    ]


def _torque_limit(urdf: UrdfJoint, load: float, largest_load: float, inflated: bool) -> _Torque:
    """From the most that gravity puts on this joint, and on any however the arm is mounted.

    In a URDF with one `inflated` effort, as in a copy of a larger arm's, all are suspect.
    """
    guess = defaults.enough_torque(urdf, load, largest_load)
    needed, effort = f"gravity takes up to {load:.2g}", urdf.max_torque
    if effort is None:
        reason = "the URDF has no effort"
    elif effort < load:
        reason = f"the URDF's {effort:g} is too little"
    elif inflated and effort > 2 * guess:
        reason = f"the URDF's {effort:g} looks like a placeholder"
    else:
        return _Torque(effort, f"the URDF's effort; {needed}", guessed=False)
    return _Torque(guess, f"a guess, as {reason}; {needed}", guessed=True)


def _write_joint(out: _Writer, joint: Joint, urdf: UrdfJoint, torque: _Torque) -> None:
    out.table(f"joints.{_key(joint.name)}")
    if urdf.kind != "continuous":
        guess = "a guess, as the URDF has no range" * ((joint.lower, joint.upper) != urdf.range)
        out.set("lower", joint.lower, doubt=guess)
        out.set("upper", joint.upper, doubt=guess)
    guess = "a guess, as the URDF has no velocity" * (urdf.max_velocity is None)
    out.set("max_velocity", joint.max_velocity, doubt=guess)
    out.set("max_acceleration", joint.max_acceleration)
    out.set("max_torque", torque.value, torque.note, torque.note * torque.guessed)
    out.lines.append(
        "# rated_torque =  # what the drive can supply for good; max_torque if left out"
    )
    size = torque.value / (METRES_PER_RADIAN if joint.prismatic else 1.0)
    armature, damping = _rounded(_LOW_ARMATURE * size), _rounded(_DRIVE_DAMPING * size)
    armature = joint.armature or armature
    out.set("armature", armature, "`controlsvc identify` refines this, and fits the friction")
    out.set("coulomb", joint.coulomb)
    out.set("viscous", joint.viscous)
    out.set("drive_damping", damping, "unused by a drive that takes only a torque")


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _toml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, float):
        return repr(float(value))
    return tomlkit.item(value).as_string()


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)
