"""A robot file's closed chains: which joints are passive, and that its poses can be assembled.

Only a robot that has one loads the kernels.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from controlsvc.config.checking import Problem, file_error, subkey
from controlsvc.config.schema import Joint, RobotFile
from controlsvc.defaults import closed_model
from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.loading.problems import refuse
from controlsvc.mechanics import Description, Loop
from controlsvc.mechanics.chain import Chain

_BESIDE = 0.02  # [rad or m]
_IMMOBILE = 1e-6  # of a Jacobian


def with_loops(description: Description, settings: RobotFile) -> Description:
    """On a loop, the joints with a `drive` are driven. In a linkage that has no drives, those with
    a table are, and those that an MJCF gives an actuator."""
    loops = [Loop(*loop.frames, loop.kind) for loop in settings.loops]
    with_drive = {name for name, table in settings.joints.items() if table.drive}
    own = (joint for loop in description.loops for joint in description.joints_on(loop))
    named = {*settings.joints, *(joint.name for joint in own if not joint.passive)}
    linkages = _linkages(description, [*description.loops, *loops])
    driven = [name for joints in linkages for name in joints & with_drive or joints & named]
    return description.closed_by(loops, driven, settings.assembly)


def _turn_problems(chain: Chain, joints: Sequence[Joint]) -> Iterator[Problem]:
    """A drive may lose count of whole turns, which is harmless only if the pose is the same."""
    endless = {joint.name for joint in joints if joint.continuous and joint.drive}
    for follower in chain.followers:
        leader, ratio = chain.first_leader(follower)
        if leader.name in endless and ratio and (follower.prismatic or ratio % 1):
            remedy = (
                f"It turns without end, but after a whole turn {shown(follower.name)}, which "
                "mimics it, is somewhere else. Give it a `lower` and an `upper`."
            )
            yield Problem(subkey("joints", leader.name), {}, remedy)


def _linkages(description: Description, loops: Sequence[Loop]) -> list[set[str]]:
    """The names of the joints in each set of loops that share any."""
    linkages: list[set[str]] = []
    for loop in loops:
        own = {joint.name for joint in description.joints_on(loop)}
        joined = own.union(*(other for other in linkages if other & own))
        linkages = [*(other for other in linkages if not other & own), joined]
    return linkages


def check_closed(chain: Chain) -> None:
    """Raises ModelError unless it closes, has the drives that it needs, and can move its tools."""
    model = closed_model(chain)
    start = model.assembled
    # As assembled, a tool may only be at the end of its stroke.
    beside = _BESIDE * np.sin(1.0 + np.arange(len(start)))
    for tool in chain.tool, *chain.branches:
        rates = [model.jacobian(start, tool)]
        for q in start + beside, start - beside:
            with suppress(InvalidInput):
                rates.append(model.jacobian(q, tool))
        if np.abs(rates).max() < _IMMOBILE:
            raise ModelError(
                f"The loops hold the tool {shown(tool)} still, whatever the drives do. Name a "
                "tool that moves, or check the loops' frames and kinds."
            )


def assembled_at_home(
    settings: RobotFile, chain: Chain, joints: Sequence[Joint], margin: float, source: str
) -> RobotFile:
    """`settings` with every member's position at home as its `assembly`; or a ControlError.

    Home and rest must be `margin` [rad] from a singularity.
    """
    if not chain.is_closed:
        return replace(settings, assembly={})
    refuse(source, _turn_problems(chain, joints))
    model, home = closed_model(chain), [joint.home for joint in joints]
    for key, q in ("home", home), ("rest", [joint.rest for joint in joints]):
        try:
            model = model.assembled_at(q)
        except InvalidInput as error:
            remedy = f"{error.message} Or give an [assembly] that is near it."
            raise file_error(source, Problem(key, tuple(q), remedy)) from None
        for joint, position in zip(model.members, model.member_positions(q), strict=True):
            lower, upper = joint.range
            if joint not in model.joints and not lower - 1e-6 <= position <= upper + 1e-6:
                remedy = (
                    f"That puts the passive {shown(joint.name)} at {position:.4g}, beyond the "
                    "URDF's limits. Choose another pose, or with [assembly] another branch."
                )
                raise file_error(source, Problem(key, tuple(q), remedy))
        if (distance := model.singular_distance(q)) < margin:
            remedy = (
                f"It is about {distance:.2g} rad from a parallel singularity, which is within "
                "limits.singularity_margin_rad. Choose one further away, or lower that."
            )
            raise file_error(source, Problem(key, tuple(q), remedy))
    names = [joint.name for joint in model.members]
    return replace(
        settings, assembly=dict(zip(names, model.member_positions(home).tolist(), strict=True))
    )
