"""Finding the arms of a URDF that has several, and loading it with a group for each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from controlsvc import defaults
from controlsvc.config.schema import JointSettings, Robot
from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.loading.arm import naming
from controlsvc.loading.groups import resolve_groups
from controlsvc.mechanics import Description, Joint
from controlsvc.mechanics.chain import Chain, finger_joints, tool_on
from controlsvc.robot import bare_settings

_NO_ARM = {"leg", "hip", "thigh", "knee", "ankle", "foot", "head", "neck", "wheel", "caster"}
_SURELY_AN_ARM = 4  # joints in a run
_SIDES = {"left": {"left", "l"}, "right": {"right", "r"}}


def arm_tools(description: Description) -> list[str]:
    """The frame at the end of each arm: a long, unbranched run of joints that is no leg or neck."""
    runs = list(_runs(description, description.root, finger_joints(description), 0))
    arms = [run for run in runs if not any(_NO_ARM & _words(j.name, j.child) for j in run)]
    least = max([2, *(len(run) / 2 for run in arms)])
    arms = [run for run in arms if len(run) >= least]
    # What carries an arm is a torso.
    carrying = {joint.name for run in arms for joint in description.joints_to(run[0].parent)}
    tools = [tool_on(description, run[-1].child) for run in arms if run[-1].name not in carrying]
    if description.loops:  # the legs of one closed chain are one arm
        with suppress(ModelError):
            if (chain := Chain(description)).loops:
                return [chain.tool]
    return sorted(tools, key=lambda tool: _side(description, tool) != "left")


def named_tools(description: Description, tools: Sequence[str]) -> dict[str, str]:
    """Each tool by its group's name: as given in `NAME=FRAME`, or its side, or a number."""
    given = [
        ("", tool) if tool in description.links else tool.rpartition("=")[::2] for tool in tools
    ]
    names = [name or _side(description, tool) for name, tool in given]
    groups: dict[str, str] = {}
    for number, (name, (asked, tool)) in enumerate(zip(names, given, strict=True), start=1):
        if not asked and (not name or names.count(name) > 1):
            name = f"arm{number}"
        if name in groups:
            raise InvalidInput(f"Two groups would be named {shown(name)}. Give --tool NAME=FRAME.")
        groups[name] = tool
    return groups


def load_with_groups(urdf: Path, description: Description, tools: dict[str, str]) -> Robot:
    """As a bare URDF loads, with guessed limits, but with a group for each of `tools`."""
    joints: dict[str, JointSettings] = {}
    with naming(urdf):
        for tool in tools.values():
            for name, guess in defaults.guessed_limits(Chain(description, tool), []).items():
                joints[name] = max(guess, joints.get(name, guess), key=lambda j: j.max_torque or 0)
    settings = bare_settings(urdf)
    values = {key: getattr(settings, key) for key in ("format", "name", "brakes")}
    values |= {"urdf": urdf.resolve().name, "joints": msgspec.to_builtins(joints)}
    values["groups"] = {name: {"tool": tool} for name, tool in tools.items()}
    return replace(resolve_groups(values, urdf), simulation_only=True)


def _runs(
    description: Description, link: str, fingers: set[str], longest_before: int
) -> Iterator[list[Joint]]:
    """The unbranched runs of moving joints beyond `link`, short of any hand's."""
    for first in _next_joints(description, link, fingers):
        run = [first]
        while len(further := _next_joints(description, run[-1].child, fingers)) == 1:
            run += further
        of_a_hand = longest_before >= _SURELY_AN_ARM and "hand" in _words(first.name)
        if len(run) >= longest_before and not of_a_hand:
            yield run
            yield from _runs(description, run[-1].child, fingers, len(run))


def _next_joints(description: Description, link: str, fingers: set[str]) -> list[Joint]:
    rigid, found = {link}, []
    for joint in description.joints_below(link):
        if joint.parent in rigid and not joint.moves:
            rigid.add(joint.child)
        elif joint.parent in rigid and joint.name not in fingers:
            found.append(joint)
    return found


def _side(description: Description, tool: str) -> str:
    """As the names nearest to the tool tell it; empty if none does."""
    for joint in reversed(description.joints_to(tool)):
        sides = [side for side, words in _SIDES.items() if words & _words(joint.name, joint.child)]
        if joint.moves and len(sides) == 1:
            return sides[0]
    return ""


def _words(*names: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", " ".join(names))}
